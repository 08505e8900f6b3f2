"""Which lines and functions differ between two commits."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


class Hunk(NamedTuple):
    """Lines that were replaced. A side without lines starts after the last line before it."""

    old: range
    new: range


class Function(NamedTuple):
    name: str
    lines: range


@dataclass(frozen=True)
class Source:
    """A file at one commit. Its lists start with an empty line 0."""

    text: Sequence[str]
    code: Sequence[str]
    """The same lines without comments, except those that direct a compiler."""
    functions: Sequence[Function]

    def function_at(self, line: int) -> Function | None:
        around = (each for each in self.functions if line in each.lines)
        return min(around, key=lambda each: len(each.lines), default=None)

    def named(self, name: str) -> list[Function]:
        """Lists the functions of that name. Those of the same class go before all others."""
        found = [each for each in self.functions if plain_name(each.name) == plain_name(name)]
        return [each for each in found if each.name == name] or found


@dataclass(frozen=True)
class EditedFile:
    old: Source
    new: Source
    all_hunks: Sequence[Hunk]

    @cached_property
    def renames(self) -> dict[str, str]:
        """Maps each function that is gone to the new one that has taken over most of its lines."""
        found: dict[str, str] = {}
        for gone in (each for each in self.old.functions if not self.new.named(each.name)):
            kept = [at for at in gone.lines if not any(at in hunk.old for hunk in self.all_hunks)]
            places = [new_line(self.all_hunks, at) for at in kept if self.old.code[at]]
            heirs = [self.new.function_at(at) for at in places or [self._moved(gone)]]
            heir = max(heirs, key=heirs.count)
            if heir and not self.old.named(heir.name) and heir.name not in found.values():
                found[gone.name] = heir.name
        return found

    @cached_property
    def hunks(self) -> list[Hunk]:
        """Those that change more than comments, spacing and the names of functions."""
        names = {_last_part(old): _last_part(new) for old, new in self.renames.items()}

        def words(source: Source, lines: range, renamed: dict[str, str]) -> list[str]:
            code = "\n".join(filter(None, (source.code[at] for at in lines)))
            return [renamed.get(each, each) for each in re.findall(r"\A +|\w+|\S", code)]

        return [
            each
            for each in self.all_hunks
            if words(self.old, each.old, names) != words(self.new, each.new, {})
        ]

    def renamed(self, function: str) -> str:
        """Gives a function, as a profile of the old commit names it, its name in the new one."""
        for old, new in self.renames.items():
            if plain_name(old) == plain_name(function):
                return function.removesuffix(_last_part(function)) + _last_part(new)
        return function

    def _moved(self, function: Function) -> int:
        return new_line(self.all_hunks, function.lines.start)


@dataclass(frozen=True)
class Edits:
    """Answers for files as a profile names them, which for a moved file is its new name."""

    hunks: Callable[[str], Sequence[Hunk]] = lambda _: ()
    source: Callable[[str], EditedFile | None] = lambda _: None
    moved: Callable[[str], str] = lambda file: file
    """Gives the new name for a file of the old commit."""
    defining: Callable[[str], str] = lambda _: ""
    """Names the edited file that has a function, for programs without debugging symbols."""

    def changing(self, file: str) -> Sequence[Hunk]:
        """Returns the hunks that can change what the file does."""
        source = self.source(file)
        return source.hunks if source else self.hunks(file)


no_edits = Edits()


def plain_name(function: str) -> str:
    """Drops the class or module, and the case, which Fortran's compilers do not keep."""
    return _last_part(function).lower()


def _last_part(function: str) -> str:
    return re.split(r"\.|::", function)[-1]


def new_line(hunks: Sequence[Hunk], old_line: int) -> int:
    """Finds where a line is now or, if it was replaced, what stands in its place."""
    shift = 0
    for old, new in hunks:
        if old_line in old:
            return new.start + min(old_line - old.start, max(len(new) - 1, 0))
        if old_line >= old.stop:
            shift = new.stop - old.stop
    return old_line + shift
