"""Notifying and publishing from a command. Their failure never hides a result."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from scalewatch.model.errors import ScalewatchError
from scalewatch.workflow.run import Run
from scalewatch.workflow.tell import notify, publish

_SET_UP_FAULT = 2


def tell(run: Run, *, report: bool, to_stderr: bool = False) -> int:
    """Returns an exit code, for when the run itself has none."""
    code = 0
    with warning_if_undelivered():
        notify(run)
    if report:
        try:
            typer.echo(f"Report: {publish(run)}", err=to_stderr)
        except ScalewatchError as error:
            typer.echo(f"error: {error}\nThe results are stored.", err=True)
            code = _SET_UP_FAULT
    return code


@contextmanager
def warning_if_undelivered() -> Iterator[None]:
    try:
        yield
    except ScalewatchError as error:
        typer.echo(f"warning: {error}", err=True)
