"""`scalewatch explain`."""

from typing import Annotated, Literal

import typer

from scalewatch.cli.arguments import AsJson, Benchmarks, NoReport, StudyPath, Variants, only, option
from scalewatch.model.errors import InputError


def explain(
    study: StudyPath,
    old: Annotated[
        str | None, typer.Argument(metavar="A", help="The commit to compare with.")
    ] = None,
    new: Annotated[
        str | None,
        typer.Argument(metavar="B", help="The commit to explain. A dot is the working tree."),
    ] = None,
    benchmarks: Benchmarks = None,
    nodes: Annotated[
        list[int] | None,
        option(
            "N", "Only this node count. With one commit, two counts explain the lost efficiency."
        ),
    ] = None,
    threads: Annotated[list[int] | None, option("N", "The same for threads per rank.")] = None,
    metric: Annotated[
        Literal["time", "memory"], option("NAME", "Explain time, or peak memory.")
    ] = "time",
    variants: Annotated[
        tuple[str, str] | None, option("A B", "Explain variant B against variant A.")
    ] = None,
    only_variants: Variants = None,
    commit: Annotated[
        str | None, option("REF", "With --variants or two counts. Default: the branch's head.")
    ] = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Profile two commits, variants or placements, and say where time or memory went."""
    from scalewatch.cli.running import run_command
    from scalewatch.study.file import load_study
    from scalewatch.workflow.explain.kind import EXPLAIN, ExplainRequest

    if old and commit:
        raise InputError("name the commit either as an argument or with --commit")
    if variants and only_variants:
        raise InputError("--variant goes with two commits or node counts, not with --variants A B")
    request = ExplainRequest(
        commit=new or old or commit,
        base=old if new else None,
        base_variant=variants[0] if variants else None,
        threads=tuple(threads or ()),
        metric=metric,
        **only(benchmarks, nodes, [variants[1]] if variants else only_variants),
    )
    code = run_command(load_study(study), EXPLAIN, request, report=not no_report, as_json=as_json)
    raise typer.Exit(code)
