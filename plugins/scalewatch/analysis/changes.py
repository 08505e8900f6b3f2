"""Lasting changes in a series. docs/verdicts.md describes the method."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scalewatch.analysis.relative import (
    Floats,
    Scale,
    Values,
    as_floats,
    centre,
    middle,
    point_noise,
    ratio_of,
)

MIN_LENGTH = 4
"""Points that a level must last."""
MIN_CHANGE = 0.02
WANDER = 0.3
"""How far an unchanged level drifts, in standard deviations of one point."""

_PENALTY = 3
"""The cost of each change, times the logarithm of the series' length."""
_SIGNIFICANT_ERRORS = 3
_WINDOW = 320
_OVERLAP = 40

# A loss is a table over residuals, which are counted in ticks: eighths of a standard deviation.
_TICKS = 8
_REACH = 10 * _TICKS
_RESIDUALS = np.arange(-_REACH, _REACH + 1) / _TICKS
_CAPPED_SQUARES = np.minimum(_RESIDUALS**2, 4)
_KERNEL = 0.735 / (1 + _RESIDUALS**2 / 0.75) ** 2  # Student's t, 3 degrees, half a sigma wide.
_OUTLIER_DENSITY = 0.015

WindowSearch = Callable[[Floats], list[int]]
"""`edges_in_window`, or a stand-in that remembers its answers."""


@dataclass(frozen=True)
class Change:
    position: int
    """The first index at the new level."""
    ratio: float | None
    """After over before. None where the level before was zero."""
    before: float
    after: float


def find_changes(values: Values) -> list[Change]:
    """Finds the lasting changes in a series, oldest first. Missing values are passed over."""
    return changes_by(edges_in_window, values)


def changes_by(search: WindowSearch, values: Values) -> list[Change]:
    """Finds the changes with a given search. A new point alters only the last of its windows."""
    floats = as_floats(values)
    positions = np.flatnonzero(np.isfinite(floats))
    present = floats[positions]
    if len(present) < 2 * MIN_LENGTH:
        return []
    edges = _edges_by_window(search, present)
    levels = [middle(present[start:stop]) for start, stop in pairwise(edges)]
    return [
        Change(int(positions[edge]), ratio_of(after, before), before, after)
        for edge, (before, after) in zip(edges[1:-1], pairwise(levels), strict=True)
    ]


def _edges_by_window(search: WindowSearch, values: Floats) -> list[int]:
    """Finds the edges window by window, so that the cost is linear and the noise may vary."""
    edges, start = [0], 0
    while start + _WINDOW < len(values):
        settled = _WINDOW - _OVERLAP
        found = search(values[start : start + _WINDOW])
        edges += [start + edge for edge in found if 0 < edge < settled]
        start = max(edges[-1], start + settled - _OVERLAP)
    return edges + [start + edge for edge in search(values[start:])[1:]]


def edges_in_window(values: Floats) -> list[int]:
    """Finds where each level starts, and the end. The first pass learns the noise's shape."""
    scaled = Scale(values)(values)
    sigma = max(point_noise(scaled), MIN_CHANGE / 10)
    points = np.round(scaled * (_TICKS / sigma))
    residuals = _table_index(points - _likely_levels(points)[:, None])
    draft = _drop_weak(scaled, sigma, _partition(residuals, _CAPPED_SQUARES))
    return _drop_weak(scaled, sigma, _partition(residuals, _learned_loss(points, draft)))


def _likely_levels(points: Floats) -> Floats:
    """Lists the values of the running median, to two ticks."""
    medians = np.sort([points[n : len(points) - 4 + n] for n in range(5)], axis=0)[2]
    return np.asarray(np.unique(np.floor(medians / 2)) * 2)


def _table_index(residuals: Floats) -> np.ndarray:
    return np.minimum(np.maximum(residuals, -_REACH), _REACH).astype(np.intp) + _REACH


def _learned_loss(points: Floats, edges: list[int]) -> Floats:
    """Returns minus twice the log-density of the residuals, which may be skewed or multimodal."""
    levels = [round(middle(points[start:stop])) for start, stop in pairwise(edges)]
    residuals = points - np.repeat(levels, np.diff(edges))
    counts = np.bincount(_table_index(residuals), minlength=len(_RESIDUALS))
    counts[[0, -1]] = 0  # All that is out of reach lands here, and must not look like a mode.
    return -2 * np.log(np.convolve(counts / len(points), _KERNEL, "same") + _OUTLIER_DENSITY)


def _partition(residuals: np.ndarray, loss: Floats) -> list[int]:
    """Finds the edges with the least loss plus penalty, from a row of residuals for each level."""
    levels, count = residuals.shape
    penalty = _PENALTY * math.log(count)
    totals = np.zeros((levels, count + 1), np.float32)
    loss.take(residuals).cumsum(axis=1, out=totals[:, 1:])

    # best[i] is the least cost of the first i points. Each round allows one more segment.
    best = totals.min(axis=0) + penalty
    best[0] = 0
    while True:
        openings = (best - totals)[:, :-1]
        costs = np.minimum.accumulate(openings, axis=1) + totals[:, 1:]
        lowest = costs.min(axis=0) + penalty
        if np.array_equal(lowest, best[1:]):
            break
        best[1:] = lowest

    edges = [count]
    while end := edges[-1]:
        edges.append(int(openings[costs[:, end - 1].argmin(), :end].argmin()))
    return edges[::-1]


def _drop_weak(scaled: Floats, sigma: float, edges: list[int]) -> list[int]:
    """Merges levels, the closest first, until each change is lasting, significant and large."""
    if len(edges) == 2:
        return edges
    levels = [centre(scaled[start:stop], sigma) for start, stop in pairwise(edges)]
    while len(levels) > 1:
        sizes, lengths = np.abs(np.diff(levels)), np.diff(edges)
        errors = sigma * np.sqrt(1 / lengths[1:] + 1 / lengths[:-1] + WANDER**2)
        strengths = sizes / np.maximum(_SIGNIFICANT_ERRORS * errors, MIN_CHANGE)
        # Refusing brief levels here, not in the partition, keeps it from moving a young one back.
        brief = np.minimum(lengths[1:], lengths[:-1]) < MIN_LENGTH
        weak = brief | (strengths < 1)
        weakest = int(np.where(weak, strengths, np.inf).argmin())
        if not weak.any():
            break
        del edges[weakest + 1]
        levels[weakest : weakest + 2] = [centre(scaled[edges[weakest] : edges[weakest + 1]], sigma)]
    return edges
