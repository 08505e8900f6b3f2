"""The parts into which an explanation splits a difference in time."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Literal

Kind = Literal["compute", "communication", "imbalance", "idle", "unexplained"]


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
    """The late ranks of an imbalance."""
    seconds: float = 0.0
    """Per call, new minus old."""
    share: float | None = None
    """Its part of the whole difference. Null where that is zero."""
    changed_lines: tuple[str, ...] = ()
    """Each edited FILE:LINE that ran in this function or led to it."""

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or ""


def contributions_json(contributions: Iterable[Contribution]) -> str:
    return json.dumps([asdict(each) for each in contributions])


def parse_contributions(text: str) -> list[Contribution]:
    return [
        Contribution(**each | {name: tuple(each[name]) for name in ("ranks", "changed_lines")})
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
