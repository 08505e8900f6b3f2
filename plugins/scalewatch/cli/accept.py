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
    from scalewatch.cli.running import warning_if_undelivered
    from scalewatch.model.home import Home
    from scalewatch.notify.delivery import deliver
    from scalewatch.store.store import Store
    from scalewatch.study.file import load_study
    from scalewatch.workflow.judge.accept import accept as accept_findings
    from scalewatch.workflow.tell import publish_study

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
        publish_study(home, definition)
