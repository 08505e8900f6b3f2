"""Weighs the edits within one function against the lines beneath which the change lies."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile

from scalewatch.analysis.attribution.growth import Growth, Place
from scalewatch.analysis.attribution.sides import Side
from scalewatch.model.contributions import Origin
from scalewatch.model.edits import EditedFile, Edits, Function, Source, new_line

_OLD, _NEW = 0, 1
_QUOTED_LINES = 4
# An edit with this part of its function's change beneath it needs no further evidence.
_HOT = 0.25
_ALIKE = 0.7
_WORD = re.compile(r"\w+|\S")
_NAME = re.compile(r"[A-Za-z_]\w*")
_THREADING = re.compile(r"\s*(#\s*pragma\s+omp|[!c*]\$omp)|.*(thread|parallel)", re.IGNORECASE)
_STEERS = re.compile(
    r"\s*(@|#\s*pragma|!\S*\$)|.*\b(if|elif|else|for|while|do|return|break|continue|cycle|exit|"
    r"switch|case|try|with|yield|goto)\b",
    re.IGNORECASE,
)
_KEYWORDS = {"self", "this", "int", "long", "double", "float", "const", "auto", "call", "in", "for"}

_Edit = tuple[list[int], list[int]]
"""The lines of code that one hunk took from the function, and those that it added."""


@dataclass(frozen=True)
class Suspect:
    """An edited function. Each pair has the old commit's first."""

    place: Place
    file_name: str
    file: EditedFile
    versions: tuple[Function | None, ...]
    edits: list[_Edit]
    """Those that ran, where that is known."""
    amounts: list[dict[int, float]]
    """What lies beneath each line."""
    lines_run: list[set[int] | None]
    sign: int

    @property
    def is_new_or_gone(self) -> bool:
        return self.versions.count(None) == 1

    @property
    def has_other_decorators(self) -> bool:
        lines = (self._code(side, at) for edit in self.edits for side, at in _lines_of(edit))
        return not self.is_new_or_gone and any(line.lstrip().startswith("@") for line in lines)

    def edit_tied_to_change(self, *, of_threads: bool) -> Origin | None:
        """Finds an edit that took the time itself, or that steers or feeds the line that did."""
        nearest = sorted(self.edits, key=self._distance)
        for edit in nearest if of_threads else ():
            for side, line in reversed(_lines_of(edit)):
                if _THREADING.match(self._code(side, line)):
                    return self._origin(side, line)
        hottest = max(self.edits, key=self._grown)
        whole = self.sign * (sum(self.amounts[_NEW].values()) - sum(self.amounts[_OLD].values()))
        if self._grown(hottest) >= _HOT * whole > 0:
            return self._heaviest_line(hottest)
        tied = [edit for edit in nearest if self._feeds_hot_line(edit) or self._steers(edit)]
        return self._beginning(tied[0]) if tied else None

    def first_edit(self) -> Origin:
        """Returns the edit that is nearest to the change, for want of one that is tied to it."""
        return self._beginning(min(self.edits, key=self._distance))

    @property
    def _hot_line(self) -> int:
        """The line, as the new commit numbers it, beneath which most has changed. Or 0."""
        grown: dict[int, float] = defaultdict(float)
        for line, amount in self.amounts[_NEW].items():
            grown[line] += self.sign * amount
        for line, amount in self.amounts[_OLD].items():
            grown[new_line(self.file.all_hunks, line)] -= self.sign * amount
        return max(grown, key=lambda line: grown[line], default=0)

    def _grown(self, edit: _Edit) -> float:
        old, new = (sum(self.amounts[side].get(at, 0) for at in edit[side]) for side in (0, 1))
        return self.sign * (new - old)

    def _start(self, edit: _Edit) -> int:
        return edit[_NEW][0] if edit[_NEW] else new_line(self.file.all_hunks, edit[_OLD][0])

    def _distance(self, edit: _Edit) -> tuple[bool, int]:
        ahead = self._hot_line - self._start(edit)
        return ahead < 0, abs(ahead)

    def _steers(self, edit: _Edit) -> bool:
        is_before = not self._hot_line or self._start(edit) <= self._hot_line
        return is_before and any(_STEERS.match(self._code(*each)) for each in _lines_of(edit))

    def _feeds_hot_line(self, edit: _Edit) -> bool:
        """Follows the names that it sets through the lines between, and the loops among them."""
        hot, code = self._hot_line, self.file.new.code
        if not 0 < hot < len(code) or self._start(edit) > _statement_end(code, hot):
            return False
        touched = {name for each in _lines_of(edit) for name in _names_set(self._code(*each))}
        for line in code[self._start(edit) : hot]:
            if touched.intersection(_NAME.findall(line)):
                if _STEERS.match(line):
                    return True
                touched.update(_names_set(line))
        statement = " ".join(code[hot : _statement_end(code, hot) + 1])
        return self._start(edit) >= hot or bool(touched.intersection(_NAME.findall(statement)))

    def _heaviest_line(self, edit: _Edit) -> Origin:
        side = _NEW if self.sign > 0 else _OLD
        line = max(edit[side], key=lambda at: self.amounts[side].get(at, 0))
        if side == _NEW:
            return self._origin(side, line)

        def likeness(old: int, new: int) -> float:
            before, after = (_WORD.findall(self._code(*at)) for at in ((_OLD, old), (_NEW, new)))
            return SequenceMatcher(None, before, after).ratio()

        heirs = [
            at
            for at in edit[_NEW]
            if self._has_run(_NEW, at)
            and max(edit[_OLD], key=lambda old: likeness(old, at)) == line
        ]
        heir = max(heirs, key=lambda at: likeness(line, at), default=0)
        is_rewritten = heir and (likeness(line, heir) > _ALIKE or len(_lines_of(edit)) == 2)
        return self._origin(_NEW, heir) if is_rewritten else self._origin(_OLD, line)

    def _beginning(self, edit: _Edit) -> Origin:
        running = [at for at in edit[_NEW] if self._has_run(_NEW, at)] or edit[_NEW]
        return self._origin(_NEW, running[0]) if running else self._origin(_OLD, edit[_OLD][0])

    def _has_run(self, side: int, line: int) -> bool:
        return _has_run(_sources(self.file)[side], self.versions[side], self.lines_run[side], line)

    def _origin(self, side: int, line: int) -> Origin:
        source = _sources(self.file)[side]
        hunk = next(hunk[side] for hunk in self.file.hunks if line in hunk[side])
        lines = [each.expandtabs(4)[:200] for each in source.text[line : hunk.stop]]
        indent = lines[0].removesuffix(lines[0].lstrip())
        following = takewhile(lambda each: each and each.startswith(indent), lines[:_QUOTED_LINES])
        text = "\n".join(each.removeprefix(indent) for each in following)
        return Origin(self.place.function, self.file_name, line, side == _OLD, text)

    def _code(self, side: int, line: int) -> str:
        return _sources(self.file)[side].code[line]


def suspect_at(place: Place, growth: Growth, old: Side, new: Side, edits: Edits) -> Suspect | None:
    """Returns the function, if an edit of it has run."""
    name = place.file or edits.defining(place.function)
    if not (file := edits.source(name)):
        return None
    amounts, sources = growth.by_line(place), _sources(file)
    former = next((was for was in file.renames if _is_renamed(file, was, place)), place.function)
    versions = tuple(map(_version, sources, (former, place.function), amounts))
    lines_run = [side.lines_run(name) for side in (old, new)]

    def own(side: int, lines: range) -> list[int]:
        source, version = sources[side], versions[side]
        if not any(versions):  # A script's top level, or a function that could not be parsed.
            sampled = range(min(amounts[side], default=0), max(amounts[side], default=-1) + 1)
            return [at for at in lines if source.code[at] and at in sampled]
        return [
            at for at in lines if source.code[at] and version and source.function_at(at) == version
        ]

    found = [(own(_OLD, hunk.old), own(_NEW, hunk.new)) for hunk in file.hunks]
    running = [
        edit
        for edit in found
        if any(
            _has_run(sources[side], versions[side], lines_run[side], line)
            for side, line in _lines_of(edit)
        )
    ]
    if not running:
        return None
    return Suspect(place, name, file, versions, running, amounts, lines_run, growth.sign)


def _is_renamed(file: EditedFile, former: str, place: Place) -> bool:
    return any(each.name == file.renames[former] for each in file.new.named(place.function))


def _version(source: Source, name: str, amounts: dict[int, float]) -> Function | None:
    """Finds a function by its name, and among its overloads by the lines that ran."""

    def weight(function: Function) -> float:
        return sum(amount for line, amount in amounts.items() if line in function.lines)

    return max(source.named(name), key=weight, default=None)


def _has_run(source: Source, version: Function | None, lines: set[int] | None, line: int) -> bool:
    """Counts a function's head as having run, and a statement's lines if its first did."""
    if not (version and lines and (run := lines.intersection(version.lines))):
        return True
    while line not in run and source.code[line - 1].endswith((",", "(", "[", "{", "\\")):
        line -= 1
    return line in run or line < min(run)


def _statement_end(code: Sequence[str], line: int) -> int:
    depth = 0
    for at in range(line, len(code)):
        depth += sum(map(code[at].count, "([")) - sum(map(code[at].count, ")]"))
        if depth <= 0:
            return at
    return line


def _names_set(line: str) -> set[str]:
    """Guesses what a line changes: what stands before `=`, or else all that it mentions."""
    return set(_NAME.findall(re.split(r"(?<![=!<>])=(?!=)", line)[0])) - _KEYWORDS


def _lines_of(edit: _Edit) -> list[tuple[int, int]]:
    return [(side, line) for side in (_OLD, _NEW) for line in edit[side]]


def _sources(file: EditedFile) -> tuple[Source, Source]:
    return file.old, file.new
