"""Commands that measure and judge one commit."""

from typing import Annotated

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
    only,
)
from scalewatch.model.errors import InputError, NothingDueError


def run(
    study: StudyPath,
    commit: Annotated[
        str | None, typer.Option(metavar="REF", help="Default: the head of the branch.")
    ] = None,
    benchmarks: Benchmarks = None,
    nodes: Nodes = None,
    variants: Variants = None,
    trial: Annotated[
        bool,
        typer.Option(
            "--trial",
            help="Try the study once, on a local source's working tree. Nothing is stored.",
        ),
    ] = False,
    measure_only: Annotated[
        bool, typer.Option("--measure-only", help="Measure and store, but judge nothing.")
    ] = False,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only what failed at the last run's commit.")
    ] = False,
    no_explain: NoExplain = False,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Measure, judge, and update the report."""
    from scalewatch.cli.running import run_command
    from scalewatch.study.file import load_study
    from scalewatch.workflow.judge.kind import HISTORY
    from scalewatch.workflow.measure.kind import MEASURE_ONLY, TRIAL, MeasureRequest

    study_file = explaining_unless(no_explain, load_study(study))
    if trial and measure_only:
        raise InputError("--trial stores nothing, and --measure-only stores; choose one")
    kind = TRIAL if trial else MEASURE_ONLY if measure_only else HISTORY
    asked = MeasureRequest(commit=commit, only_failed=failed, **only(benchmarks, nodes, variants))
    request = kind.request(**dict(asked))
    try:
        code = run_command(study_file, kind, request, report=not no_report, as_json=as_json)
    except NothingDueError as reason:
        typer.echo(reason, err=as_json)
        typer.echo("[]" if as_json else "", nl=as_json)
        return
    raise typer.Exit(code)


def compare(
    study: StudyPath,
    old: Annotated[str, typer.Argument(metavar="A", help="The commit to judge against.")],
    new: Annotated[
        str, typer.Argument(metavar="B", help="The commit to judge. A dot is the working tree.")
    ],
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
    from scalewatch.cli.running import run_command
    from scalewatch.study.file import load_study
    from scalewatch.workflow.judge.kind import COMPARE
    from scalewatch.workflow.measure.kind import MeasureRequest
    from scalewatch.workflow.variants.kind import VARIANTS, VariantsRequest

    if variants if of_variants else commit:
        raise InputError("--commit goes with --variants A B, and --variant with two commits")
    kind, request = (
        (
            VARIANTS,
            VariantsRequest(commit=commit, base_variant=old, **only(benchmarks, nodes, [new])),
        )
        if of_variants
        else (COMPARE, MeasureRequest(commit=new, base=old, **only(benchmarks, nodes, variants)))
    )
    code = run_command(load_study(study), kind, request, report=not no_report, as_json=as_json)
    raise typer.Exit(code)
