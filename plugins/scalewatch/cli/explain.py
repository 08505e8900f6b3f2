"""`scalewatch explain`."""

from typing import Annotated

import typer

from scalewatch.cli.arguments import AsJson, Benchmarks, NoReport, StudyPath, Variants, option
from scalewatch.model.errors import InputError


def explain(
    study: StudyPath,
    old: Annotated[
        str | None, typer.Argument(metavar="A", help="The commit to compare with.")
    ] = None,
    new: Annotated[str | None, typer.Argument(metavar="B", help="The commit to explain.")] = None,
    benchmarks: Benchmarks = None,
    nodes: Annotated[
        list[int] | None,
        option(
            "N", "Only this node count. With one commit, two counts explain the lost efficiency."
        ),
    ] = None,
    variants: Annotated[
        tuple[str, str] | None, option("A B", "Explain variant B against variant A.")
    ] = None,
    only_variants: Variants = None,
    commit: Annotated[
        str | None, option("REF", "With --variants or two node counts. Default: the branch's head.")
    ] = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Profile two commits, variants or node counts, and say where the time went."""
    from scalewatch.cli.terminal.explaining import explain_and_print
    from scalewatch.study.file import load_study
    from scalewatch.workflow.explain.steps import for_explaining
    from scalewatch.workflow.resuming import open_or_resume

    if old and commit:
        raise InputError("name the commit either as an argument or with --commit")
    if variants and only_variants:
        raise InputError("--variant goes with two commits or node counts, not with --variants A B")
    base, chosen = old if new else None, (benchmarks or (), nodes or ())
    study_file = for_explaining(
        load_study(study).under(only_variants), base, variants or (), *chosen
    )
    base_variant = variants[0] if variants else None
    run = open_or_resume(
        study_file, "explain", new or old or commit, base, *chosen, base_variant=base_variant
    )
    raise typer.Exit(explain_and_print(run, report=not no_report, as_json=as_json))
