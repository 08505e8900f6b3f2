"""`scalewatch prune`."""

from typing import Annotated

import typer


def prune(
    days: Annotated[
        float | None,
        typer.Option(min=0, metavar="N", help="Keep no run or log that is older. Default: 30."),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Keep only each study's latest. Default: 20."),
    ] = None,
    give_up: Annotated[
        bool,
        typer.Option("--give-up", help="First store and finish the runs left alone for a day."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the runs, and stop.")] = False,
) -> None:
    """Remove old job folders, source archives and Airflow logs. The results stay."""
    from scalewatch.airflow.old_logs import remove_old_logs
    from scalewatch.model.errors import InputError
    from scalewatch.model.home import Home
    from scalewatch.model.placement import counted
    from scalewatch.model.wording import value
    from scalewatch.store.store import Store
    from scalewatch.workflow import pruning

    if give_up and dry_run:
        raise InputError("--dry-run changes nothing, so it cannot go with --give-up")
    home, keep = Home.find(), pruning.Keep.given(days, runs)
    before = pruning.size_of(home.path)
    for folder in pruning.give_up(home) if give_up else ():
        typer.echo(f"Gave up {folder.reference}, and stored what it had measured.")
    pruned = pruning.prune(home, keep, dry_run=dry_run)
    for folder, reason in pruned.spared.items():
        typer.echo(f"Kept {folder.reference}: {reason}.")
    if pruned.spared and not give_up:
        typer.echo("A run's own command resumes it; --give-up ends one that was left for a day.")
    removed = counted(len(pruned.removed), "run folder")
    for each in pruned.homes:
        verb = "Would remove" if dry_run else "Removed"
        typer.echo(f"{verb} {each.path.name}, which a pull request's job had left.")
    if dry_run:
        typer.echo("\n".join([f"Would remove {removed}.", *(f.reference for f in pruned.removed)]))
        return
    studies = Store(home).studies()
    old_logs = remove_old_logs(home, home.airflow_logs, studies, keep.since_for_open_files)
    logs = counted(old_logs, "Airflow log")
    after = pruning.size_of(home.path)
    typer.echo(f"Removed {removed} and {logs}, which freed {value(max(0, before - after), 'B')}.")
    store = value(pruning.size_of(home.store), "B")
    typer.echo(f"{home.path} holds {value(after, 'B')}, of which the store is {store}.")
