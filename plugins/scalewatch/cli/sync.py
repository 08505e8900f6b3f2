"""`scalewatch sync`, and the fetching and pushing around every other command."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.model.exit_codes import BAD_INPUT

if TYPE_CHECKING:
    from scalewatch.workflow.sharing import SharedStudy


def sync(
    study: Annotated[
        Path | None,
        typer.Argument(metavar="[STUDY]", help="Default: each that this home has fetched."),
    ] = None,
) -> None:
    """Fetch the history from the branch in `store.git`, and push what it lacks."""
    studies = _shared_studies({"study": study})
    if not studies:
        lacking = f"{study} has no" if study else "name a study file with"
        raise InputError(f"{lacking} `store: {{git: {{repository: ...}}}}`")
    for shared in studies:
        shared.push()
        typer.echo(f"This home and {shared.branch.label} have the same rows of {shared.name}.")


def with_shared_store(command: Callable[..., None]) -> Callable[..., None]:
    """Makes a command fetch its study's branch first, and push what it added afterwards."""

    @wraps(command)
    def shared_command(**arguments: Any) -> None:
        with fetching_and_pushing(_shared_studies(arguments)):
            command(**arguments)

    return shared_command


@contextmanager
def fetching_and_pushing(studies: Sequence["SharedStudy"]) -> Iterator[None]:
    """Pushes however the block ends. A refusal sets the exit code, unless the block has one."""
    left_over = {shared: shared.fetch() for shared in studies}
    before = {shared: shared.appends() for shared in studies}
    refused = False
    try:
        yield
    except typer.Exit as ending:
        if ending.exit_code:
            raise
    finally:
        for shared in studies:
            added = shared.appends() != before[shared]
            try:
                if added or left_over[shared]:
                    shared.push()
            except UnreachableError as error:
                typer.echo(f"{'error' if added else 'warning'}: {error}", err=True)
                refused |= added
    if refused:
        raise typer.Exit(BAD_INPUT)


def _shared_studies(arguments: Mapping[str, Any]) -> list["SharedStudy"]:
    """Goes by a command's study file, or else by the studies that it names, or takes all."""
    from scalewatch.model.fields import as_list
    from scalewatch.model.home import Home
    from scalewatch.study.file import load_study, names_a_file
    from scalewatch.workflow.sharing import SharedStudy

    home, given = Home.find(), arguments.get("study") or arguments.get("publish")
    if isinstance(given, Path) or (isinstance(given, str) and names_a_file(given)):
        shared = SharedStudy.of(home, load_study(given).study)
        return [shared] if shared else []
    return [each for each in SharedStudy.all_in(home) if not given or each.name in as_list(given)]
