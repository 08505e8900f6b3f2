"""A benchmark's scaling models, at each of its slots."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scalewatch.analysis.models import MIN_NODE_COUNTS, Prediction, ScalingModel, fit_scaling
from scalewatch.analysis.relative import Floats
from scalewatch.model.series import Series
from scalewatch.results.line import Line

_CHEAP_FITS = 32
"""A benchmark that needs no more than this many gets a fit of its own at every slot."""
_MOST_FITS = 60
"""Of one family, from the newest slot back."""


@dataclass(frozen=True)
class Fit:
    """A model of lines that differ in nothing but their node count."""

    lines: list[Line]
    slot: int
    """Whose figures it was fitted to."""
    slots: NDArray[np.int64]
    """All that it stands for: those whose figures agree with that slot's, within their noise."""
    model: ScalingModel
    """Always one of times. A rate's inverse is one."""

    def values(self, nodes: Floats) -> Floats:
        return self.model.times_on(nodes) ** _power(self.lines)

    def prediction(self) -> Prediction:
        """Predicts the lines' own figure, be that a time or a rate."""
        found, power = self.model.predict(), _power(self.lines)
        low, high = sorted([found.low**power, found.high**power])
        return replace(found, time=found.time**power, low=low, high=high)


def fits_of(lines: list[Line]) -> list[Fit]:
    """Fits a benchmark's primary metric wherever its size stays the same."""
    by_rest: dict[Series, list[Line]] = defaultdict(list)
    if len({line.series.nodes for line in lines}) >= MIN_NODE_COUNTS:
        for line in lines:
            if line.is_primary and line.series.scaling != "weak" and line.has_values:
                by_rest[replace(line.series, nodes=1, ranks=line.placement.ranks_per_node)].append(
                    line
                )
    families = [family for family in by_rest.values() if len(family) >= MIN_NODE_COUNTS]
    is_cheap = sum(max(len(line.slots) for line in family) for family in families) <= _CHEAP_FITS
    return [fit for family in families for fit in _fits(family, share=not is_cheap)]


def _fits(family: list[Line], *, share: bool) -> list[Fit]:
    slots = np.unique(np.concatenate([line.slots for line in family]))
    times = np.full((len(slots), len(family)), np.nan)
    for column, line in enumerate(family):
        positive = line.values > 0
        rows = np.searchsorted(slots, line.slots[positive])
        times[rows, column] = line.values[positive] ** _power(family)
    logs, lacking = np.log(times), np.isnan(times)
    margins = np.array([line.margin or 0.0 for line in family])

    fits: list[Fit] = []
    waiting = np.flatnonzero((~lacking).sum(axis=1) >= MIN_NODE_COUNTS)
    while len(waiting) and len(fits) < _MOST_FITS:
        newest = waiting[-1]
        agrees = np.abs(logs[waiting] - logs[newest]) <= margins
        agrees |= lacking[waiting] & lacking[newest]
        is_covered = agrees.all(axis=1) if share else waiting == newest
        covered, waiting = waiting[is_covered], waiting[~is_covered]
        if model := fit_scaling([line.series.nodes for line in family], times[newest]):
            fits.append(Fit(family, int(slots[newest]), slots[covered], model))
    return fits


def _power(family: list[Line]) -> int:
    return -1 if family[0].better == "higher" else 1
