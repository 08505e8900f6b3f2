"""Marks an event, such as a new MPI, on a study's history plots."""

from datetime import UTC, datetime

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.moments import parse_moment
from scalewatch.model.names import digest
from scalewatch.model.records import Note
from scalewatch.model.wording import short
from scalewatch.results.notes import current_notes
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from scalewatch.workflow.correct import amending
from scalewatch.workflow.runs.run import mirror_of

MAX_LENGTH = 200


def note_or_undo(
    home: Home,
    study: Study,
    *,
    text: str | None,
    commit: str | None,
    date: str | None,
    undo: str | None,
) -> list[str]:
    """Does what a command or a form asks for, and returns lines that say so."""
    if not undo:
        return _note(home, study, text or "", commit, date)
    if text or commit or date:
        raise InputError("undoing removes a note, and goes with no text, commit or date")
    store = Store(home)
    undone = amending.undo(store, current_notes(store, study.name), undo, "note")
    return [f"Removed {_described(undone)}"]


def _note(home: Home, study: Study, text: str, commit: str | None, date: str | None) -> list[str]:
    text, now = " ".join(text.split()), datetime.now(UTC)
    if not 0 < len(text) <= MAX_LENGTH:
        raise InputError(f"a note has 1 to {MAX_LENGTH} characters, and this has {len(text):,}")
    if commit and date:
        raise InputError("a note stands at a commit or at a date; give one of the two")
    if commit:
        mirror = mirror_of(home, study)
        mirror.update()
        commit = mirror.resolve(commit)
        if not mirror.on_branch(commit):
            raise InputError(
                f"{short(commit)} is not on branch {mirror.branch}, so no plot shows it"
            )
    made = Note(
        study=study.name,
        id=digest(now, text, length=8),
        text=text,
        commit=commit,
        happened_at=parse_moment(date) if date else now,
        recorded_at=now,
    )
    amending.amend(Store(home), made)
    return [f"Noted {_described(made)}"]


def list_notes(home: Home, study: Study) -> list[str]:
    notes = current_notes(Store(home), study.name)
    return [*map(_described, notes)] or [f"Study {study.name} has no notes."]


def _described(each: Note) -> str:
    place = short(each.commit) if each.commit else f"{each.happened_at:%Y-%m-%d %H:%M} UTC"
    return f"{each.id} at {place}: {each.text}"
