"""What a trial has measured. Its rows lie in its own folder, and never reach the store."""

from scalewatch.model import wording
from scalewatch.model.records import Measurement
from scalewatch.results.causes import shown_status
from scalewatch.store.store import Store
from scalewatch.workflow.runs.run import Run

CLOSING_WORDS = "This was a trial: nothing was stored, judged or sent."


def trial_rows(run: Run) -> list[Measurement]:
    return Store(run.rows_home).records(Measurement, run.study.name)


def figures_of(run: Run) -> list[tuple[str, str, str, str]]:
    """Lists the case, placement, metric and value of all that it found or missed."""
    return [
        (row.case_label, row.placement.label, row.metric, _shown(row))
        for row in trial_rows(run)
        if row.cause != "no_sensor"
    ]


def _shown(row: Measurement) -> str:
    if row.value is None:
        return shown_status(row.status, row.cause)
    return wording.value(row.value, row.unit)
