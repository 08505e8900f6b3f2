"""`scalewatch backfill`."""

import sys
from typing import Annotated

import typer

from scalewatch.cli.arguments import Benchmarks, NoReport, StudyPath, Variants, only


def backfill(
    study: StudyPath,
    commits: Annotated[
        str | None, typer.Argument(metavar="[A..B]", help="After A, up to and including B.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Inclusive, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Inclusive, in UTC.")] = None,
    every: Annotated[int, typer.Option(metavar="N", help="Every Nth commit, and the last.")] = 1,
    tags: Annotated[bool, typer.Option("--tags", help="Only releases, wherever tagged.")] = False,
    adaptive: Annotated[
        bool, typer.Option("--adaptive", help="A coarse grid, then only where levels differ.")
    ] = False,
    benchmarks: Benchmarks = None,
    variants: Variants = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Also what failed or did not build before.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the jobs and their cost, and stop.")
    ] = False,
    no_report: NoReport = False,
) -> None:
    """Measure old commits."""
    from scalewatch.cli.running import run_command
    from scalewatch.history.selection import Selection
    from scalewatch.model.home import Home
    from scalewatch.study.file import load_study
    from scalewatch.workflow.backfill import stages
    from scalewatch.workflow.backfill.kind import BACKFILL, BackfillRequest
    from scalewatch.workflow.runs.checks import check_placements_live
    from scalewatch.workflow.runs.ending import print_lines

    home, study_file = Home.find(), load_study(study)
    request = BackfillRequest(
        selection=Selection(commits, since, until, every, tags),
        retry_failed=retry_failed,
        adaptive=adaptive,
        **only(benchmarks, None, variants),
    )
    if dry_run:
        check_placements_live(home, study_file.under(variants), request.benchmarks)
        print_lines(stages.dry_run(home, study_file, request), sys.stdout)
        return
    raise typer.Exit(run_command(study_file, BACKFILL, request, report=not no_report))
