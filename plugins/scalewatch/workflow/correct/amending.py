"""What all corrections share: storing one, and finding one by its id."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from scalewatch.model.errors import InputError
from scalewatch.model.records import Discard, Hiding, Note, Renaming
from scalewatch.store.store import Store

Undoable = TypeVar("Undoable", Discard, Note)


def amend(store: Store, row: Discard | Note | Renaming | Hiding) -> None:
    store.append(row.study, os.urandom(8).hex(), [row])


def undo(store: Store, in_force: Sequence[Undoable], id: str, kind: str) -> Undoable:
    for each in in_force:
        if each.id == id:
            amend(store, replace(each, undone=True, recorded_at=datetime.now(UTC)))
            return each
    known = ", ".join(each.id for each in in_force) or "none"
    raise InputError(f'no {kind} "{id}" is in force; the study has {known}')
