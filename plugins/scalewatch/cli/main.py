"""The `scalewatch` command."""

import atexit
import gc
import traceback

import typer

from scalewatch.cli import (
    commits,
    data,
    demo,
    devices,
    doctor,
    measuring,
    message,
    report,
    serve,
    studies,
    tune,
)
from scalewatch.model.errors import ScalewatchError

BAD_INPUT = 2
INTERNAL_ERROR = 4

app = typer.Typer(
    help="Scaling studies: does it still scale, what does it cost, which commit made it worse?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    demo.demo,
    studies.init,
    studies.plan,
    doctor.doctor,
    measuring.run,
    measuring.compare,
    commits.backfill,
    commits.bisect,
    commits.accept,
    tune.tune,
    devices.devices,
    serve.serve,
    report.report,
    data.export,
    data.import_,
    message.message,
    studies.schema,
    serve.secrets,
):
    app.command(command.__name__.removesuffix("_"))(command)


def main() -> None:
    # Imports make a million lasting objects. Searching them for garbage, over and over and again
    # at exit, costs a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (ScalewatchError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise SystemExit(BAD_INPUT) from None
    except Exception:
        traceback.print_exc()
        typer.echo(
            "This is a fault in scalewatch. Please report it with the lines above.", err=True
        )
        raise SystemExit(INTERNAL_ERROR) from None
