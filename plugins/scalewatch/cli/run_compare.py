"""Commands that measure and judge one commit."""

from typing import TYPE_CHECKING, Annotated

import typer

from scalewatch.cli.arguments import AsJson, Benchmarks, Nodes, NoReport, StudyPath

if TYPE_CHECKING:
    from scalewatch.study.file import StudyFile
    from scalewatch.workflow.runs.run import Run


def run(
    study: StudyPath,
    commit: Annotated[
        str | None, typer.Option(metavar="REF", help="Default: the head of the branch.")
    ] = None,
    benchmarks: Benchmarks = None,
    nodes: Nodes = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Measure, judge, and update the report."""
    from scalewatch.study.file import load_study
    from scalewatch.workflow.resuming import open_or_resume

    study_file = load_study(study)
    opened = open_or_resume(study_file, "history", commit, None, benchmarks or (), nodes or ())
    _complete(study_file, opened, report=not no_report, as_json=as_json)


def compare(
    study: StudyPath,
    old: Annotated[str, typer.Argument(metavar="A", help="The commit to judge against.")],
    new: Annotated[str, typer.Argument(metavar="B", help="The commit to judge.")],
    benchmarks: Benchmarks = None,
    nodes: Nodes = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Interleave two commits in one job, and judge B against A."""
    from scalewatch.study.file import load_study
    from scalewatch.workflow.resuming import open_or_resume

    study_file = load_study(study)
    opened = open_or_resume(study_file, "compare", new, old, benchmarks or (), nodes or ())
    _complete(study_file, opened, report=not no_report, as_json=as_json)


def _complete(study_file: "StudyFile", run: "Run", *, report: bool, as_json: bool) -> None:
    """Takes the steps of the study's DAG, in its order."""
    from scalewatch.cli.terminal.progress import drive_with_progress
    from scalewatch.workflow.jobs.build import build
    from scalewatch.workflow.measure.steps import measure_job
    from scalewatch.workflow.runs.plan import plan

    drive_with_progress([build(run)])
    # Jobs elsewhere leave this machine idle, so it loads what judging needs while it waits.
    elsewhere = not run.study.cluster.is_this_machine
    early = ["scalewatch.cli.terminal.judging"] if elsewhere else []
    drive_with_progress([measure_job(run, job) for job in plan(run)], import_meanwhile=early)

    from scalewatch.cli.terminal.judging import judge_and_tell

    raise typer.Exit(judge_and_tell(study_file, run, report=report, as_json=as_json))
