"""Halving a range of commits."""

from dataclasses import dataclass, field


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
