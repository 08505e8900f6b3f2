"""The geometric mean of all benchmarks along the branch."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalewatch.analysis.changes import find_changes
from scalewatch.analysis.relative import Floats, worse_sign
from scalewatch.results.history import History
from scalewatch.results.line import Line

_LONGEST_GAP = 10
"""Across more slots than this, a series' change would be laid on a commit that did not make it."""
_PRESENT_SLOTS = 20


class _Track(NamedTuple):
    slots: NDArray[np.int64]
    logs: Floats
    is_retired: bool = False


def geometric_mean(history: History) -> Floats:
    """Returns each slot's cost relative to the first, or NaN where nothing was measured.

    Cost is the primary metric, inverted where higher is better. Each benchmark has the same
    weight, shared among its series. The mean is chained from each series' own steps, so that a
    new benchmark, version or testbed makes no jump.
    """
    benchmarks = [track for lines in history.benchmarks.values() if (track := _of_benchmark(lines))]
    means = np.full(len(history.slots), np.nan)
    if benchmarks:
        whole = _chained(benchmarks, math.inf)
        means[whole.slots] = np.exp(whole.logs)
    return means


def present_means(means: Floats, confirmed: list[int]) -> Floats:
    """Returns the latest means that are of one level, so that their median is the present one.

    A level begins at a lasting change, or at a slot where launches have confirmed one.
    """
    start = max([0, *confirmed, *(change.position for change in find_changes(means))])
    known = np.flatnonzero(np.isfinite(means))
    return means[known[known >= min(start, known[-1])][-_PRESENT_SLOTS:]]


def _of_benchmark(lines: list[Line]) -> _Track | None:
    tracks = [
        _Track(
            line.slots[usable], np.log(line.values[usable]) * worse_sign(line.better), line.retired
        )
        for line in lines
        if line.is_primary and (usable := line.values > 0).sum() > 1
    ]
    return _chained(tracks, _LONGEST_GAP) if tracks else None


def _chained(tracks: list[_Track], longest_gap: float) -> _Track:
    """Adds up each slot's mean step. A track that skips a slot counts there as unchanged."""
    slots = np.flatnonzero(np.bincount(np.concatenate([track.slots for track in tracks])))
    steps, joining = np.zeros(len(slots)), np.zeros(len(slots) + 1)
    for track in tracks:
        at = np.searchsorted(slots, track.slots)
        linked = np.diff(at) <= longest_gap
        steps[at[1:][linked]] += np.diff(track.logs)[linked]
        joining[at[:-1][linked] + 1] += 1
        joining[at[1:][linked] + 1] -= 1
        # A run of a few benchmarks must not give these the weight of all.
        if not track.is_retired and len(slots) - 1 - at[-1] <= _LONGEST_GAP:
            joining[at[-1] + 1] += 1
    present = np.cumsum(joining[:-1])
    return _Track(slots, np.cumsum(steps / np.maximum(present, 1)))
