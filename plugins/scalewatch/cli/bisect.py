"""`scalewatch bisect`."""

from typing import Annotated

import typer

from scalewatch.cli.arguments import (
    AsJson,
    Benchmarks,
    NoExplain,
    NoReport,
    StudyPath,
    Variants,
    explaining_unless,
    only,
)


def bisect(
    study: StudyPath,
    good: Annotated[str, typer.Argument(help="A commit that was still fine.")],
    bad: Annotated[str, typer.Argument(help="A later one that is worse.")],
    benchmarks: Benchmarks = None,
    variants: Variants = None,
    no_explain: NoExplain = False,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Name the commit that made it worse, down to the merged commit, submodule or package."""
    from scalewatch.cli.running import run_command
    from scalewatch.study.file import load_study
    from scalewatch.workflow.bisect.kind import BISECT, BisectRequest

    study_file = explaining_unless(no_explain, load_study(study))
    request = BisectRequest(base=good, commit=bad, **only(benchmarks, None, variants))
    raise typer.Exit(
        run_command(study_file, BISECT, request, report=not no_report, as_json=as_json)
    )
