"""Lasting steps in a series. docs/verdicts.md describes the method."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scalewatch.analysis.relative import (
    Floats,
    Scale,
    Values,
    as_floats,
    middle,
    point_noise,
    ratio_of,
)

MIN_LENGTH = 5
"""Points that a level must last."""
MIN_STEP = 0.02
_CAP_SIGMAS = 2.5
_PENALTY = 4.0
_MAX_LEVELS = 400


@dataclass(frozen=True)
class Change:
    position: int
    """The first index at the new level."""
    ratio: float | None
    """After over before. None where the level before was zero."""
    before: float
    after: float


def find_changes(values: Values) -> list[Change]:
    """The lasting steps in a series, oldest first. Missing values are passed over."""
    floats = as_floats(values)
    positions = np.flatnonzero(np.isfinite(floats))
    present = floats[positions]
    if len(present) < 2 * MIN_LENGTH:
        return []
    scaled = Scale(present)(present)
    sigma = max(point_noise(scaled), MIN_STEP / 10)
    edges = _without_small_steps(scaled, _partition(scaled, sigma))
    levels = [middle(present[start:stop]) for start, stop in pairwise(edges)]
    return [
        Change(int(positions[edge]), ratio_of(after, before), before, after)
        for edge, (before, after) in zip(edges[1:-1], pairwise(levels), strict=True)
    ]


def _candidate_levels(points: Floats) -> Floats:
    """Running medians, rounded. Bounding their number keeps the search linear."""
    medians = np.sort(sliding_window_view(points, MIN_LENGTH), axis=1)[:, MIN_LENGTH // 2]
    step = 0.25
    while len(levels := np.unique(np.round(medians / step))) > _MAX_LEVELS:
        step *= 2
    return levels * step


def _partition(scaled: Floats, sigma: float) -> list[int]:
    points = scaled / sigma
    levels = _candidate_levels(points)
    count = len(points)
    penalty = _PENALTY * np.log(count)
    loss = np.minimum((points[:, None] - levels) ** 2, _CAP_SIGMAS**2)
    total = np.vstack([np.zeros(len(levels)), np.cumsum(loss, axis=0)])
    best = np.full(count + 1, np.inf)
    best[0] = 0
    level = np.zeros(count + 1, int)
    opening = np.full(len(levels), np.inf)
    for stop in range(MIN_LENGTH, count + 1, MIN_LENGTH):
        ends = slice(stop, min(stop + MIN_LENGTH, count + 1))
        starts = slice(stop - MIN_LENGTH, ends.stop - MIN_LENGTH)
        openings = np.minimum(np.minimum.accumulate(best[starts, None] - total[starts]), opening)
        opening = openings[-1]
        costs = openings + total[ends]
        best[ends] = costs.min(axis=1) + penalty
        level[ends] = costs.argmin(axis=1)
    edges = [count]
    while edges[-1]:
        starts = slice(edges[-1] - MIN_LENGTH + 1)
        edges.append(int((best[starts] - total[starts, level[edges[-1]]]).argmin()))
    return edges[::-1]


def _without_small_steps(scaled: Floats, edges: list[int]) -> list[int]:
    while len(edges) > 2:
        steps = np.abs(np.diff([middle(scaled[start:stop]) for start, stop in pairwise(edges)]))
        if steps.min() >= MIN_STEP:
            break
        del edges[steps.argmin() + 1]
    return edges
