"""`scalewatch discard`, `note`, `rename` and `hide`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scalewatch.cli.arguments import Benchmarks, NoReport, StudyPath, option
from scalewatch.model.home import Home

if TYPE_CHECKING:
    from scalewatch.study.study import Study

UndoId = Annotated[str | None, option("ID", "Take back an earlier one.")]


def discard(
    study: StudyPath,
    reason: Annotated[str, option("TEXT", "Why. It stays with the rows.")] = "",
    run: Annotated[list[str] | None, option("ID", "This run. Can be repeated.")] = None,
    since: Annotated[str | None, option("DATE", "Measured on or after it, in UTC.")] = None,
    until: Annotated[str | None, option("DATE", "Measured on or before it.")] = None,
    node: Annotated[list[str] | None, option("NAME", "Launched on it. Can be repeated.")] = None,
    benchmarks: Benchmarks = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what it would touch, and stop.")
    ] = False,
    undo: UndoId = None,
    no_report: NoReport = False,
) -> None:
    """Take results out of baselines, plots and findings. Without options, list what is out."""
    from scalewatch.workflow.correct import discard as action

    home, definition = Home.find(), _load(study)
    choice = action.Choice(run or (), node or (), benchmarks or (), since, until)
    if str(choice) or reason or undo:
        lines = action.discard_or_undo(home, definition, choice, reason, undo=undo, dry_run=dry_run)
        _tell(definition, lines, report=not (no_report or dry_run))
    else:
        _tell(definition, action.list_discards(home, definition), report=False)


def note(
    study: StudyPath,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="What happened.")] = None,
    commit: Annotated[str | None, option("REF", "Mark this commit.")] = None,
    date: Annotated[str | None, option("DATE", "When it happened. Default: now.")] = None,
    undo: UndoId = None,
    no_report: NoReport = False,
) -> None:
    """Mark an event, such as a new MPI, on every history plot. Without a text, list the notes."""
    from scalewatch.workflow.correct import note as action

    home, definition = Home.find(), _load(study)
    if text is not None or commit or date or undo:
        lines = action.note_or_undo(
            home, definition, text=text, commit=commit, date=date, undo=undo
        )
        _tell(definition, lines, report=not no_report)
    else:
        _tell(definition, action.list_notes(home, definition), report=False)


def rename(
    study: StudyPath,
    old: Annotated[str, typer.Option("--from", metavar="NAME", help="The name that it had.")],
    undo: Annotated[bool, typer.Option("--undo", help="Part the two again.")] = False,
    no_report: NoReport = False,
) -> None:
    """Give a study the history of its old name, once its file has the new one."""
    from scalewatch.workflow.correct import naming

    definition, action = _load(study), naming.undo_rename if undo else naming.rename
    _tell(definition, action(Home.find(), definition, old), report=not no_report)


def _file_or_name(given: str) -> Path | str:
    from scalewatch.study.file import DEFAULT_NAME

    path = Path(given)
    return path if path.is_file() or (path / DEFAULT_NAME).is_file() else given


def hide(
    study: Annotated[
        Any,
        typer.Argument(metavar="STUDY", help="The study file, or its name.", parser=_file_or_name),
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Show it again.")] = False,
    no_report: NoReport = False,
) -> None:
    """Leave a study out of the report and of exports that do not name it."""
    from scalewatch.report.site import write_site
    from scalewatch.workflow.correct import naming

    home = Home.find()
    if isinstance(study, Path):
        definition = _load(study)
        _tell(definition, naming.hide(home, definition.name, hidden=not undo), report=not no_report)
        return
    typer.echo("\n".join(naming.hide(home, study, hidden=not undo)))
    if not no_report:
        write_site(home, home.report, keep_unchanged=True)


def _load(study: Path) -> "Study":
    from scalewatch.study.file import load_study

    return load_study(study).study


def _tell(study: "Study", lines: list[str], *, report: bool) -> None:
    from scalewatch.workflow.tell import publish_study

    typer.echo("\n".join(lines))
    if report:
        publish_study(Home.find(), study)
