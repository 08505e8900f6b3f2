"""The `scalewatch` command."""

import atexit
import gc
import logging
import traceback
from itertools import groupby
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from scalewatch.cli import (
    accept,
    backfill,
    bisect,
    correct,
    devices,
    doctor,
    explain,
    export,
    import_,
    init,
    message,
    plan,
    plot,
    prune,
    report,
    run_compare,
    schema,
    see,
    serve,
    size,
    sync,
    tune,
)
from scalewatch.cli.ci.command import ci
from scalewatch.cli.demo.command import demo
from scalewatch.model.exit_codes import BAD_INPUT, INTERNAL_ERROR
from scalewatch.model.problems import problem_of


class _GroupedHelp(TyperGroup):
    """Lists the commands under their purposes. Typer does so only with Rich, which loads slowly."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for purpose, commands in groupby(
            self.commands.items(), lambda each: getattr(each[1], "rich_help_panel", "")
        ):
            with formatter.section(purpose):
                formatter.write_dl(
                    [(name.ljust(width), each.get_short_help_str(200)) for name, each in commands]
                )


app = typer.Typer(
    cls=_GroupedHelp,
    help="Scaling studies: does it still scale, what does it cost, which commit made it worse?",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"scalewatch {version('scalewatch')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


# Every other command fetches the branch in `store.git` first, and pushes what it added.
_ON_THEIR_OWN = {
    "demo",
    "init",
    "plan",
    "doctor",
    "devices",
    "serve",
    "schema",
    "secrets",
    "sync",
    "prune",
    "ci",
}

_BY_PURPOSE: dict[str, list[Any]] = {
    "Get started": [demo, init.init, plan.plan, doctor.doctor],
    "Measure": [run_compare.run, run_compare.compare, backfill.backfill, tune.tune],
    "Find the cause": [see.findings, bisect.bisect, explain.explain, see.log],
    "Run unattended": [serve.serve, ci, see.status, message.message],
    "Use the results": [size.size, report.report, plot.plot, export.export, import_.import_],
    "Correct the history": [
        accept.accept,
        correct.discard,
        correct.note,
        correct.rename,
        correct.hide,
    ],
    "Set up and maintain": [devices.devices, schema.schema, serve.secrets, sync.sync, prune.prune],
}

for purpose, commands in _BY_PURPOSE.items():
    for command in commands:
        name = command.__name__.removesuffix("_")
        register = app.command(name, rich_help_panel=purpose)
        register(command if name in _ON_THEIR_OWN else sync.with_shared_store(command))


def main() -> None:
    # Imports make a million lasting objects. Searching them for garbage, over and over and again
    # at exit, costs a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if logging.lastResort:  # It follows sys.stderr, which progress bars redirect.
        logging.lastResort.setFormatter(logging.Formatter("warning: %(message)s"))
    try:
        app()
    except Exception as error:
        if (problem := problem_of(error)) or isinstance(error, OSError):
            typer.echo(f"error: {problem or error}", err=True)
            raise SystemExit(BAD_INPUT) from None
        traceback.print_exc()
        typer.echo(
            "This is a fault in scalewatch. Please report it with the lines above.", err=True
        )
        raise SystemExit(INTERNAL_ERROR) from None
