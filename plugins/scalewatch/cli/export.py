"""`scalewatch export`."""

from pathlib import Path
from typing import Annotated

import typer

from scalewatch.cli.arguments import BENCHMARK, Machines, option


def export(
    out: Annotated[Path, option("FILE", "Ends in .parquet, .csv, .md or .tex.")],
    table: Annotated[
        str,
        option(
            "NAME",
            "measurements, samples, scaling, changes, explanations, profiles, findings, verdicts, "
            "jobs or launches.",
        ),
    ] = "measurements",
    study: Annotated[list[str] | None, option("NAME", "Only this study. Repeatable.")] = None,
    benchmark: Annotated[
        list[str] | None, option("NAME", "Only this benchmark or suite. Repeatable.", *BENCHMARK)
    ] = None,
    machine: Machines = None,
    commits: Annotated[
        str | None, option("A..B", "After A, up to and including B; or one commit or tag.")
    ] = None,
    since: Annotated[str | None, option("DATE", "Measured on or after it.")] = None,
    until: Annotated[str | None, option("DATE", "Measured on or before it.")] = None,
) -> None:
    """Write a table as Parquet, CSV, Markdown or LaTeX."""
    from scalewatch.model.home import Home
    from scalewatch.model.placement import counted
    from scalewatch.report.export import export_file
    from scalewatch.report.export_filter import RowFilter

    rows = RowFilter(
        study=study, benchmark=benchmark, machine=machine, commits=commits, since=since, until=until
    )
    count = export_file(Home.find(), out.expanduser(), table.lower(), rows)
    typer.echo(f"Wrote {counted(count, 'row')} to {out}")
