"""Finds the lines that differ between two commits."""

import re
from collections.abc import Iterable
from functools import cache

from scalewatch.history.clone import Clone
from scalewatch.history.sources import is_compiled, parse_source
from scalewatch.model.edits import EditedFile, Edits, Hunk, plain_name

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_PLAIN = ("--unified=0", "--inter-hunk-context=0", "--no-ext-diff", "--no-textconv", "--no-color")
_STATUS = re.compile(r"R\d*\0([^\0]*)\0([^\0]*)\0|([A-Z])\0([^\0]*)\0")
# So many edited files are searched for a function that no debugging symbols place.
_MOST_SEARCHED = 200


def edits_between(clone: Clone, old: str, new: str) -> Edits:
    diff = _Diff(clone, old, new)
    return Edits(cache(diff.hunks), cache(diff.source), cache(diff.moved), cache(diff.defining))


class _Diff:
    def __init__(self, clone: Clone, old: str, new: str) -> None:
        self._clone, self._old, self._new = clone, old, new
        self._pairs: list[tuple[str, str]] = []
        """The paths of each edited file, before and after. Empty where it is new or gone."""
        listed = clone.git("diff", "--name-status", "-z", "--find-renames", old, new)
        for before, after, status, path in _STATUS.findall(listed):
            self._pairs.append((before or path * (status != "A"), after or path * (status != "D")))
        self._paths = clone.git("ls-tree", "-r", "--name-only", "-z", new).split("\0")
        self._paths += [before for before, _ in self._pairs]
        self._text, self._parsed = cache(self._read), cache(self._parse)

    def hunks(self, file: str) -> list[Hunk]:
        return self._hunks(pair) if (pair := self._pair(file)) else []

    def source(self, file: str) -> EditedFile | None:
        return self._parsed(pair) if (pair := self._pair(file)) else None

    def moved(self, file: str) -> str:
        before, after = self._pair(file) or ("", "")
        if before == after or not (after and before.endswith(file)):
            return file
        return after.removeprefix(before.removesuffix(file))

    def defining(self, function: str) -> str:
        for pair in [pair for pair in self._pairs if is_compiled(max(pair))][:_MOST_SEARCHED]:
            if any(plain_name(function) in text.lower() for text in self._text(pair)):
                edited = self._parsed(pair)
                if edited.new.named(function) or edited.old.named(function):
                    return pair[1] or pair[0]
        return ""

    def _pair(self, file: str) -> tuple[str, str] | None:
        path = _path_of(file, self._paths)
        return next((pair for pair in self._pairs if path and path in pair), None)

    def _read(self, pair: tuple[str, str]) -> list[str]:
        sides = zip((self._old, self._new), pair, strict=True)
        return [self._clone.git("show", f"{at}:{path}") if path else "" for at, path in sides]

    def _hunks(self, pair: tuple[str, str]) -> list[Hunk]:
        paths = [f":(literal){path}" for path in pair if path]
        diff = self._clone.git("diff", *_PLAIN, "-M", self._old, self._new, "--", *paths)
        return [Hunk(_lines(*each[:2]), _lines(*each[2:])) for each in _HUNK.findall(diff)]

    def _parse(self, pair: tuple[str, str]) -> EditedFile:
        old, new = (parse_source(pair[1] or pair[0], text) for text in self._text(pair))
        return EditedFile(old, new, self._hunks(pair))


def _path_of(file: str, paths: Iterable[str]) -> str | None:
    """Finds a file that is named as installed, without its `src/`, or as copied for a build."""
    same_name = [path for path in paths if file and path.endswith(file.rpartition("/")[2])]
    installed = (path for path in same_name if f"/{path}".endswith(f"/{file}"))
    copied = (path for path in same_name if is_compiled(file) and file.endswith(f"/{path}"))
    return min(installed, key=len, default=None) or max(copied, key=len, default=None)


def _lines(start: str, count: str) -> range:
    first = int(start) + (count == "0")
    return range(first, first + int(count or 1))
