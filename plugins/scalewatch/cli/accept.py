"""`scalewatch accept`."""

from typing import Annotated

import typer

from scalewatch.cli.arguments import BENCHMARK, NoReport, StudyPath


def accept(
    study: StudyPath,
    reason: Annotated[str, typer.Option(help="Why it is intended. The report shows it.")],
    what: Annotated[
        str | None,
        typer.Argument(metavar="[COMMIT|FINDING]", help="Default: all that are open."),
    ] = None,
    benchmark: Annotated[
        str | None, typer.Option(*BENCHMARK, metavar="NAME", help="Only its findings.")
    ] = None,
    no_report: NoReport = False,
) -> None:
    """Record an intended slowdown, with its reason."""
    from scalewatch.model.home import Home
    from scalewatch.study.file import load_study
    from scalewatch.workflow.judge.accept import accept_and_tell
    from scalewatch.workflow.tell import publish_study

    home, definition = Home.find(), load_study(study).study
    typer.echo("\n".join(accept_and_tell(home, definition, reason, what=what, benchmark=benchmark)))
    if not no_report:
        publish_study(home, definition)
