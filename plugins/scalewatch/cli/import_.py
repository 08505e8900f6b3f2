"""`scalewatch import`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scalewatch.cli.arguments import BENCHMARK, NoReport, option
from scalewatch.importers.formats import NAMES
from scalewatch.model.errors import InputError

if TYPE_CHECKING:
    from scalewatch.workflow.importing import Imported


_FILES_WORTH_A_PROGRESS_BAR = 20


_SHOWN = 20


def import_(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files or folders.")],
    study: Annotated[
        str | None, option("NAME", "The study to add them to. An export names its own.")
    ] = None,
    commit: Annotated[str | None, option("REF", "A hash, a tag or any label.")] = None,
    benchmark: Annotated[
        str | None, option("NAME", "Where the file names none.", *BENCHMARK)
    ] = None,
    nodes: Annotated[int | None, option("N", "Default: 1.", min=1, max=10**9)] = None,
    ranks: Annotated[
        int | None, option("N", "In total. Default: one per node.", min=1, max=10**9)
    ] = None,
    threads: Annotated[int | None, option("N", "Of each rank.", min=1, max=10**9)] = None,
    device: Annotated[str | None, option("NAME", "cpu (default), cuda or rocm.")] = None,
    scaling: Annotated[str | None, option("KIND", "strong or weak.")] = None,
    cluster: Annotated[str | None, option("NAME", "Default: imported.")] = None,
    testbed: Annotated[str | None, option("TEXT", "Instead of the file's hardware.")] = None,
    date: Annotated[str | None, option("TIME", "When it was measured.")] = None,
    suite: Annotated[str | None, option("NAME", "Name each benchmark SUITE::NAME.")] = None,
    format: Annotated[
        str | None, option("NAME", f"{', '.join(NAMES)}. Default: by content.")
    ] = None,
    column: Annotated[
        list[str] | None, option("OURS=HEADING", "Map a table's column, as in time=Wall.")
    ] = None,
    param: Annotated[list[str] | None, option("HEADING", "A column of a parameter.")] = None,
    metric: Annotated[list[str] | None, option("HEADING", "A column of further results.")] = None,
    ignore: Annotated[list[str] | None, option("HEADING", "A column to leave out.")] = None,
    unit: Annotated[str | None, option("SYMBOL", "Of values that state none.")] = None,
    better: Annotated[str | None, option("WAY", "lower or higher, for a table's metrics.")] = None,
    decimal: Annotated[str | None, option("MARK", "A table's decimal mark.")] = None,
    date_format: Annotated[str | None, option("FORMAT", "Such as %d/%m/%Y.")] = None,
    skip_head: Annotated[
        int | None, option("N", "Warm-up records of a Paddle file. Default: 2.", min=0)
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be added.")] = False,
    no_report: NoReport = False,
) -> None:
    """Read other tools' results, or an earlier export.

    What a file says about its commit, placement and benchmark counts; options fill the gaps.
    """
    from scalewatch.importers.cells import parse_date
    from scalewatch.importers.figures import Options
    from scalewatch.model.home import Home
    from scalewatch.model.placement import parse_device
    from scalewatch.workflow.importing import import_paths

    options = Options(
        format=_one_of("format", format, NAMES),
        suite=suite,
        benchmark=benchmark or None,
        commit=commit or None,
        measured_at=_parsed("date", date, parse_date),
        nodes=nodes,
        ranks=ranks,
        threads=threads,
        device=_parsed("device", device, parse_device),
        scaling=_one_of("scaling", scaling, ("strong", "weak")),
        cluster=cluster or None,
        testbed=testbed,
        unit=unit,
        better=_one_of("better", better, ("lower", "higher")),
        columns=dict(_parsed("column", pair, _mapping) for pair in column or ()),
        params=tuple(param or ()),
        metrics=tuple(metric or ()),
        ignore=tuple(ignore or ()),
        decimal=_one_of("decimal", decimal, (".", ",")),
        date_format=date_format,
        skip_head=skip_head,
    )
    home = Home.find()
    result = import_paths(home, paths, study, options, dry_run=dry_run, progress=_progress)
    _print_summary(result, dry_run)
    if any(map(len, result.added)) and not (dry_run or no_report):
        from scalewatch.report.site import write_site

        typer.echo(f"Report: {write_site(home, home.report, keep_unchanged=True)}")
    if result.refusals:
        raise typer.Exit(2)


def _parsed(option: str, text: str | None, parse: Callable[[str], Any]) -> Any:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"--{option}: {error}") from None


def _one_of(option: str, text: str | None, choices: tuple[str, ...]) -> str | None:
    if text is not None and text.lower() not in choices:
        raise InputError(f'--{option}: "{text}" is none of {" ".join(choices)}')
    return text and text.lower()


def _mapping(text: str) -> tuple[str, str]:
    ours, _, heading = text.partition("=")
    if not heading:
        raise ValueError(f'"{text}" should read like time=Wall')
    return ours, heading


def _progress(files: list[Path]) -> Iterable[Path]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if len(files) < _FILES_WORTH_A_PROGRESS_BAR:
        yield from files
    elif console.is_terminal:
        yield from track(files, f"Reading {len(files):,} files", console=console, transient=True)
    else:
        for count, file in enumerate(files, 1):
            yield file
            if 10 * count // len(files) > 10 * (count - 1) // len(files):
                typer.echo(f"Read {count:,} of {len(files):,} files", err=True)


def _print_summary(result: "Imported", dry_run: bool) -> None:
    import pyarrow.compute as pc

    from scalewatch.model.placement import counted
    from scalewatch.model.series import SERIES_KEY
    from scalewatch.results.points import varies

    if result.formats:
        files = [counted(count, f"{format} file") for format, count in result.formats.items()]
        typer.echo(f"Found {counted(result.found, 'measurement')} in {', '.join(files)}.")
    for rows in filter(len, result.added):
        commits = len(rows["commit"].drop_null().unique())
        failures = len(rows) - len(rows.select(["status"]).filter(pc.field("status") == "ok"))
        key = [name for name in SERIES_KEY if varies(rows[name])] or ["study"]
        details = [f"{len(rows.group_by(key).aggregate([])):,} series"]
        details += [counted(commits, "commit") if commits else "no commit"]
        details += [f"{failures:,} without a value"] if failures else []
        verb = "Would add" if dry_run else "Added"
        typer.echo(f"{verb} {len(rows):,} to {rows['study'][0]}: {', '.join(details)}.")
    if known := result.found - sum(map(len, result.added)):
        typer.echo(f"Left out {known:,} that had been imported or measured before.")
    for note, files in result.notes.items():
        others = f" and {counted(len(files) - 1, 'more file')}" if files[1:] else ""
        typer.echo(f"note: {files[0]}{others}: {note}" if files else f"note: {note}", err=True)
    for refusal in result.refusals[:_SHOWN]:
        typer.echo(f"error: {refusal}", err=True)
    if result.refusals:
        count = len(result.refusals)
        which = "that file" if count == 1 else f"these {count:,} files"
        more = f" (the first {_SHOWN} are shown)" if count > _SHOWN else ""
        typer.echo(f"Nothing of {which} was stored{more}.", err=True)
