"""Amdahl's law, with a communication term where the data supports one."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from scalewatch.analysis.relative import Floats, Values, as_floats, middle
from scalewatch.model.errors import InputError

MIN_NODE_COUNTS = 3
"""The fewest for a fit: two parameters, and one point more to tell how well they fit."""

Growth = Literal["log", "linear"]
_GROWTHS: tuple[Growth, ...] = ("log", "linear")
_SIGNIFICANCE = 0.05

_NORMAL_95 = 1.645


@dataclass(frozen=True)
class Margins:
    """How far real curves miss a prediction one doubling from the data, as logarithms.

    They end in cliffs, so the slow side is wider. benchmarks/self/scaling_holdout.py calibrates
    the first two.
    """

    slower: float = 0.54
    faster: float = 0.34
    of_the_gain: float = 0.15
    """The more speed-up is predicted, the more of it can fail to come."""
    of_unevenness: float = 0.2


_CALIBRATED = Margins()


@dataclass(frozen=True)
class Prediction:
    nodes: int
    time: float
    low: float
    high: float
    """The 90% interval."""


@dataclass(frozen=True)
class ScalingModel:
    """A fit of time = serial + parallel / nodes + communication * (log2(nodes), or nodes - 1)."""

    serial: float
    parallel: float
    communication: float
    growth: Growth | None
    """How communication grows with the nodes. None for plain Amdahl."""
    nodes: tuple[int, ...]
    """The node counts that were measured, ascending."""
    times: tuple[float, ...]
    """The median time of each."""
    misfit: float
    """The relative standard deviation of the measured times about the model."""
    freedom: int = field(repr=False)

    @property
    def serial_fraction(self) -> float:
        """Returns the serial part of the time on one node."""
        return self.serial / (self.serial + self.parallel)

    def time(self, nodes: float) -> float:
        return float(self.times_on(np.array([nodes], float))[0])

    def largest_efficient(self, efficiency: float = 0.7) -> int:
        """Returns the most nodes that were measured to keep this efficiency."""
        costs = {nodes: nodes * time for nodes, time in zip(self.nodes, self.times, strict=True)}
        most = costs[self.nodes[0]] * (1 + 1e-9)
        return max((n for n in costs if costs[n] * efficiency <= most), default=self.nodes[0])

    def predict(self, nodes: int | None = None, *, margins: Margins = _CALIBRATED) -> Prediction:
        """Predicts the time, by default for twice the largest measured node count.

        Real curves leave any law, so it starts from the nearest measured times, not from the fit.
        """
        nodes = 2 * self.nodes[-1] if nodes is None else nodes
        if not 1 <= nodes < math.inf:
            raise InputError(f"cannot predict the time on {nodes} nodes; give 1 or more")
        at, known, times = math.log2(nodes), np.log2(self.nodes), np.log(self.times)
        residuals = times - np.log(self.times_on(np.array(self.nodes, float)))
        by_law = math.log(self.time(nodes)) + float(np.interp(at, known, residuals))
        by_trend = _continued(known, times, at) if at > known[-1] else by_law
        doublings = float(np.abs(known - at).min())
        expected = (by_law + by_trend) / 2
        uneven = margins.of_unevenness * _unevenness(known, times) * math.sqrt(doublings)
        gain = max(0.0, float(times[np.abs(known - at).argmin()]) - expected)
        slower = margins.slower * max(doublings**0.25, doublings / 1.7) + margins.of_the_gain * gain
        faster = margins.faster * max(min(doublings**0.25, 1), doublings / 2)
        up, down = (min(max(m + uneven, _NORMAL_95 * self.misfit), 20) for m in (slower, faster))
        return Prediction(nodes, *map(math.exp, (expected, expected - down, expected + up)))

    def times_on(self, nodes: Floats) -> Floats:
        """Returns the law's time for each node count."""
        terms = _terms(nodes, self.growth)
        weights = [self.serial, self.parallel, self.communication][: terms.shape[1]]
        return np.asarray(terms @ weights, float)


def fit_scaling(nodes: Values, times: Values) -> ScalingModel | None:
    """Fits strong-scaling times, of which a node count may have several. None for too few."""
    all_counts, all_times = as_floats(nodes), as_floats(times)
    if len(all_counts) != len(all_times):
        raise InputError(f"got {len(all_counts)} node counts, but {len(all_times)} times")
    usable = np.isfinite(all_times) & (all_times > 0) & (all_counts >= 1)
    counts = np.unique(all_counts[usable])
    if len(counts) < MIN_NODE_COUNTS:
        return None
    medians = np.array([middle(all_times[usable & (all_counts == count)]) for count in counts])
    amdahl = _fit(counts, medians, None)
    if len(counts) == MIN_NODE_COUNTS:
        return amdahl
    richer = min((_fit(counts, medians, growth) for growth in _GROWTHS), key=lambda m: m.misfit)
    return richer if _fits_better(richer, amdahl) else amdahl


def _continued(known: Floats, times: Floats, at: float) -> float:
    """Continues a curve from its last doubling alone. All figures are logarithms."""
    span = min(1.0, known[-1] - known[0])
    gain = math.exp(np.interp(known[-1] - span, known, times) - times[-1])
    parallel, ahead = (gain - 1) / (2**span - 1), at - known[-1]
    if 0 <= parallel <= 1:
        return float(times[-1] + math.log(1 - parallel + parallel / 2**ahead))
    slope = math.log(gain) / span
    if parallel < 0:
        return float(times[-1] - slope * ahead)
    # Faster than linear means that the data has begun to fit a cache, which soon stops paying.
    excess = (slope - math.log(2)) * (1 - 0.5**ahead)
    return float(times[-1] - math.log(2) * ahead - excess)


def _unevenness(known: Floats, times: Floats) -> float:
    """Measures how much a curve's exponent has changed between its last doublings."""
    span = known[-1] - known[0]
    grid = known[-1] - min(1.0, span / 2) * np.arange(min(max(int(span), 2), 4) + 1)
    exponents = np.diff(np.interp(grid, known, times)) / np.diff(grid) / math.log(2)
    return math.sqrt(np.square(np.diff(exponents)).mean())


def _terms(nodes: Floats, growth: Growth | None) -> Floats:
    communication = {None: [], "log": [np.log2(nodes)], "linear": [nodes - 1]}[growth]
    return np.column_stack([np.ones_like(nodes), 1 / nodes, *communication])


def _fit(nodes: Floats, times: Floats, growth: Growth | None) -> ScalingModel:
    from scipy.optimize import nnls  # A report with nothing to fit is spared the import.

    # Relative errors, or the slowest placement alone would decide the fit.
    terms = _terms(nodes, growth) / times[:, None]
    weights = nnls(terms, np.ones(len(nodes)))[0]
    freedom = len(nodes) - len(weights)
    misfit = math.sqrt(np.square(np.log(terms @ weights)).sum() / freedom)
    serial, parallel, communication = [*map(float, weights), 0.0][:3]
    counts = tuple(int(count) for count in nodes)
    return ScalingModel(
        serial, parallel, communication, growth, counts, tuple(times.tolist()), misfit, freedom
    )


def _fits_better(richer: ScalingModel, plain: ScalingModel) -> bool:
    """Compares two fits by an F-test. The floor keeps rounding errors from counting."""
    from scipy.special import fdtrc

    gain = plain.misfit**2 * plain.freedom - richer.misfit**2 * richer.freedom
    statistic = max(gain, 0) / max(richer.misfit, 1e-6) ** 2
    return bool(fdtrc(1, richer.freedom, statistic) < _SIGNIFICANCE)
