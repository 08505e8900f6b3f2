"""Shows variants side by side."""

import math
import shlex
from collections import defaultdict
from typing import Any

import pyarrow.compute as pc
import typer

from scalewatch.cli.terminal.tables import console_for, print_table
from scalewatch.model import wording
from scalewatch.model.series import Series, natural_order
from scalewatch.results.causes import shown_status
from scalewatch.results.points import points, series_of
from scalewatch.results.scaling import scaling_table
from scalewatch.results.timeline import Timeline
from scalewatch.results.variants import across_variants, against_reference, in_order
from scalewatch.store.store import Store
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.run import Run


def print_side_by_side(study_file: StudyFile, run: Run) -> None:
    """Prints each case's figure of merit under every variant that the run measured."""
    if len(run.study.variants) < 2:
        return
    own = (pc.field("run_id") == run.id) & ~pc.field("reference")
    rows = Timeline(Store(run.home), run.study).counted(filter=own).to_pandas().assign(position=0)
    names = in_order(run.study, rows["variant"])
    if len(names) < 2:
        return
    table = against_reference(scaling_table(points(rows), run.study), names[0])
    cases: dict[object, Series] = {}
    cells: dict[tuple[object, str], list[str]] = defaultdict(list)
    for row in table.to_dict("records"):
        series = series_of(row)
        cases[across_variants(series)] = series
        cells[across_variants(series), series.variant].append(_cell(row, names[0]))
    lines = (
        [series.case_label, series.placement.under("").label]
        + [" / ".join(cells[key, name]) for name in names]
        for key, series in sorted(cases.items(), key=lambda item: natural_order(item[1]))
    )
    print_table(console_for(), ["Case", "Placement", f"{names[0]} (reference)", *names[1:]], lines)
    command = ["scalewatch", "compare", str(study_file.document.path), "--variants", *names[:2]]
    typer.echo(f"These come from separate jobs. For a verdict: {shlex.join(command)}")


def _cell(row: dict[Any, Any], reference: str) -> str:
    if math.isnan(row["value"]):
        return shown_status(row["status"], row["cause"])
    change = "" if row["variant"] == reference else wording.change(row["relative"])
    return wording.value(row["value"], row["unit"]) + (f" ({change})" if change else "")
