"""Finds the lines that differ between two commits."""

import functools
import re

from scalewatch.history.clone import Clone
from scalewatch.model.edits import Edits, Hunk

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_PLAIN = ("--unified=0", "--inter-hunk-context=0", "--no-ext-diff", "--no-textconv", "--no-color")


def edits_between(clone: Clone, old: str, new: str) -> Edits:
    """Returns the edits of each file, which may be named as installed: without its `src/`."""
    paths = clone.git("ls-tree", "-r", "--name-only", "-z", new).split("\0")

    @functools.cache
    def hunks_of(file: str) -> list[Hunk]:
        found = [path for path in paths if file and f"/{path}".endswith(f"/{file}")]
        if not found:
            return []
        diff = clone.git("diff", *_PLAIN, old, new, "--", f":(literal){min(found, key=len)}")
        return [Hunk(_lines(*each[:2]), _lines(*each[2:])) for each in _HUNK.findall(diff)]

    return hunks_of


def _lines(start: str, count: str) -> range:
    first = int(start) + (count == "0")
    return range(first, first + int(count or 1))
