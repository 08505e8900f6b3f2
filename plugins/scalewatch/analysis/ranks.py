"""Evidence from the order of launches alone, which holds whatever shape their noise has."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from scalewatch.analysis.relative import Floats, middle


@dataclass(frozen=True)
class RankEstimate:
    """Hodges and Lehmann's shift: the median of many, whose order also gives its interval."""

    shifts: Floats
    chances: Floats
    """For each count, the chance that no more of the shifts lie below the true one."""

    @classmethod
    def of_samples(cls, old: Floats, new: Floats) -> "RankEstimate":
        return cls(np.sort((new[:, None] - old).ravel()), _mann_whitney(len(old), len(new)))

    @classmethod
    def of_differences(cls, differences: Floats) -> "RankEstimate":
        means = (differences[:, None] + differences)[np.triu_indices(len(differences))] / 2
        return cls(np.sort(means), _wilcoxon(len(differences)))

    @property
    def shift(self) -> float:
        return middle(self.shifts)

    def reaches(self, tail: float) -> bool:
        """Tells whether there are launches enough for an interval that errs so rarely."""
        return bool(self.chances[0] <= tail)

    def bounds(self, tail: float) -> tuple[float, float]:
        """Returns the interval that errs this often on each side, or else the widest there is."""
        outside = max(int(np.searchsorted(self.chances, tail, side="right")) - 1, 0)
        return float(self.shifts[outside]), float(self.shifts[-1 - outside])


def chance_of_flips(
    old: Floats, new: Floats, shift: float, deviations: Floats, first: float | None
) -> float:
    """Weighs launches that flip between two speeds at random against a shift, as likelihoods.

    `deviations` are those of earlier launches from their level, and show how often they flip.
    `first` is that of the launch which raised the suspicion.
    """
    halfway = (middle(old) + middle(new)) / 2
    old_beyond, new_beyond = (int(((side - halfway) * shift > 0).sum()) for side in (old, new))
    flipped = int((np.abs(deviations) > abs(shift) / 2).sum())
    agreeing = int(first is not None and (first - shift / 2) * shift > 0)
    # A launch on the wrong side could have been any of them.
    ways = len(old) + len(new) if old_beyond or new_beyond < len(new) else 1
    return ways * min(
        _likelihood_ratio(old_beyond, len(old), new_beyond, len(new)),
        _likelihood_ratio(
            old_beyond + flipped,
            len(old) + len(deviations),
            new_beyond + agreeing,
            len(new) + (first is not None),
        ),
    )


def _likelihood_ratio(hits: int, count: int, other_hits: int, other_count: int) -> float:
    """Weighs one rate for both samples against a higher rate in the other."""
    if other_hits * count <= hits * other_count:
        return 1.0
    together = _log_likelihood(hits + other_hits, count + other_count)
    return math.exp(
        together - _log_likelihood(hits, count) - _log_likelihood(other_hits, other_count)
    )


def _log_likelihood(hits: int, count: int) -> float:
    return sum(part * math.log(part / count) for part in (hits, count - hits) if part)


@cache
def _mann_whitney(first: int, second: int) -> Floats:
    """Returns the distribution of U, from the coefficients of a Gaussian binomial."""
    ways = [1] + [0] * (first * second)
    for step in range(1, first + 1):
        for at in reversed(range(second + step, len(ways))):
            ways[at] -= ways[at - second - step]
        for at in range(step, len(ways)):
            ways[at] += ways[at - step]
    return np.cumsum(np.array(ways, float) / math.comb(first + second, first))


@cache
def _wilcoxon(count: int) -> Floats:
    """Returns the distribution of the signed-rank sum."""
    chances = np.ones(1)
    for rank in range(1, count + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return np.cumsum(chances)
