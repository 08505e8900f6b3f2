"""How strongly a few launches speak for a shift, given the noise that their series has shown."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scalewatch.analysis.changes import WANDER
from scalewatch.analysis.relative import Floats, middle

_HALF_LIFE = 20
"""Points after which one counts half."""
_KERNEL_SIGMAS = 0.35
_OUTLIER_RATE = 0.02
_FAR_DEVIATIONS = 7.5
"""Median deviations, which make five standard deviations."""
_FREQUENT = 0.2
_TYPICAL_CHANGE = 0.1
"""Half of all changes are taken to be smaller."""


@dataclass(frozen=True)
class Odds:
    """Logarithms of the odds of a shift beyond the tolerance, against none."""

    worse: float
    better: float

    def exceeds(self, limits: "Odds") -> bool:
        return self.worse > limits.worse or self.better > limits.better


def without_changes(scaled: Floats, edges: list[int]) -> Floats:
    """Moves every level of the history to the last one, so that all of it shows the noise."""
    levels = np.array([middle(scaled[start:stop]) for start, stop in pairwise(edges)])
    offsets: Floats = np.repeat(levels[-1] - levels, np.diff(edges))
    return scaled + offsets


def without_outliers(history: Floats, tolerance: float) -> Floats:
    """Drops far points, which would excuse a real shift of their size, unless a frequent mode."""
    distances = np.abs(history - middle(history))
    far = distances > max(_FAR_DEVIATIONS * middle(distances), tolerance)
    # Those at the very end may be a change that is too young to count as one.
    settled = len(history) - int(far[::-1].argmin())
    frequent = far[:settled].mean() > _FREQUENT
    return history[:settled] if frequent else history[~far]


def weigh(history: Floats, launches: Floats, tolerance: float) -> Odds:
    """Computes Bayes factors, with the history's kernel density as the noise. Higher is worse."""
    sigma = max(core_spread(history), tolerance / 10, 1e-9)
    width = _KERNEL_SIGMAS * sigma
    drift = math.hypot(WANDER * sigma, tolerance / 5)
    gaps = launches[:, None] - history

    # Only shifts that leave the level alone, or carry it near a launch, add to the integrals.
    spacing = width / 2
    near_launches = np.unique(np.round(gaps / spacing))[:, None] + np.arange(-4, 5)
    near_zero = np.arange(-math.ceil(4 * drift / spacing), math.ceil(4 * drift / spacing) + 1)
    shifts = np.union1d(near_launches, near_zero) * spacing

    recency = 0.5 ** (np.arange(len(history))[::-1] / _HALF_LIFE)
    recency /= recency.sum()
    log_likelihood = np.zeros(len(shifts))
    for gap in gaps:
        usual = _student((gap - shifts[:, None]) / width) @ recency / width
        outlier = _OUTLIER_RATE * _any_size(gap @ recency - shifts)
        log_likelihood += np.log(usual + outlier)
    likelihood = np.exp(log_likelihood - log_likelihood.max())

    drifted = likelihood * np.exp(-((shifts / drift) ** 2) / 2) / (drift * math.sqrt(2 * math.pi))
    changed = likelihood * _any_size(shifts)
    none = _log_sum(drifted + changed * (np.abs(shifts) <= tolerance))
    return Odds(
        worse=_log_sum(changed[shifts > tolerance]) - none,
        better=_log_sum(changed[shifts < -tolerance]) - none,
    )


def _student(distances: Floats) -> Floats:
    """Returns the density of Student's t with three degrees of freedom."""
    return 0.3676 / (1 + distances**2 / 3) ** 2


def _any_size(shifts: Floats) -> Floats:
    """Returns the density of a change's or an outlier's size, given its direction."""
    return _TYPICAL_CHANGE / (_TYPICAL_CHANGE + np.abs(shifts)) ** 2


def _log_sum(weights: Floats) -> float:
    return math.log(weights.sum() + 1e-300)


def core_spread(values: Floats) -> float:
    """Returns Rousseeuw and Croux's Qn: the width of one mode, where there are several."""
    distances = np.abs(values[:, None] - values).ravel()
    quartile = len(values) + (len(distances) - len(values)) // 4
    return 2.22 * float(np.partition(distances, quartile)[quartile])
