"""Commands that range over commits."""

import json
from typing import Annotated

import typer

from scalewatch.cli.arguments import AsJson, Benchmarks, NoReport, StudyPath


def backfill(
    study: StudyPath,
    commits: Annotated[
        str | None, typer.Argument(metavar="[A..B]", help="After A, up to and including B.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Inclusive, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Inclusive, in UTC.")] = None,
    every: Annotated[int, typer.Option(metavar="N", help="Every Nth commit, and the last.")] = 1,
    tags: Annotated[bool, typer.Option("--tags", help="Only tagged commits.")] = False,
    benchmarks: Benchmarks = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Also what failed or did not build before.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the jobs and their cost, and stop.")
    ] = False,
    no_report: NoReport = False,
) -> None:
    """Measure old commits."""
    from scalewatch.cli.progress import drive_with_progress
    from scalewatch.cli.runs import resume_or_new_id
    from scalewatch.cli.tables import print_backfill, print_summary
    from scalewatch.cli.telling import tell
    from scalewatch.history.selection import Selection
    from scalewatch.model.home import Home
    from scalewatch.model.study_file import load_study
    from scalewatch.workflow import backfill as steps
    from scalewatch.workflow.budget import why_stopped
    from scalewatch.workflow.checks import check_placements_live
    from scalewatch.workflow.summary import finish

    home, study_file, chosen = Home.find(), load_study(study), benchmarks or ()
    check_placements_live(home, study_file, chosen)
    selection = Selection(commits, since, until, every, tags)
    if dry_run:
        planned = steps.plan_backfill(
            home, study_file.study, selection, chosen, retry_failed=retry_failed
        )
        print_backfill(planned, study_file.study, each_job=True)
        return
    run_id = resume_or_new_id(home, study_file, "backfill", selection, chosen, retry_failed)
    run = steps.open_backfill(
        home, study_file, run_id, selection, chosen, retry_failed=retry_failed
    )
    print_backfill(steps.Backfill.of(run), run.study, each_job=False)
    drive_with_progress([steps.backfill(run)])
    summary = finish(run)
    print_summary(run, summary)
    if stopped := why_stopped(run):
        typer.echo(f"The backfill {stopped}. The same command goes on from there.")
    troubled = tell(run, report=not no_report)
    raise typer.Exit(summary.exit_code or troubled)


def bisect(
    study: StudyPath,
    good: Annotated[str, typer.Argument(help="A commit that was still fine.")],
    bad: Annotated[str, typer.Argument(help="A later one that is worse.")],
    benchmarks: Benchmarks = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Name the commit that made it worse."""
    from scalewatch.cli.progress import drive_with_progress
    from scalewatch.cli.runs import resume_or_new_id
    from scalewatch.cli.tables import print_bisection
    from scalewatch.cli.telling import tell
    from scalewatch.model.home import Home
    from scalewatch.model.study_file import load_study
    from scalewatch.workflow import bisect as steps
    from scalewatch.workflow.summary import finish

    home, study_file, chosen = Home.find(), load_study(study), benchmarks or ()
    run_id = resume_or_new_id(home, study_file, "bisect", good, bad, chosen)
    run = steps.open_bisection(home, study_file, run_id, good=good, bad=bad, benchmarks=chosen)
    drive_with_progress([steps.bisect(run)])
    finish(run)
    found = steps.Bisection.of(run)
    if as_json:
        typer.echo(json.dumps({"culprits": found.culprits, "steps": found.steps}))
    print_bisection(run, found, to_stderr=as_json)
    troubled = tell(run, report=not no_report, to_stderr=as_json)
    raise typer.Exit(found.exit_code or troubled)


def accept(
    study: StudyPath,
    reason: Annotated[str, typer.Option(help="Why it is intended. The report shows it.")],
    what: Annotated[
        str | None,
        typer.Argument(metavar="[COMMIT|FINDING]", help="Default: all that are open."),
    ] = None,
    benchmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only its findings.")
    ] = None,
    no_report: NoReport = False,
) -> None:
    """Record an intended slowdown, with its reason."""
    from scalewatch.cli.telling import warning_if_undelivered
    from scalewatch.model.home import Home
    from scalewatch.model.study_file import load_study
    from scalewatch.notify.delivery import deliver
    from scalewatch.report.publishing import publish
    from scalewatch.store.store import Store
    from scalewatch.workflow.accept import accept as accept_findings

    home, definition = Home.find(), load_study(study).study
    accepted = accept_findings(home, definition, reason, what=what, benchmark=benchmark)
    for finding in accepted:
        subject = f" of {finding.benchmark} ({finding.metric})" if finding.benchmark else ""
        typer.echo(f"Accepted {finding.id}: the {finding.kind.replace('_', ' ')}{subject}.")
    if definition.notify:
        with warning_if_undelivered():
            for run_id in {finding.run_id for finding in accepted}:
                deliver(Store(home), definition, run_id)
    if not no_report:
        publish(home, definition)
