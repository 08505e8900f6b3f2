"""How a trial ends. Its rows lie in its own folder, and never reach the store."""

from dataclasses import replace

from scalewatch.model import wording
from scalewatch.model.records import Measurement
from scalewatch.probe.results import WAITED_FOR
from scalewatch.results.causes import shown_status
from scalewatch.store.store import Store
from scalewatch.workflow.measure.summary import results_of_run, summary
from scalewatch.workflow.runs.ending import Ending, Table
from scalewatch.workflow.runs.run import Run

_JSON_FIELDS = ("commit", "value", "unit", "status", "cause", "error")


def ending(run: Run) -> Ending:
    """Lists every figure, so that a wrong pattern shows."""
    rows = rows_of(run)
    memory = {row.case_key: _shown(row) for row in rows if row.metric == "memory"}
    figures = [
        (row.case_label, row.placement.label, row.metric, _shown(row), memory.pop(row.case_key, ""))
        for row in rows
        if row.cause != "no_sensor" and row.metric != "memory"
    ]
    table = Table(["Case", "Placement", "Metric", "Value", "Peak memory"], figures, text_columns=3)
    ended = summary(run, results_of_run(run))
    which = [f"Measured {run.titled(run.commit)}."] if run.commit else []
    return replace(
        ended,
        lines=[
            *ended.lines,
            *_finished_work(rows),
            *which,
            "This was a trial: nothing was stored, judged or sent.",
        ],
        figures=lambda: [table],
        json=rows_as_json(rows),
    )


def rows_of(run: Run) -> list[Measurement]:
    return Store(run.rows_home).records(Measurement, run.study.name, run_id=run.id)


def rows_as_json(rows: list[Measurement]) -> list[dict[str, object]]:
    return [row.key() | {name: getattr(row, name) for name in _JSON_FIELDS} for row in rows]


def _finished_work(rows: list[Measurement]) -> list[str]:
    lines = (
        f"{row.case_label} returns pending work ({row.source.removeprefix(WAITED_FOR)}). "
        "It was finished within each call, and is part of the time."
        for row in rows
        if row.source and row.source.startswith(WAITED_FOR)
    )
    return list(dict.fromkeys(lines))


def _shown(row: Measurement) -> str:
    if row.value is None:
        return shown_status(row.status, row.cause)
    return wording.value(row.value, row.unit)
