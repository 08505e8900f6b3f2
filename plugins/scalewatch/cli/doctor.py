"""`scalewatch doctor`."""

import signal
from typing import TYPE_CHECKING, Annotated

import typer

from scalewatch.cli.arguments import StudyPath
from scalewatch.model.errors import InputError, ScalewatchError

if TYPE_CHECKING:
    from scalewatch.clusters.submission import Job, JobStatus
    from scalewatch.workflow.doctor.check import Check

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_INDENT = " " * 21


def doctor(
    study: StudyPath,
    wait: Annotated[
        str, typer.Option(metavar="DURATION", help="How long the trial jobs may queue.")
    ] = "10m",
) -> None:
    """Check the study's cluster, with small real jobs for each device, build and variant."""
    from scalewatch.model.fields import parse_duration
    from scalewatch.model.home import Home
    from scalewatch.model.placement import counted
    from scalewatch.study.file import load_study
    from scalewatch.workflow.doctor.checks import examine

    try:
        patience = parse_duration(wait)
    except ValueError as error:
        raise InputError(f"--wait: {error}") from None
    told = set()

    def on_wait(job: "Job", status: "JobStatus") -> None:
        if (job.name, status.reason) not in told:
            told.add((job.name, status.reason))
            reason = f" ({status.reason})" if status.reason else ""
            typer.echo(f"{_INDENT}waiting for a job on {job.placement.label}{reason}", err=True)

    # As Ctrl-C does, this cancels the trial jobs on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    failures = 0
    for check in examine(Home.find(), load_study(study).study, patience=patience, on_wait=on_wait):
        _show(check)
        failures += check.outcome == "failed"
    if failures:
        raise ScalewatchError(f"{counted(failures, 'check')} failed")
    typer.echo("The study can run.")


def _show(check: "Check") -> None:
    outcome = typer.style(f"{check.outcome:8}", fg=_COLOURS[check.outcome])
    finding = f"[{check.variant}] {check.finding}" if check.variant else check.finding
    lines = [*finding.splitlines(), *([f"-> {check.remedy}"] if check.remedy else [])]
    typer.echo(f"{outcome} {check.subject:11} " + f"\n{_INDENT}".join(lines))
