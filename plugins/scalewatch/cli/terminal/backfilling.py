"""The table that ends a backfill."""

from scalewatch.cli.terminal.tables import console_for, print_table
from scalewatch.workflow.backfill.ends import Ends, ends_of
from scalewatch.workflow.runs.run import Run


def print_range(run: Run) -> None:
    header = ["Case", "Placement", "Metric", "Commits", "First", "Last", "Difference"]
    if ends := ends_of(run):
        print_table(console_for(), header, map(_cells, ends), text_columns=3)


def _cells(ends: Ends) -> list[str]:
    names = [ends.series.case_label, ends.series.placement.label, ends.series.metric]
    return [*names, str(ends.commits), ends.first, ends.last, ends.difference]
