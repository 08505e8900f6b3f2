"""Decides between two commits from launches interleaved in one job."""

import math
from dataclasses import dataclass, replace

import numpy as np

from scalewatch.analysis.changes import WANDER
from scalewatch.analysis.ranks import RankEstimate, chance_of_flips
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

LOOKS = (3, 5, 8, 12, 24)
"""Pairs measured in all after each job, for as long as they leave a series undecided."""
FEWEST_PAIRS = 2
COMPARISON_LOOKS = (6, 12, 24)
"""Without any history, fewer pairs cannot tell a change from launches that flip between speeds."""
FALSE_ALARM_RATE = 0.01
"""The chance of a false alarm in a whole run: over its series, and over the looks at each."""

_CHANCES = 6
"""The looks and the estimates overlap, and together err as often as this many separate tests."""
_HISTORY_FREEDOM = 8
"""The history's noise counts for as much as this many launches."""
_MISS_RATE = 0.025


@dataclass(frozen=True)
class Comparison:
    outcome: Outcome
    ratio: float | None
    """New over old. None without a value on both sides, or where the old one is zero."""
    low: float | None = None
    high: float | None = None
    """The ratio's 95% interval."""

    @property
    def shows_a_difference(self) -> bool:
        """Whether the interval leaves out a ratio of 1, or is unknown."""
        return self.low is None or self.high is None or not self.low <= 1 <= self.high


@dataclass(frozen=True)
class _Estimate:
    shift: float
    error: float
    freedom: float

    def margin(self, tail: float) -> float:
        from scipy.special import stdtrit  # A run without suspects is spared the import.

        return -float(stdtrit(self.freedom, tail)) * self.error

    def bounds(self, tail: float) -> tuple[float, float]:
        return self.shift - self.margin(tail), self.shift + self.margin(tail)


def next_look(pairs: int) -> int | None:
    """Returns how many pairs there are to be after the next job, or None after the last."""
    return next((look for look in LOOKS if look > pairs), None)


def quick_looks(series_count: int, *, with_third_pair: bool) -> list[int]:
    """Returns a comparison's looks where it starts small, which settles steady series cheaply.

    Without a history, a change needs enough pairs to outweigh launches that flip at random.
    """
    enough = math.ceil(math.log(3 * max(series_count, 1) / FALSE_ALARM_RATE, 4))
    later = {max(look, enough) for look in COMPARISON_LOOKS}
    return [FEWEST_PAIRS, *([LOOKS[0]] if with_third_pair else []), *sorted(later)]


def compare(
    old: Values,
    new: Values,
    *,
    better: str = "lower",
    tolerance: float | None = None,
    series_count: int = 1,
    noise: float | None = None,
    deviations: Values = (),
    nominated_by: float | None = None,
    paired: bool = True,
) -> Comparison:
    """Judges `new` against `old`, both in the order of launch, with NaN for a failed launch.

    "inconclusive" asks for the next of LOOKS. `noise` is that of the series' history, and
    `deviations` are its points' from their level, as `nominated_by` is the new commit's first
    launch's. Without `paired`, `old` holds the history's points, which other jobs measured.
    """
    sign = worse_sign(better)
    before, after = as_floats(old), as_floats(new)
    good_before, good_after = finite(before), finite(after)
    if not len(good_before) or not len(good_after):
        return Comparison("inconclusive", None)
    scale, level = Scale(good_before, good_after), middle(good_before)
    first, second = scale(good_before), scale(good_after)
    if min(len(first), len(second)) < FEWEST_PAIRS:
        return Comparison("inconclusive", scale.ratio(middle(second) - middle(first), level))

    rate = FALSE_ALARM_RATE / max(series_count, 1)
    tail, least = rate / _CHANCES, scale.shift_of(tolerance_or_default(tolerance))
    if paired:
        estimate, ranks = _sharper_design(scale(before), scale(after), noise, tail)
    else:
        estimate, ranks = _against_history(first, second), RankEstimate.of_samples(first, second)
    shift, (low, high) = estimate.shift, estimate.bounds(_MISS_RATE)
    flips = chance_of_flips(first, second, shift, finite(deviations), nominated_by)
    changed = flips <= rate / 3 and _rules_out(estimate, tail, least)
    if paired and (changed or noise is None):  # The noise need not have the shape that t assumes.
        lowest, highest = ranks.bounds(_MISS_RATE)
        low, high = min(low, lowest), max(high, highest)
    if paired and not changed and len(after) > COMPARISON_LOOKS[0]:
        for proof in (ranks, RankEstimate.of_samples(first, second)):
            if proof.reaches(tail) and _rules_out(proof, tail, least):
                changed, shift, (low, high) = True, proof.shift, proof.bounds(_MISS_RATE)
    outcome: Outcome = "inconclusive"
    if changed:
        outcome = "regressed" if sign * shift > 0 else "improved"
    elif (abs(shift) <= least or low <= 0 <= high) and max(-low, high) <= _negligible(
        least, estimate, len(after)
    ):
        outcome = "unchanged"
    bounds = [scale.ratio(bound, level) for bound in (low, high)]
    return Comparison(outcome, scale.ratio(shift, level), *(bounds if level >= 0 else bounds[::-1]))


def _rules_out(estimate: _Estimate | RankEstimate, tail: float, least: float) -> bool:
    """Tells whether the shift exceeds the tolerance, and half of that is ruled out."""
    low, high = estimate.bounds(tail)
    return abs(estimate.shift) > least and max(low, -high) > least / 2


def _negligible(least: float, estimate: _Estimate, pairs: int) -> float:
    """Returns the size of shift that must be ruled out for a series to be unchanged."""
    sigma = estimate.error * math.sqrt(pairs / 2)
    return max(2 * least, min(2.5 * sigma, 0.25 if pairs >= LOOKS[-1] else 0.1))


def _sharper_design(
    before: Floats, after: Floats, noise: float | None, tail: float
) -> tuple[_Estimate, RankEstimate]:
    """Estimates the shift from pairs or from two samples, whichever is sharper.

    Differences within pairs cancel drift; two samples have twice the degrees of freedom.
    """
    old, new = finite(before), finite(after)
    unpaired = _two_samples(old, new, noise)
    differences = finite(after - before) if len(before) == len(after) else np.empty(0)
    if len(differences) >= LOOKS[0]:
        paired = _trimmed(differences, None if noise is None else noise * math.sqrt(2))
        if paired.margin(tail) < unpaired.margin(tail):
            return paired, RankEstimate.of_differences(differences)
    return unpaired, RankEstimate.of_samples(old, new)


def _against_history(points: Floats, launches: Floats) -> _Estimate:
    """Estimates the shift of a job's launches from the history.

    A job's launches share its luck: the part of the history's noise that they do not show.
    """
    estimate = _two_samples(points, launches, None)
    sigma = spread(points - middle(points))
    luck = max(sigma**2 - spread(launches - middle(launches)) ** 2, (WANDER * sigma) ** 2)
    jobs = 1 + sum(len(launches) > look for look in COMPARISON_LOOKS[:-1])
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
