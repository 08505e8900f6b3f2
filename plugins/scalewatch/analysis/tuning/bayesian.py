"""A Gaussian process over the valid configurations, which picks by expected improvement."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri
from threadpoolctl import threadpool_limits

from scalewatch.analysis.relative import Floats
from scalewatch.analysis.tuning.space import Space, is_numeric

_NOISE = 1e-3
_FIRST_FIT = 40
_FIT_GROWTH = 1.8
_MAX_POINTS = 400
_MAX_CELLS = 100_000_000
"""Points in the model times configurations, at four bytes each."""


class BayesianSearch:
    """Picks configurations by their expected improvement under a Gaussian process.

    Two configurations differ, in each parameter, by how far apart their values rank and by
    whether these are equal at all: block sizes are smooth in part, and in part have quirks.
    """

    def __init__(self, space: Space) -> None:
        varying = np.ptp(space.codes, axis=1) > 0
        self.codes = space.codes[varying].astype(np.intp)
        self.ranks = [
            np.linspace(0, is_numeric(values), len(values))
            for values, varies in zip(space.values.values(), varying, strict=True)
            if varies
        ]
        self.prior = np.log(np.repeat([1, 0.3], len(self.ranks)) / max(1, len(self.ranks)))
        self.log_weights = self.prior
        self.next_fit = _FIRST_FIT
        self.capacity = min(_MAX_POINTS, _MAX_CELLS // len(space))

        # The kernel's Cholesky factor, and every configuration projected on it. Both grow by a
        # row for each point, so a choice costs one pass over the space for each point so far.
        self.points: list[int] = []
        self.factor = np.zeros((self.capacity, self.capacity))
        self.projections = np.zeros((self.capacity, len(space)), np.float32)
        self.variance = np.ones(len(space), np.float32)

    def choose(self, costs: Mapping[int, float | None], count: int) -> list[int]:
        merit = dict(zip(costs, _merits(np.array([*costs.values()], float)), strict=True))
        self._catch_up(merit, count)
        targets = np.array([merit[point] for point in self.points])
        mean, amplitude = self._regress(targets)
        best = float(targets.max())
        worked = np.array([costs[point] is not None for point in self.points], float)
        success = 1.0
        if not worked.all():
            success = np.clip(worked.mean() + self._regress(worked - worked.mean())[0], 0, 1)
        chosen: list[int] = []
        for _ in range(count):
            gain = success * _expected_improvement(mean - best, self.variance * amplitude)
            gain[[*costs, *chosen]] = -1
            chosen.append(int(gain.argmax()))
            # The rest of the batch takes this one to turn out as predicted.
            best = max(best, float(mean[chosen[-1]]))
            if len(self.points) < self.capacity:
                self._add(chosen[-1])
        return chosen

    def _regress(self, targets: Floats) -> tuple[Any, float]:
        """Returns the mean at every configuration, and the variance of the process."""
        known = len(targets)
        weights = solve_triangular(self.factor[:known, :known], targets, lower=True)
        return _combine(weights, self.projections[:known]), float(weights @ weights) / known

    def _catch_up(self, merit: dict[int, float], count: int) -> None:
        """Makes the model's points those that were measured, with room for `count` more."""
        full = len(self.points) + min(count, self.capacity // 2) > self.capacity
        stale = not self.points or not merit.keys() >= set(self.points)
        refit = len(merit) >= self.next_fit
        if not (full or stale or refit):
            return
        kept = list(merit)
        if len(kept) + count > self.capacity:
            # The best, to refine them, and an even sample of the rest, to keep away from it.
            ranked, quarter = sorted(kept, key=lambda point: -merit[point]), self.capacity // 4
            kept = ranked[:quarter] + ranked[quarter :: math.ceil(len(ranked) / quarter)]
        if refit:
            # On matrices this small, further threads only spin.
            with threadpool_limits(1):
                self._fit_weights(kept, np.array([merit[point] for point in kept]))
            self.next_fit = math.ceil(len(merit) * _FIT_GROWTH)
        self.points.clear()
        self.variance[:] = 1
        for point in kept:
            self._add(point)

    def _add(self, point: int) -> None:
        squares = np.zeros(len(self.variance), np.float32)
        weights = np.exp(self.log_weights).reshape(2, -1).T
        for codes, ranks, (apart, unequal) in zip(self.codes, self.ranks, weights, strict=True):
            by_value = apart * (ranks - ranks[codes[point]]) ** 2 + unequal
            by_value[codes[point]] = 0
            squares += by_value.astype(np.float32)[codes]
        row = len(self.points)
        earlier = self.projections[:row]
        self.factor[row, :row] = earlier[:, point]
        self.factor[row, row] = pivot = math.sqrt(max(self.variance[point], 0) + _NOISE)
        self.projections[row] = (_matern(squares) - _combine(earlier[:, point], earlier)) / pivot
        self.variance -= self.projections[row] ** 2
        self.points.append(point)

    def _fit_weights(self, points: list[int], targets: Floats) -> None:
        """Learns which parameters matter, by the marginal likelihood under a log-normal prior."""
        if not self.ranks:
            return
        count, codes = len(points), self.codes[:, points]
        ranks = [each[row] for each, row in zip(self.ranks, codes, strict=True)]
        distances = np.array(
            [(row[:, None] - row) ** 2 for row in ranks] + [row[:, None] != row for row in codes]
        )

        def loss_and_slope(log_weights: Floats) -> tuple[float, Floats]:
            weights, offset = np.exp(log_weights), log_weights - self.prior
            squares = np.einsum("w,wij->ij", weights, distances)
            factor = cho_factor(_matern(squares) + _NOISE * np.eye(count))
            inverse = cho_solve(factor, np.eye(count))
            solved = inverse @ targets
            amplitude = targets @ solved / count
            loss = count / 2 * math.log(amplitude) + np.log(np.diag(factor[0])).sum()
            by_square = (np.outer(solved, solved) / amplitude - inverse) * np.exp(
                -np.sqrt(3 * squares)
            )
            slope = 0.75 * weights * np.einsum("wij,ij->w", distances, by_square)
            return loss + offset @ offset / 2, slope + offset

        self.log_weights = minimize(
            loss_and_slope,
            self.log_weights,
            jac=True,
            bounds=[(-15, 4)] * len(self.prior),
            options={"maxiter": 12},
        ).x


def _merits(costs: Floats) -> Floats:
    """Scores costs by their ranks' normal scores, higher being better.

    So neither units nor outliers matter.
    """
    worked = np.sort(costs[np.isfinite(costs)])
    ranks = (np.searchsorted(worked, costs) + np.searchsorted(worked, costs, "right")) / 2
    # A failure counts as poor but not as the worst, since the best often lie right beside some.
    merits = -ndtri(np.where(np.isfinite(costs), ranks / len(worked), 0.8))
    return np.asarray((merits - merits.mean()) / merits.std())


def _matern(squares: Any) -> Any:
    distances = np.sqrt(3 * squares)
    return (1 + distances) * np.exp(-distances)


def _combine(weights: Any, rows: Any) -> Any:
    # Not BLAS: its threads would spin between such short products, on a shared login node.
    return np.einsum("i,ij->j", weights.astype(np.float32), rows)


def _expected_improvement(gain: Any, variance: Any) -> Any:
    deviation = np.sqrt(np.maximum(variance, 1e-9))
    z = gain / deviation
    return deviation * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
