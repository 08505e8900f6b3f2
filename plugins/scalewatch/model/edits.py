"""Which lines differ between two commits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Hunk(NamedTuple):
    """Lines that were replaced. A side without lines starts after the last line before it."""

    old: range
    new: range


Edits = Callable[[str], Sequence[Hunk]]
"""Gives the hunks of a file as a profile names it, in order."""


def no_edits(_: str) -> Sequence[Hunk]:
    return ()


def new_line(hunks: Sequence[Hunk], old_line: int) -> int:
    """Finds where a line is now or, if it was replaced, what stands in its place."""
    shift = 0
    for old, new in hunks:
        if old_line in old:
            return new.start + min(old_line - old.start, max(len(new) - 1, 0))
        if old_line >= old.stop:
            shift = new.stop - old.stop
    return old_line + shift
