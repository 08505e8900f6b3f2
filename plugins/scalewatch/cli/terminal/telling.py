"""Notifying and publishing from a command. Their failure never hides a result."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from scalewatch.model.errors import ScalewatchError
from scalewatch.model.exit_codes import BAD_INPUT
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.sharing import NotSentError
from scalewatch.workflow.tell import notify, publish


def tell(run: Run, *, report: bool, to_stderr: bool = False) -> int:
    """Notifies and publishes. Returns an exit code, for when the run itself has none."""
    try:
        code = _notify_and_publish(run, report=report, to_stderr=to_stderr)
    except Exception:
        # Only a kill or Ctrl-C brings the same command back to this run.
        run.files.telling.unlink(missing_ok=True)
        raise
    run.files.telling.unlink(missing_ok=True)
    return code


def _notify_and_publish(run: Run, *, report: bool, to_stderr: bool) -> int:
    code = 0
    with warning_if_undelivered():
        notify(run)
    if report:
        try:
            typer.echo(f"Report: {publish(run)}", err=to_stderr)
        except NotSentError:  # The command's last push says why, and what to do.
            typer.echo("error: the site waits until the results are on their branch", err=True)
            code = BAD_INPUT
        except ScalewatchError as error:
            typer.echo(f"error: {error}\nThe results are stored.", err=True)
            code = BAD_INPUT
    return code


@contextmanager
def warning_if_undelivered() -> Iterator[None]:
    try:
        yield
    except ScalewatchError as error:
        typer.echo(f"warning: {error}", err=True)
