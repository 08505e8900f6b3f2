"""Commands that measure and judge one commit."""

from typing import TYPE_CHECKING, Annotated

import typer

from scalewatch.cli.arguments import (
    AsJson,
    Benchmarks,
    Nodes,
    NoExplain,
    NoReport,
    StudyPath,
    Variants,
    explaining_unless,
)
from scalewatch.model.errors import InputError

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
    variants: Variants = None,
    trial: Annotated[
        bool, typer.Option("--trial", help="Try the study once. Nothing is stored or judged.")
    ] = False,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only what failed at the last run's commit.")
    ] = False,
    no_explain: NoExplain = False,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Measure, judge, and update the report."""
    from scalewatch.study.file import load_study
    from scalewatch.workflow.resuming import open_or_resume

    study_file = explaining_unless(no_explain, load_study(study).under(variants))
    chosen = (benchmarks or (), nodes or ())
    cases: list[str] = []
    if failed:
        from scalewatch.model.home import Home
        from scalewatch.workflow.runs.due import NothingDueError
        from scalewatch.workflow.runs.failed import failed_cases

        try:
            commit, cases = failed_cases(Home.find(), study_file, commit, *chosen)
        except NothingDueError as reason:
            typer.echo(reason, err=as_json)
            typer.echo("[]" if as_json else "", nl=as_json)
            return
    opened = open_or_resume(study_file, "history", commit, None, *chosen, cases=cases, trial=trial)
    raise typer.Exit(complete(study_file, opened, report=not no_report, as_json=as_json))


def compare(
    study: StudyPath,
    old: Annotated[str, typer.Argument(metavar="A", help="The commit to judge against.")],
    new: Annotated[str, typer.Argument(metavar="B", help="The commit to judge.")],
    of_variants: Annotated[
        bool, typer.Option("--variants", help="A and B are variants, at one commit.")
    ] = False,
    commit: Annotated[
        str | None, typer.Option(metavar="REF", help="With --variants. Default: the branch's head.")
    ] = None,
    benchmarks: Benchmarks = None,
    nodes: Nodes = None,
    variants: Variants = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Interleave two commits or variants in one job, and judge B against A."""
    from scalewatch.study.file import load_study
    from scalewatch.workflow.resuming import open_or_resume
    from scalewatch.workflow.variants.pairing import for_comparison

    if variants if of_variants else commit:
        raise InputError("--commit goes with --variants A B, and --variant with two commits")
    study_file, chosen = load_study(study), (benchmarks or (), nodes or ())
    if of_variants:
        study_file = for_comparison(study_file, old, new, *chosen)
        opened = open_or_resume(study_file, "compare", commit, None, *chosen, base_variant=old)
    else:
        study_file = study_file.under(variants)
        opened = open_or_resume(study_file, "compare", new, old, *chosen)
    raise typer.Exit(complete(study_file, opened, report=not no_report, as_json=as_json))


def complete(
    study_file: "StudyFile", run: "Run", *, report: bool, as_json: bool, bisect: bool = False
) -> int:
    """Takes the steps of the study's DAG, in its order, and returns the exit code."""
    from scalewatch.cli.terminal.progress import drive_with_progress
    from scalewatch.workflow.jobs.build import build_variant
    from scalewatch.workflow.measure.steps import measure_job
    from scalewatch.workflow.runs.plan import plan, planned_variants

    drive_with_progress([build_variant(run, variant) for variant in planned_variants(run)])
    if run.base_variant:
        from scalewatch.cli.terminal.judging import compare_variants_and_tell

        return compare_variants_and_tell(run, report=report, as_json=as_json)
    # Jobs elsewhere leave this machine idle, so it loads what judging needs while it waits.
    elsewhere = not any(run.study.cluster_of(v).is_this_machine for v in planned_variants(run))
    early = ["scalewatch.cli.terminal.judging"] if elsewhere else []
    drive_with_progress([measure_job(run, job) for job in plan(run)], import_meanwhile=early)
    if run.trial:
        from scalewatch.cli.terminal.trials import show_trial

        return show_trial(run, as_json=as_json)

    from scalewatch.cli.terminal.judging import judge_and_tell

    return judge_and_tell(study_file, run, report=report, as_json=as_json, bisect=bisect)
