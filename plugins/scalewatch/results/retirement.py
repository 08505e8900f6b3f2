"""Which of a benchmark's series have ended for good, and no longer speak for it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from scalewatch.results.failures import dropped_placement
from scalewatch.results.line import Line
from scalewatch.results.metrics import settings_of
from scalewatch.study.study import Study

_SLOTS_MISSED = 3
"""Fewer may be a cluster whose nodes differ, or a run of some cases only."""
_LONG_AGO, _SLOTS_SINCE_LONG_AGO = timedelta(days=365), 100
"""Both, because a large machine may be measured only now and then."""


def with_retirement(
    benchmarks: dict[str, list[Line]], study: Study, dates: Sequence[str | None]
) -> dict[str, list[Line]]:
    """Marks the lines that are retired. `dates` are the slots'.

    A series is retired if its successor, on another testbed or in another version, began after it
    ended; if its placement has given values at several slots since; if its whole testbed has been
    replaced; if the study has dropped its placement; if its cluster has gone on without its
    benchmark; or if it ended long ago.
    """
    replaced = _replaced_testbeds([line for lines in benchmarks.values() for line in lines])
    dropped = _dropped_benchmarks(benchmarks, study)
    long_ago = _last_slot_of_long_ago(dates)
    return {
        name: [
            replace(line, retired=True) if name in dropped or line.slots[-1] <= long_ago else line
            for line in _marked(lines, study, replaced)
        ]
        for name, lines in benchmarks.items()
    }


def _last_slot_of_long_ago(dates: Sequence[str | None]) -> int:
    known = {slot: datetime.fromisoformat(date) for slot, date in enumerate(dates) if date}
    newest = max(known.values(), default=datetime.min)
    old = (slot for slot, date in known.items() if newest - date > _LONG_AGO)
    return min(max(old, default=-1), len(dates) - 1 - _SLOTS_SINCE_LONG_AGO)


def current_benchmarks(benchmarks: dict[str, list[Line]], study: Study) -> set[str]:
    """Returns those still being measured. A suite's own name has rows only where it all failed."""
    ends = {
        benchmark: max(line.last_launched for line in lines)
        for benchmark, lines in benchmarks.items()
    }
    suite_ends = {
        study.declared_name(name): ends[name] for name in sorted(ends, key=ends.__getitem__)
    }
    newest = max(ends.values(), default=0)
    return {
        benchmark
        for benchmark, end in ends.items()
        if end >= newest
        or (
            end == suite_ends[study.declared_name(benchmark)]
            and settings_of(study, benchmark) is not None
        )
    }


def _dropped_benchmarks(benchmarks: dict[str, list[Line]], study: Study) -> set[str]:
    if not study.benchmarks:  # Imports may bring one benchmark at a time.
        return set()
    if not (ended := benchmarks.keys() - current_benchmarks(benchmarks, study)):
        return set()
    lines = [line for own in benchmarks.values() for line in own]
    has_values = _slots_with_values(lines, lambda line: line.series.cluster)
    return {
        name
        for name in ended
        if all(
            _went_on(has_values[line.series.cluster], int(line.slots[-1]))
            for line in benchmarks[name]
        )
    }


def _replaced_testbeds(lines: list[Line]) -> set[object]:
    """Finds the testbeds whose cluster has gone on with others."""
    if len({line.series.testbed for line in lines}) < 2:
        return set()
    has_values = _slots_with_values(lines, _place)
    ends: dict[tuple[object, str | None], int] = defaultdict(int)
    for line in lines:
        testbed = _place(line), line.series.testbed
        ends[testbed] = max(ends[testbed], int(line.slots[-1]))
    return {key for key, end in ends.items() if _went_on(has_values[key[0]], end)}


def _marked(lines: list[Line], study: Study, replaced: set[object]) -> list[Line]:
    newest = max(int(line.slots[-1]) for line in lines)
    if not replaced and all(line.slots[-1] == newest for line in lines):
        return lines
    latest_start: dict[object, int] = defaultdict(int)
    has_values = _slots_with_values(lines, _place)
    for line in lines:
        if line.has_values:
            latest_start[_subject(line)] = max(latest_start[_subject(line)], int(line.slots[0]))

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


def _slots_with_values(
    lines: list[Line], group_of: Callable[[Line], object]
) -> dict[object, NDArray[np.bool_]]:
    """Marks, for each group of lines, the slots at which one of them has a value."""
    count = 1 + max(int(line.slots[-1]) for line in lines)
    has_values: dict[object, NDArray[np.bool_]] = defaultdict(lambda: np.zeros(count, bool))
    for line in lines:
        has_values[group_of(line)][line.slots[np.isfinite(line.values)]] = True
    return has_values


def _went_on(has_values: NDArray[np.bool_], end: int) -> bool:
    return int(has_values[end + 1 :].sum()) >= _SLOTS_MISSED


def _subject(line: Line) -> object:
    return line.series.params, line.series.scaling, line.series.metric, line.placement


def _place(line: Line) -> object:
    return line.series.cluster, line.placement
