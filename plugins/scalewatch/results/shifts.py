"""Detected changes, gathered so that each event is told once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from scalewatch.analysis.relative import size_of
from scalewatch.results.checks import CheckedChange, Confirmation
from scalewatch.results.line import Fate, Line

SAME_CHANGE = 3
"""A change within this many slots of a finding about its benchmark is that finding."""
_LEADING_METRICS = {"time": 2, "energy": 1}


@dataclass(frozen=True)
class Shift:
    """The changes of a benchmark at one slot, in one direction."""

    slot: int
    is_worse: bool
    changes: list[tuple[Line, CheckedChange]]
    """Those that stand first. Then the primary metric, time and energy, and the largest first."""

    @property
    def benchmark(self) -> str:
        return self.changes[0][0].series.benchmark

    @property
    def weight(self) -> tuple[bool, int, float]:
        """For putting the largest first. Primary metrics lead, as others tell the same story."""
        return _weight(self.changes[0])

    @property
    def confirmation(self) -> Confirmation | None:
        """What pairs said of it. It is dismissed only if all its series that were paired are."""
        said = {change.confirmation for _, change in self.changes}
        words: tuple[Confirmation, ...] = ("confirmed", "inconclusive", "dismissed")
        return next((word for word in words if word in said), None)

    @property
    def fate(self) -> Fate:
        line, change = self.changes[0]
        return line.fate(change)

    @property
    def stands(self) -> bool:
        return self.fate == "stands"


def shifts_of(lines: list[Line]) -> list[Shift]:
    """Gathers a benchmark's changes, without those of retired series and muted metrics."""
    grouped = defaultdict(list)
    for line in lines:
        for change in () if line.policy.muted or line.retired else line.changes:
            grouped[int(line.slots[change.position]), line.is_worse(change)].append((line, change))
    return [
        Shift(slot, is_worse, sorted(changes, key=_precedence, reverse=True))
        for (slot, is_worse), changes in grouped.items()
    ]


def by_slot(shifts: Iterable[Shift]) -> list[list[Shift]]:
    """Gathers the benchmarks that one commit moved. The newest slot and the largest shift lead."""
    grouped = defaultdict(list)
    for shift in sorted(shifts, key=lambda shift: (shift.slot, shift.weight), reverse=True):
        grouped[shift.slot].append(shift)
    return list(grouped.values())


def marked_slot(line: Line, change: CheckedChange, confirmed: list[int]) -> int:
    """Places a change. Where paired launches placed it, they overrule the history."""
    slot = int(line.slots[change.position])
    nearest = min(confirmed, key=lambda other: abs(other - slot), default=slot)
    return nearest if abs(nearest - slot) <= SAME_CHANGE else slot


def _precedence(pair: tuple[Line, CheckedChange]) -> tuple[object, ...]:
    line, change = pair
    return line.fate(change) == "stands", _weight(pair)


def _weight(pair: tuple[Line, CheckedChange]) -> tuple[bool, int, float]:
    line, change = pair
    return line.is_primary, _LEADING_METRICS.get(line.series.metric, 0), size_of(change.ratio)
