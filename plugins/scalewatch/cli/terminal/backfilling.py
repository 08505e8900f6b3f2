"""The table that ends a backfill."""

from scalewatch.cli.terminal.tables import console_for, natural_order, print_table
from scalewatch.model.series import SERIES_KEY
from scalewatch.notify import figures
from scalewatch.results.metrics import primary_of
from scalewatch.results.points import POINT_COLUMNS, group_numbers, points, series_of
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.workflow.backfill.steps import Backfill
from scalewatch.workflow.runs.run import Run


def print_range(run: Run) -> None:
    """Prints each case's figure of merit at both ends of the range, whichever run measured it."""
    planned = Backfill.of(run)
    rows = Timeline(Store(run.home), run.study).history([*POINT_COLUMNS, "unit"])
    rows = rows[rows["commit"].isin(planned.searched or planned.commits) & rows["value"].notna()]
    primary = {name: primary_of(run.study, name) for name in rows["benchmark"].unique()}
    rows = rows[rows["metric"] == rows["benchmark"].map(primary)]
    if rows.empty:
        return
    table, lines = points(rows), []
    for _, own in table.sort_values("position").groupby(
        dict(zip(table.index, group_numbers(table, SERIES_KEY), strict=True))
    ):
        first, last = own.iloc[0], own.iloc[-1]
        series = series_of(first.to_dict())
        ends = [
            f"{figures.value(p['value'], p['unit'])} at {p['commit'][:8]}" for p in (first, last)
        ]
        change = figures.change(last["value"] / first["value"]) if first["value"] > 0 else ""
        cells = [series.case_label, series.placement.label, series.metric, str(len(own))]
        lines.append((natural_order(series), [*cells, *ends, change * (len(own) > 1)]))
    header = ["Case", "Placement", "Metric", "Commits", "First", "Last", "Difference"]
    print_table(console_for(), header, (cells for _, cells in sorted(lines)), text_columns=3)
