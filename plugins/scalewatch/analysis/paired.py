"""Decides between two commits from launches interleaved in one job."""

import math
from dataclasses import dataclass, replace

import numpy as np

from scalewatch.analysis.changes import WANDER
from scalewatch.analysis.relative import (
    Floats,
    Scale,
    Values,
    as_floats,
    finite,
    middle,
    spread,
    worse_sign,
)
from scalewatch.analysis.verdicts import tolerance_or_default
from scalewatch.model.records import Outcome

LOOKS = (6, 12, 24)
"""Pairs measured in all after the first job, the second and the last."""
FALSE_ALARM_RATE = 0.01
"""The chance of a false alarm in a whole run: over its series, and over the looks at each."""

_MIN_PAIRS = 3
_HISTORY_FREEDOM = 8
"""The history's noise counts for as much as this many launches."""
_MISS_RATE = 0.025
_MOST_STRAYS = 0.1
"""The share of launches that may lie nearer the other commit's level: one in the first look."""


@dataclass(frozen=True)
class Comparison:
    outcome: Outcome
    ratio: float | None
    """New over old. None without a value on both sides, or where the old one is zero."""
    low: float | None = None
    high: float | None = None
    """The ratio's 95% interval."""


@dataclass(frozen=True)
class _Estimate:
    shift: float
    error: float
    freedom: float

    def margin(self, tail: float) -> float:
        from scipy.special import stdtrit  # A run without suspects is spared the import.

        return -float(stdtrit(self.freedom, tail)) * self.error


def compare(
    old: Values,
    new: Values,
    *,
    better: str = "lower",
    tolerance: float | None = None,
    series_count: int = 1,
    noise: float | None = None,
    paired: bool = True,
) -> Comparison:
    """Judges `new` against `old`, both in the order of launch, with NaN for a failed launch.

    "inconclusive" asks for the next of LOOKS. `noise` is that of the series' history.
    Without `paired`, `old` holds the history's points, which other jobs measured.
    """
    sign = worse_sign(better)
    before, after = as_floats(old), as_floats(new)
    good_before, good_after = finite(before), finite(after)
    if not len(good_before) or not len(good_after):
        return Comparison("inconclusive", None)
    scale, level = Scale(good_before, good_after), middle(good_before)
    if min(len(good_before), len(good_after)) < _MIN_PAIRS:
        shift = middle(scale(good_after)) - middle(scale(good_before))
        return Comparison("inconclusive", scale.ratio(shift, level))

    # Each look chooses between two estimates, which is two chances of a false alarm.
    tail = FALSE_ALARM_RATE / (max(series_count, 1) * len(LOOKS) * 2)
    if paired:
        estimate = _sharper_estimate(scale(before), scale(after), noise, tail)
    else:
        estimate = _against_history(scale(good_before), scale(good_after))
    least = scale.shift_of(tolerance_or_default(tolerance))
    size, margin = abs(estimate.shift), estimate.margin(_MISS_RATE)
    outcome: Outcome = "inconclusive"
    if size > least and size - estimate.margin(tail) > least / 2:
        outcome = "regressed" if sign * estimate.shift > 0 else "improved"
    elif size <= max(least, margin) and size + margin <= _negligible(least, estimate, len(after)):
        outcome = "unchanged"
    bounds = [scale.ratio(estimate.shift + side * margin, level) for side in (-1, 1)]
    low, high = bounds if level >= 0 else bounds[::-1]
    return Comparison(outcome, scale.ratio(estimate.shift, level), low, high)


def _negligible(least: float, estimate: _Estimate, pairs: int) -> float:
    """Returns the size of shift that must be ruled out for a series to be unchanged."""
    sigma = estimate.error * math.sqrt(pairs / 2)
    return max(2 * least, min(2.5 * sigma, 0.25 if pairs >= LOOKS[-1] else 0.1))


def _sharper_estimate(before: Floats, after: Floats, noise: float | None, tail: float) -> _Estimate:
    """Estimates the shift from pairs or from two samples, whichever is sharper.

    Differences within pairs cancel drift; two samples have twice the degrees of freedom.
    """
    old, new = finite(before), finite(after)
    unpaired = _two_samples(old, new, noise)
    differences = finite(after - before) if len(before) == len(after) else np.empty(0)
    if len(differences) < _MIN_PAIRS:
        return unpaired
    paired = _trimmed(differences, None if noise is None else noise * math.sqrt(2))
    # Launches that flip between two speeds can look like a clean change once both are trimmed.
    halfway = (middle(old) + middle(new)) / 2
    strays = np.concatenate([old - halfway, halfway - new]) * unpaired.shift > 0
    if strays.mean() > _MOST_STRAYS and abs(unpaired.shift) > unpaired.margin(tail):
        return paired
    return min(paired, unpaired, key=lambda estimate: estimate.margin(tail))


def _against_history(points: Floats, launches: Floats) -> _Estimate:
    """Estimates the shift of a job's launches from the history.

    A job's launches share its luck: the part of the history's noise that they do not show.
    """
    estimate = _two_samples(points, launches, None)
    sigma = spread(points - middle(points))
    luck = max(sigma**2 - spread(launches - middle(launches)) ** 2, (WANDER * sigma) ** 2)
    jobs = 1 + sum(len(launches) > look for look in LOOKS[:-1])
    return replace(estimate, error=math.sqrt(estimate.error**2 + luck / jobs))


def _two_samples(old: Floats, new: Floats, noise: float | None) -> _Estimate:
    first, second = _trimmed(old, noise), _trimmed(new, noise)
    return _Estimate(
        second.shift - first.shift,
        math.hypot(first.error, second.error),
        first.freedom + second.freedom,
    )


def _trimmed(values: Floats, sigma: float | None) -> _Estimate:
    """Returns the mean without the outer fifths, and its standard error after Yuen (1974)."""
    ordered = np.sort(values)
    cut = len(ordered) // 5
    kept = ordered[cut : len(ordered) - cut]
    winsorized = np.clip(ordered, kept[0], kept[-1])
    freedom = len(kept) - 1
    variance = float(winsorized.var()) * len(ordered) / (len(kept) * freedom)
    if sigma is None:
        return _Estimate(float(kept.mean()), math.sqrt(variance), freedom)
    # The history may widen the error but never narrow it: the machine may be noisier today.
    pooled = (freedom * variance + _HISTORY_FREEDOM * sigma**2 / len(ordered)) / (
        freedom + _HISTORY_FREEDOM
    )
    return _Estimate(
        float(kept.mean()), math.sqrt(max(variance, pooled)), freedom + _HISTORY_FREEDOM
    )
