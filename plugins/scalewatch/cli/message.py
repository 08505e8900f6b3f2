"""`scalewatch message`."""

from pathlib import Path
from typing import Annotated

import typer


def message(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")],
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Which run. Default: the latest.")
    ] = None,
    send: Annotated[
        bool, typer.Option("--send", help="Also deliver what the study's channels are still owed.")
    ] = False,
    test: Annotated[
        bool, typer.Option("--test", help="Only check that each of the study's channels works.")
    ] = False,
) -> None:
    """Print a run's findings as Markdown, the same that people are sent."""
    from scalewatch.model.home import Home
    from scalewatch.notify.delivery import deliver, try_channels
    from scalewatch.notify.message import run_message
    from scalewatch.results.masked_store import MaskedStore
    from scalewatch.results.study import StudyResults
    from scalewatch.store.store import Store
    from scalewatch.study.file import load_study

    definition, store = load_study(study).study, Store(Home.find())
    if test:
        typer.echo("\n".join(try_channels(definition)))
        return
    results = StudyResults(MaskedStore(store.home, definition), definition)
    run_id = run or results.latest_run().run_id
    typer.echo(run_message(results, run_id), nl=False)
    if send:
        deliver(store, definition, run_id)
