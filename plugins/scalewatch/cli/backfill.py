"""`scalewatch backfill`."""

from typing import Annotated

import typer

from scalewatch.cli.arguments import Benchmarks, NoReport, StudyPath, Variants


def backfill(
    study: StudyPath,
    commits: Annotated[
        str | None, typer.Argument(metavar="[A..B]", help="After A, up to and including B.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Inclusive, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Inclusive, in UTC.")] = None,
    every: Annotated[int, typer.Option(metavar="N", help="Every Nth commit, and the last.")] = 1,
    tags: Annotated[bool, typer.Option("--tags", help="Only tagged commits.")] = False,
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
    from scalewatch.cli.terminal.backfilling import print_range
    from scalewatch.cli.terminal.progress import drive_with_progress
    from scalewatch.cli.terminal.tables import print_backfill, print_summary
    from scalewatch.cli.terminal.telling import tell
    from scalewatch.history.selection import Selection
    from scalewatch.model.home import Home
    from scalewatch.study.file import load_study
    from scalewatch.workflow.backfill import steps
    from scalewatch.workflow.backfill.account import account_of
    from scalewatch.workflow.jobs.budget import why_stopped
    from scalewatch.workflow.resuming import resume_or_new_id
    from scalewatch.workflow.runs.checks import check_placements_live
    from scalewatch.workflow.summary import finish

    home, study_file, chosen = Home.find(), load_study(study).under(variants), benchmarks or ()
    check_placements_live(home, study_file, chosen)
    selection = Selection(commits, since, until, every, tags)
    if dry_run:
        planned = steps.plan_backfill(
            home,
            study_file.study,
            selection,
            chosen,
            variants or (),
            retry_failed=retry_failed,
            adaptive=adaptive,
        )
        print_backfill(planned, study_file.study, each_job=True)
        typer.echo(planned.outlook)
        return
    identity = selection, chosen, retry_failed, *["adaptive"] * adaptive
    run_id = resume_or_new_id(home, study_file, "backfill", *identity)
    run = steps.open_backfill(
        home, study_file, run_id, selection, chosen, retry_failed=retry_failed, adaptive=adaptive
    )
    print_backfill(steps.Backfill.of(run), run.study, each_job=False)
    if adaptive:
        typer.echo(steps.Backfill.of(run).outlook)
    drive_with_progress([steps.backfill(run)])
    summary = finish(run)
    print_range(run)
    for line in account_of(run):
        typer.echo(line)
    print_summary(run, summary)
    if stopped := why_stopped(run):
        typer.echo(f"The backfill {stopped}. The same command goes on from there.")
    troubled = tell(run, report=not no_report)
    raise typer.Exit(summary.exit_code or troubled)
