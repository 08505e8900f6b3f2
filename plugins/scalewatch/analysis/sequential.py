"""What to launch next for one series, from its first launch to its verdict."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scalewatch.analysis.evidence import core_spread
from scalewatch.analysis.paired import COMPARISON_LOOKS, LOOKS, Comparison, compare
from scalewatch.analysis.relative import Floats, Scale, Values, finite, middle, size_of, worse_sign
from scalewatch.analysis.verdicts import (
    MIN_HISTORY,
    Verdict,
    current_level,
    deviations,
    judge,
    noise,
    tolerance_or_default,
)

SCREENING_LAUNCHES = 2
"""With the first they make three, whose median is a speed that really occurred."""

_MODE_SIGMAS = 4
_WIDEST = 0.03
"""A mode's greatest width for each point of history: a few points cannot tell two modes apart."""
_LOPSIDED = 0.2
"""An interval that reaches this little to one side of no change is a sign of one."""
_EARLY_TOLERANCES = 1.5
_FAILURE_FALSE_ALARMS = 0.002
_PRIOR_LAUNCHES = 8
"""Before any is seen, one launch in this many is taken to fail by chance."""
_MOST_FAILURES = 12


@dataclass(frozen=True)
class Inquiry:
    """Holds what is known of a series before a commit is launched, and judges the launches."""

    history: tuple[float, ...] = ()
    better: str = "lower"
    tolerance: float | None = None
    series_count: int = 1
    first: float | None = None
    """The new commit's first launch."""
    is_comparison: bool = False
    """Somebody has asked how two commits differ, so it is not given up early."""
    backdrop: tuple[float, ...] = ()
    """Points of other commits, which only show how the series' launches scatter."""

    @property
    def has_history(self) -> bool:
        return len(self.history) >= MIN_HISTORY

    def first_look(self, value: float) -> Verdict:
        """Judges a commit's first launch. It is a suspect if the history does not explain it."""
        judged = judge(self.history, [value], better=self.better, tolerance=self.tolerance)
        return replace(judged, suspect=judged.suspect or self._are_all_slow([value]))

    def _are_all_slow(self, launches: Values) -> bool:
        """Tells whether none is at the history's best speed: a slow mode may hide a step."""
        new = finite(launches)
        if not (self.has_history and len(new)):
            return False
        scale, sign = Scale(self._level, new), worse_sign(self.better)
        past = np.sort(sign * scale(self._level))
        least = scale.shift_of(tolerance_or_default(self.tolerance))
        width = min(_MODE_SIGMAS * core_spread(self._deviations), _WIDEST * len(self.history))
        return bool((sign * scale(new)).min() - past[len(past) // 4] > max(2 * least, width))

    def has_seen_the_like(self, value: float) -> bool:
        """Tells whether earlier points strayed half as far, so that this is probably a fluke."""
        return bool((np.abs(self._deviations) > abs(self._deviation_of(value)) / 2).any())

    def is_cleared_by(self, launches: Values) -> bool:
        """Tells whether further launches are back at the history's level."""
        if not self.has_history or self._are_all_slow(launches):
            return False
        judged = judge(self.history, launches, better=self.better, tolerance=self.tolerance)
        return judged.outcome == "unchanged"

    def compare(self, old: Values, new: Values) -> Comparison:
        """Judges paired launches."""
        found = self._compare(old, new, paired=True)
        if self.is_comparison and len(finite(new)) < COMPARISON_LOOKS[0]:
            found = self._if_narrow(found)
        is_open = found.outcome == "inconclusive" and len(finite(new)) == LOOKS[0]
        if is_open and len(self.backdrop) >= MIN_HISTORY:
            informed = replace(self, history=self.backdrop, backdrop=(), first=None)
            if (sharper := informed.compare(old, new)).outcome in ("regressed", "improved"):
                return sharper
        return found

    def _if_narrow(self, found: Comparison) -> Comparison:
        """Withholds an early "unchanged" unless its interval is narrow: few launches err often."""
        limit = _EARLY_TOLERANCES * max(tolerance_or_default(self.tolerance), 1e-9)
        is_wide = any(abs(bound - 1) > limit for bound in (found.low, found.high) if bound)
        return (
            replace(found, outcome="inconclusive")
            if found.outcome == "unchanged" and is_wide
            else found
        )

    def compare_with_history(self, launches: Values) -> Comparison:
        return self._compare(self._level, launches, paired=False)

    def is_worth_more(self, found: Comparison, pairs: int) -> bool:
        """Tells whether further pairs are worth their cost."""
        if found.outcome != "inconclusive":
            return False
        if self.is_comparison and pairs < COMPARISON_LOOKS[0]:
            return True
        # A series that merely lacks history was never under suspicion: only a sign of change is.
        if self.has_history or found.ratio is None or found.low is None or found.high is None:
            return True
        if abs(found.ratio - 1) <= tolerance_or_default(self.tolerance):
            return False
        near, far = sorted([size_of(found.low), size_of(found.high)])
        leans = pairs > LOOKS[0] and near < _LOPSIDED * far
        return pairs < LOOKS[0] or leans or found.shows_a_difference

    def _deviation_of(self, value: float) -> float:
        new = np.array([value])
        scale = Scale(self._level, new)
        return float(scale(new)[0]) - middle(scale(self._level))

    def _compare(self, old: Values, new: Values, *, paired: bool) -> Comparison:
        first = self.first if paired and self.history else None
        found = compare(
            old,
            new,
            better=self.better,
            tolerance=self.tolerance,
            series_count=self.series_count,
            noise=self._noise,
            deviations=self._deviations if paired else (),
            nominated_by=None if first is None else self._deviation_of(first),
            paired=paired,
        )
        # Where the launches show no difference, the history may clear what they alone cannot.
        is_open = found.outcome == "inconclusive" and not found.shows_a_difference
        return replace(found, outcome="unchanged") if is_open and self.is_cleared_by(new) else found

    @cached_property
    def _level(self) -> Floats:
        return current_level(self.history)

    @cached_property
    def _deviations(self) -> Floats:
        return deviations(self.history)

    @cached_property
    def _noise(self) -> float | None:
        return noise(self.history)


def failures_needed(failed: int, launches: int, case_count: int = 1) -> int:
    """Returns how many failures in a row are no chance, after `failed` of `launches` were."""
    rate = (failed + 1) / (launches + _PRIOR_LAUNCHES)
    level = _FAILURE_FALSE_ALARMS / (case_count if failed else 1)
    return next(
        (count for count in range(3, _MOST_FAILURES) if rate**count <= level), _MOST_FAILURES
    )
