"""Narrowing a range of commits to the one that made a series worse."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

# Pairs may disagree this often and still decide.
_DISSENT = 1 / 6


@dataclass
class Range:
    """The culprit is among `commits[good + 1 : bad + 1]`."""

    good: int
    bad: int
    unmeasurable: set[int] = field(default_factory=set)

    def next_to_try(self) -> int | None:
        """The nearest to the middle that may be measurable. None when there is none left."""
        left = [at for at in range(self.good + 1, self.bad) if at not in self.unmeasurable]
        return min(left, key=lambda at: abs(2 * at - self.good - self.bad), default=None)

    def note(self, at: int, is_bad: bool | None) -> None:
        if is_bad is None:
            self.unmeasurable.add(at)
        elif is_bad:
            self.bad = at
        else:
            self.good = at


def has_the_step(
    old: Sequence[float | None], new: Sequence[float | None], ratio: float | None, step: float
) -> tuple[bool | None, bool]:
    """Whether `new` lies nearer the bad level than `old`, the good one; and whether that is clear.

    The regression is known, so this only chooses between two levels. `step` is its absolute size,
    for figures that have no useful `ratio`. The answer is None if no pair has both values.
    """
    pairs = [(a, b) for a, b in zip(old, new, strict=False) if a is not None and b is not None]
    if not pairs:
        return None, True
    if ratio and ratio > 0 and all(a > 0 for a, _ in pairs):
        halfway = ratio**0.5 - 1
        parts = [(b / a - 1) / halfway for a, b in pairs]
    else:
        parts = [(b - a) / (step / 2) for a, b in pairs]
    votes = sum(part > 1 for part in parts)
    return statistics.median(parts) > 1, min(votes, len(parts) - votes) <= _DISSENT * len(parts)
