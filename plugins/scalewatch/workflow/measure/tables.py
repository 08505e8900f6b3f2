"""Tables of a run's figures: over its placements, and over its variants."""

import math
import shlex
from collections import defaultdict
from typing import Any

import pyarrow.compute as pc

from scalewatch.model import wording
from scalewatch.model.home import Home
from scalewatch.model.series import Series, natural_order
from scalewatch.results.causes import shown_status
from scalewatch.results.points import points, series_of
from scalewatch.results.scaling import scaling_table
from scalewatch.results.timeline import Timeline
from scalewatch.results.variants import across_variants, against_reference, in_order
from scalewatch.store.store import Store
from scalewatch.workflow.runs.ending import Line, Table
from scalewatch.workflow.runs.run import Run


def scaling(home: Home, study: str, run_id: str | None = None) -> Table:
    """Tabulates the scaling of one run, or else of the study's newest commit."""
    timeline = Timeline(Store(home), study)
    if run_id:
        own = (pc.field("run_id") == run_id) & ~pc.field("reference")
        rows = timeline.counted(filter=own).to_pandas().assign(position=0)
    else:
        rows = timeline.history(last=1)
        rows = rows[rows["position"] == rows["position"].max()]
    lines: list[tuple[Any, ...]] = []
    table = scaling_table(points(rows), timeline.study)
    metrics, variants = set(table["metric"]), in_order(timeline.study, table["variant"])
    for row in table.to_dict("records"):
        series = series_of(row)
        measured = _or_none(row["value"]) is not None
        name = f"{series.metric} " if len(metrics) > 1 else ""
        cells = [
            name + wording.value(row["value"], row["unit"])
            if measured
            else shown_status(row["status"], row["cause"]),
            *(
                f"{row[name]:.2f}" if _or_none(row[name]) else ""
                for name in ("speedup", "efficiency")
            ),
        ]
        order = natural_order(series, variants.index(series.variant))
        lines.append((order, series.case_label, series.placement.label, *cells))
    title = "Time" if metrics == {"time"} else min(metrics) if len(metrics) == 1 else "Figure"
    header = ["Case", "Placement", title, "Speed-up", "Efficiency"]
    return Table(header, [line[1:] for line in sorted(lines)])


def side_by_side(run: Run) -> list[Line]:
    """Tabulates each case's figure of merit under every variant that the run measured."""
    if len(run.study.variants) < 2:
        return []
    own = (pc.field("run_id") == run.id) & ~pc.field("reference")
    rows = Timeline(Store(run.home), run.study).counted(filter=own).to_pandas().assign(position=0)
    names = in_order(run.study, rows["variant"])
    if len(names) < 2:
        return []
    table = against_reference(scaling_table(points(rows), run.study), names[0])
    cases: dict[object, Series] = {}
    cells: dict[tuple[object, str], list[str]] = defaultdict(list)
    for row in table.to_dict("records"):
        series = series_of(row)
        cases[across_variants(series)] = series
        cells[across_variants(series), series.variant].append(_cell(row, names[0]))
    lines = [
        [series.case_label, series.placement.under("").label]
        + [" / ".join(cells[key, name]) for name in names]
        for key, series in sorted(cases.items(), key=lambda item: natural_order(item[1]))
    ]
    command = ["scalewatch", "compare", run.study_path, "--variants", *names[:2]]
    return [
        Table(["Case", "Placement", f"{names[0]} (reference)", *names[1:]], lines),
        f"These come from separate jobs. For a verdict: {shlex.join(command)}",
    ]


def _cell(row: dict[Any, Any], reference: str) -> str:
    if math.isnan(row["value"]):
        return shown_status(row["status"], row["cause"])
    change = "" if row["variant"] == reference else wording.change(row["relative"])
    return wording.value(row["value"], row["unit"]) + (f" ({change})" if change else "")


def _or_none(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
