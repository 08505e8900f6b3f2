"""`scalewatch explain`."""

from typing import Annotated

import typer

from scalewatch.cli.arguments import AsJson, Benchmarks, NoReport, StudyPath, option
from scalewatch.model.errors import InputError

_USAGE = (
    "say what to compare: two commits (explain STUDY A B), two variants (--variants A B), "
    "or two node counts of one commit (explain STUDY REF --nodes 1 --nodes 8)"
)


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
    commit: Annotated[
        str | None, option("REF", "With --variants or two node counts. Default: the branch's head.")
    ] = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Profile two commits, variants or node counts, and say where the time went."""
    from scalewatch.cli.terminal.explaining import explain_and_print
    from scalewatch.study.file import load_study
    from scalewatch.workflow.resuming import open_or_resume
    from scalewatch.workflow.variants.pairing import for_comparison

    is_one_commit = variants or len(set(nodes or ())) > 1
    if (old and commit) or (new and variants) or not (new or is_one_commit):
        raise InputError(_USAGE)
    study_file, chosen = load_study(study), (benchmarks or (), nodes or ())
    if variants:
        study_file = for_comparison(study_file, *variants, *chosen)
    run = open_or_resume(
        study_file,
        "explain",
        new or old or commit,
        old if new else None,
        *chosen,
        base_variant=variants[0] if variants else None,
    )
    raise typer.Exit(explain_and_print(run, report=not no_report, as_json=as_json))
