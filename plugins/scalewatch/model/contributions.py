"""The parts into which an explanation splits a difference, and the edit behind them."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Literal

from scalewatch.model.wording import cut

Kind = Literal["compute", "communication", "imbalance", "idle", "threads", "memory", "unexplained"]
Calls = tuple[float, float]
"""Per timed call and rank, before and after."""
_LONGEST_LABEL = 80


@dataclass(frozen=True)
class Origin:
    """The edit that is responsible."""

    function: str
    file: str
    line: int
    removed: bool
    """Whether the line is the old commit's."""
    text: str
    """That line, and the next few of the same edit."""


@dataclass(frozen=True)
class Contribution:
    """One of an explanation's causes."""

    kind: Kind
    function: str | None = None
    file: str | None = None
    line: int | None = None
    """The innermost place in the code under test. For an imbalance, where the late ranks were."""
    inside: str | None = None
    """The library call or MPI routine beneath it."""
    ranks: tuple[int, ...] = ()
    """The late ranks of an imbalance, or the only ones whose memory has changed."""
    seconds: float | None = 0.0
    """Per call, new minus old. Null for memory."""
    share: float | None = None
    """Its part of the whole difference. Null where that is zero."""
    changed_lines: tuple[str, ...] = ()
    """Each edited FILE:LINE that ran in this function or led to it."""
    bytes: float | None = None
    """Alive at the peak, new minus old."""
    calls: Calls | None = None
    calls_of: str | None = None
    """What `calls` counts: the function, or else what it is `inside`."""
    awaited: str | None = None
    """The thread or process that spent the time while the main thread waited, in words."""
    busy_threads: tuple[float, float] | None = None
    """For the kind `threads`, how many work there on average, before and after."""

    @property
    def amount(self) -> float:
        return self.seconds or self.bytes or 0.0

    @property
    def unit(self) -> str:
        return "s" if self.bytes is None else "B"

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or ""


@dataclass(frozen=True)
class Kernel:
    """A kernel or a copy on the GPU."""

    name: str
    runs: Calls
    seconds: tuple[float, float]
    """Per timed call and rank, before and after."""

    @property
    def change(self) -> float:
        return self.seconds[1] - self.seconds[0]

    @property
    def label(self) -> str:
        """Its name without namespaces. What it does is often in its template's first arguments."""
        name = re.sub(r"^void |(\w+|\(anonymous namespace\))::", "", self.name)
        return cut(name, _LONGEST_LABEL)


def contributions_json(contributions: Iterable[Contribution]) -> str:
    return json.dumps([asdict(each) for each in contributions])


def parse_contributions(text: str) -> list[Contribution]:
    return [
        Contribution(**each | {k: tuple(v) for k, v in each.items() if isinstance(v, list)})
        for each in json.loads(text)
    ]


def rank_ranges(ranks: Iterable[int], limit: int = 4) -> str:
    """Lists ranks briefly: `0, 4-7 and 12 more`."""
    runs = [
        [rank for _, rank in run]
        for _, run in groupby(enumerate(ranks), key=lambda pair: pair[1] - pair[0])
    ]
    shown = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:limit])
    return shown + (f" and {sum(map(len, runs[limit:])):,} more" if runs[limit:] else "")
