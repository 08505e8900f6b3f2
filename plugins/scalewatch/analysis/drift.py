"""Slowdowns that no single launch gave away, but that the newest points show together."""

import math
from dataclasses import dataclass

import numpy as np

from scalewatch.analysis.changes import WANDER
from scalewatch.analysis.relative import Floats, Scale, centre, middle, point_noise, worse_sign
from scalewatch.analysis.verdicts import tolerance_or_default

_SPANS = (3, 5, 8, 13, 21)
"""Numbers of newest points that are held against the oldest."""
_ERRORS = 2.6
_ERRORS_WHILE_GROWING = 1.5
_JUMP_SIGMAS = 4


@dataclass(frozen=True)
class Course:
    """A series' points up to the newest, on the relative scale. Higher is worse."""

    points: Floats
    """From the last settled level on."""
    sigma: float
    least: float

    @classmethod
    def of(cls, values: Floats, start: int, better: str, tolerance: float | None) -> "Course":
        scale = Scale(values)
        scaled = worse_sign(better) * scale(values)
        least = scale.shift_of(tolerance_or_default(tolerance))
        return cls(scaled[start:], max(point_noise(scaled), least / 10, 1e-9), least)

    def has_slipped(self, checked: int | None = None) -> bool:
        """Tells whether the newest points are worse than the oldest.

        Where pairs dismissed that at index `checked`, they must also be worse than it was then.
        """
        count = len(self.points)
        for span in _SPANS:
            if span >= count:
                break
            early = self.points[: max(count - 2 * span, (count - span + 1) // 2)]
            recent = self.points[-span:]
            level, then = centre(early, self.sigma), None
            if checked is not None:
                then = middle(self.points[max(0, checked - span + 1) : checked + 1])
            size = centre(recent, self.sigma) - level
            error = self.sigma * math.sqrt(1 / len(early) + 1 / span + WANDER**2)
            # A few slow launches in a row are no level.
            is_level = (recent - level < size / 2).mean() <= 0.2 and recent[-1] - level > size / 2
            is_news = then is None or middle(recent) - then > max(self.least, self.sigma)
            if size > max(self.least, _ERRORS * error) and is_level and is_news:
                return True
        return False

    def has_grown(self, checked: int | None = None) -> bool:
        """Tells whether a slowdown that is known to creep has moved on since it was measured."""
        since = self.points[checked or 0 :]
        if len(since) < 3:
            return False
        rise = float(since[-2:].min() + since[-2:].mean()) / 2 - since[0]
        return bool(rise > max(self.least, _ERRORS_WHILE_GROWING * self.sigma))

    def ends_in_a_jump(self) -> bool:
        """Tells whether the newest point stands clear of those just before it."""
        jump = self.points[-1] - self.points[-3:-1].max(initial=-math.inf)
        return bool(jump > max(2 * self.least, _JUMP_SIGMAS * self.sigma))

    def last_sound(self) -> int:
        """Returns the index of a point from safely before the newest ones began to rise."""
        count = len(self.points)
        level = centre(self.points[: max(1, count // 3)], self.sigma)
        excess = np.clip(self.points - level, -3 * self.sigma, 3 * self.sigma) - self.sigma / 2
        onset = int(np.cumsum(excess).argmin())
        return max(0, onset - max(2, (count - onset) // 2))
