"""Narrowing a range of commits to the one that made a series worse."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

# Pairs may disagree this often and still decide.
_DISSENT = 1 / 6


@dataclass
class Range:
    """The commits that may be the culprit: `commits[good + 1 : bad + 1]`."""

    good: int
    bad: int
    unmeasurable: set[int] = field(default_factory=set)

    def next_to_try(self) -> int | None:
        """Picks the commit nearest the middle that may be measurable, or None if none is left."""
        left = [at for at in range(self.good + 1, self.bad) if at not in self.unmeasurable]
        return min(left, key=lambda at: abs(2 * at - self.good - self.bad), default=None)

    def note(self, at: int, is_bad: bool | None) -> None:
        if is_bad is None:
            self.unmeasurable.add(at)
        elif is_bad:
            self.bad = at
        else:
            self.good = at


def has_the_change(
    old: Sequence[float | None], new: Sequence[float | None], ratio: float | None, size: float
) -> tuple[bool | None, bool]:
    """Tells whether `new` lies nearer the bad level than the good `old`, and whether clearly.

    The regression is known, so this only chooses between two levels. `size` is its absolute size,
    for figures that have no useful `ratio`. The answer is None if no pair has both values.
    """
    pairs = [(a, b) for a, b in zip(old, new, strict=False) if a is not None and b is not None]
    if not pairs:
        return None, True
    if ratio and ratio > 0 and all(a > 0 for a, _ in pairs):
        halfway = ratio**0.5 - 1
        parts = [(b / a - 1) / halfway for a, b in pairs]
    else:
        parts = [(b - a) / (size / 2) for a, b in pairs]
    votes = sum(part > 1 for part in parts)
    return statistics.median(parts) > 1, min(votes, len(parts) - votes) <= _DISSENT * len(parts)
