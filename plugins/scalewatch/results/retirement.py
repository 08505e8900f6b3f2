"""Which of a benchmark's series have ended for good, and no longer speak for it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scalewatch.results.failures import dropped_placement
from scalewatch.results.line import Line
from scalewatch.study.study import Study

_SLOTS_MISSED = 3
"""Fewer may be a cluster whose nodes differ, or a run of some cases only."""


def with_retirement(benchmarks: dict[str, list[Line]], study: Study) -> dict[str, list[Line]]:
    """Marks the lines that are retired.

    A series is retired if its successor, on another testbed or in another version, began after it
    ended; if its placement has given values at several slots since; if its whole testbed has been
    replaced; or if the study has dropped its placement.
    """
    replaced = _replaced_testbeds([line for lines in benchmarks.values() for line in lines])
    return {name: _marked(lines, study, replaced) for name, lines in benchmarks.items()}


def _replaced_testbeds(lines: list[Line]) -> set[object]:
    """Finds the testbeds whose cluster has gone on with others."""
    if len({line.series.testbed for line in lines}) < 2:
        return set()
    count = 1 + max(int(line.slots[-1]) for line in lines)
    has_values: dict[object, NDArray[np.bool_]] = defaultdict(lambda: np.zeros(count, bool))
    ends: dict[tuple[object, str | None], int] = defaultdict(int)
    for line in lines:
        has_values[_place(line)][line.slots[np.isfinite(line.values)]] = True
        testbed = _place(line), line.series.testbed
        ends[testbed] = max(ends[testbed], int(line.slots[-1]))
    return {key for key, end in ends.items() if _went_on(has_values[key[0]], end)}


def _marked(lines: list[Line], study: Study, replaced: set[object]) -> list[Line]:
    newest = max(int(line.slots[-1]) for line in lines)
    if not replaced and all(line.slots[-1] == newest for line in lines):
        return lines
    latest_start: dict[object, int] = defaultdict(int)
    has_values: dict[object, NDArray[np.bool_]] = defaultdict(lambda: np.zeros(newest + 1, bool))
    for line in lines:
        if line.has_values:
            latest_start[_subject(line)] = max(latest_start[_subject(line)], int(line.slots[0]))
            has_values[_place(line)][line.slots[np.isfinite(line.values)]] = True

    def is_retired(line: Line) -> bool:
        end = int(line.slots[-1])
        return (_place(line), line.series.testbed) in replaced or (
            end < newest
            and (
                end < latest_start[_subject(line)]
                or _went_on(has_values[_place(line)], end)
                or dropped_placement(study, line.series)
            )
        )

    return [replace(line, retired=True) if is_retired(line) else line for line in lines]


def _went_on(has_values: NDArray[np.bool_], end: int) -> bool:
    return int(has_values[end + 1 :].sum()) >= _SLOTS_MISSED


def _subject(line: Line) -> object:
    return line.series.params, line.series.scaling, line.series.metric, line.placement


def _place(line: Line) -> object:
    return line.series.cluster, line.placement
