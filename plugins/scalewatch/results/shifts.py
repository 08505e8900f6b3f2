"""Detected changes, gathered so that each event is told once."""

from collections import defaultdict
from dataclasses import dataclass

from scalewatch.analysis.changes import Change
from scalewatch.analysis.relative import size_of, worse_sign
from scalewatch.results.history import Line

SAME_CHANGE = 3
"""A change within this many slots of a finding about its benchmark is that finding."""
_LEADING_METRICS = {"time": 2, "energy": 1}


@dataclass(frozen=True)
class Shift:
    """The changes of a benchmark at one slot, in one direction."""

    slot: int
    is_worse: bool
    changes: list[tuple[Line, Change]]
    """The primary metric first, then time, then energy, and the largest first."""

    @property
    def benchmark(self) -> str:
        return self.changes[0][0].series.benchmark

    @property
    def stands(self) -> bool:
        """Whether a series is still nearer to the new level than to the old one."""
        return any(
            (line.changes[-1].after - change.before) / (change.after - change.before) > 0.5
            for line, change in self.changes
        )


def shifts_of(lines: list[Line]) -> list[Shift]:
    """Gathers a benchmark's changes, without those of metrics that are only shown."""
    grouped = defaultdict(list)
    for line in _not_replaced(lines):
        for change in () if line.policy.muted else line.changes:
            is_worse = (change.after - change.before) * worse_sign(line.better) > 0
            grouped[int(line.slots[change.position]), is_worse].append((line, change))
    return [
        Shift(slot, is_worse, sorted(changes, key=_weight, reverse=True))
        for (slot, is_worse), changes in grouped.items()
    ]


def _not_replaced(lines: list[Line]) -> list[Line]:
    """Leaves out the series that a new version or testbed has ended."""

    def place(line: Line) -> tuple[object, ...]:
        return line.case, line.series.placement, line.series.metric

    measured = sorted((ln for ln in lines if ln.has_values), key=lambda line: line.slots[0])
    newest_start = {place(line): line.slots[0] for line in measured}
    return [line for line in measured if line.slots[-1] >= newest_start[place(line)]]


def _weight(pair: tuple[Line, Change]) -> tuple[bool, int, float]:
    line, change = pair
    return line.is_primary, _LEADING_METRICS.get(line.series.metric, 0), size_of(change.ratio)
