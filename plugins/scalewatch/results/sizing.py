"""What a production run costs at each placement of a case, and which placement to ask for."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scalewatch.analysis.models import fit_scaling
from scalewatch.analysis.relative import size_of
from scalewatch.model.placement import Placement, counted
from scalewatch.model.series import Series
from scalewatch.model.wording import duration
from scalewatch.results.line import Line, curves_of
from scalewatch.results.metrics import settings_of
from scalewatch.results.scaling import CURVE_KEY
from scalewatch.study.study import Study

DEFAULT_EFFICIENCY = 0.7
_JOULES_IN_A_KWH = 3.6e6
_SAME_WITHOUT_HISTORY = 0.05
_CLEARLY = 0.2


@dataclass(frozen=True)
class Option:
    """One placement of a case. All figures are for one call, and None where they are unknown."""

    placement: Placement
    measured: bool
    time: float | None = None
    low: float | None = None
    high: float | None = None
    """The range of the time's launches or rounds, or a prediction's 90% interval."""
    speedup: float | None = None
    efficiency: float | None = None
    joules: float | None = None
    energy_of: str | None = None
    """The components that the joules count."""
    error: str | None = None
    knows_cores: bool = True

    def seconds(self, calls: int) -> float | None:
        """Returns how long that many calls take, shared among the placement's copies."""
        return self.time and self.time * math.ceil(calls / self.placement.copies)

    def node_hours(self, calls: int) -> float | None:
        seconds = self.seconds(calls)
        return seconds and seconds * self.placement.nodes / 3600

    def core_hours(self, calls: int) -> float | None:
        """Counts the cores that its ranks and threads use."""
        seconds, at = self.seconds(calls) if self.knows_cores else None, self.placement
        return seconds and seconds * at.ranks * at.threads * at.copies / 3600

    def kwh(self, calls: int) -> float | None:
        return self.joules and self.joules * calls / _JOULES_IN_A_KWH


@dataclass(frozen=True)
class Advice:
    option: Option | None
    reason: str


@dataclass(frozen=True)
class Sizing:
    """A case's scaling curve on one machine, at one slot of the history."""

    lines: list[Line]
    """Of the primary metric, from the smallest placement up."""
    slot: int
    options: list[Option]

    @property
    def series(self) -> Series:
        return self.lines[0].series

    @property
    def timed(self) -> list[Option]:
        """The options that may be recommended, which predictions never are."""
        return [each for each in self.options if each.measured and each.time]

    def keeping(self, efficiency: float) -> Advice:
        """Picks the largest placement that keeps the efficiency, unless a smaller is faster."""
        rated = [each for each in self.timed if each.efficiency]
        if len(rated) < 2:
            return Advice(None, "only one placement was measured, so its scaling is unknown")
        kept = [each for each in rated if (each.efficiency or 0) >= efficiency * (1 - 1e-9)]
        best = max(kept or rated[:1], key=lambda each: each.speedup or 0)
        if best is [each for each in self.options if each.measured][-1]:
            return Advice(best, f"it keeps {efficiency:.0%}, and nothing larger was measured")
        most = "does the most work a second of those that keep"
        most = most if self.series.scaling == "weak" else "is the fastest that keeps"
        return Advice(best, f"it {most} {efficiency:.0%} efficiency")

    def bargain_beside(self, option: Option) -> Option | None:
        """Finds a placement that fills as many nodes better, and so takes fewer node-hours."""
        alike = (each for each in self.timed if each.placement.nodes == option.placement.nodes)
        best = max(alike, key=lambda each: each.speedup or 0)
        is_clear = (best.speedup or 0) > (1 + _CLEARLY) * (option.speedup or math.inf)
        return best if is_clear else None

    def within(self, seconds: float, calls: int) -> Advice:
        """Picks the placement that meets a deadline with the fewest node-hours."""
        if self.series.scaling == "weak":
            return Advice(None, "its problem grows with the ranks, so no deadline can choose")
        if in_time := [each for each in self.timed if (each.seconds(calls) or 0) <= seconds]:
            best = min(in_time, key=lambda each: (each.node_hours(calls), each.core_hours(calls)))
            return Advice(best, f"it is the cheapest that ends within {duration(seconds)}")
        fastest = min(self.timed, key=lambda each: each.seconds(calls) or 0)
        size = counted(fastest.placement.nodes, "node")
        return Advice(
            None,
            f"no measured placement ends within {duration(seconds)}; the fastest takes "
            f"{duration(fastest.seconds(calls) or 0)} on {size}",
        )

    def least_energy(self) -> Advice:
        if self.series.scaling == "weak":
            return Advice(None, "its problem grows with the ranks")
        if not all(each.joules for each in self.timed):
            some = any(each.joules for each in self.timed)
            return Advice(None, f"energy was not measured{' at every placement' * some}")
        if len({each.energy_of for each in self.timed}) > 1:
            return Advice(None, "the placements' energy counts different components")
        best = min(self.timed, key=lambda each: each.joules or 0)
        return Advice(best, f"counting {best.energy_of or 'what was measured'}")


def sizings_of(
    lines: Sequence[Line], study: Study, *, fewest_placements: int = 1, newest: bool = False
) -> list[Sizing]:
    """Sizes each case of one benchmark, on each machine and under each variant.

    `newest` takes the last slot that was launched, however few placements it has.
    """
    beside: dict[object, list[Line]] = defaultdict(list)
    for line in lines:
        if line.series.metric in ("time", "energy"):
            beside[_launch_key(line)].append(line)
    sizings = []
    for curve in curves_of([line for line in lines if line.is_primary]):
        is_current = any(line.has_values and not line.retired for line in curve)
        if is_current and len(curve) >= fewest_placements:
            slot = max(line.last_launched for line in curve) if newest else _slot_to_size(curve)
            own = [line for line in curve if _was_launched(line, slot)]
            options = [_measured(line, slot, beside[_launch_key(line)]) for line in own]
            options += _predicted(options, own[0])
            # An imported table that gives only nodes is stored as one rank on each.
            is_imported = settings_of(study, own[0].series.benchmark) is None
            if is_imported and all(o.placement.workers == o.placement.nodes for o in options):
                options = [replace(each, knows_cores=False) for each in options]
            sizing = Sizing(own, slot, options)
            sizings += [sizing] if sizing.timed else []
    return sizings


def _launch_key(line: Line) -> object:
    names = (name for name in CURVE_KEY if name not in ("metric", "components"))
    return line.placement, *(getattr(line.series, name) for name in names)


def _was_launched(line: Line, slot: int) -> bool:
    index = int(line.slots.searchsorted(slot))
    is_there = index < len(line.slots) and line.slots[index] == slot
    return bool(is_there) and (line.has_value_at(slot) or line.failed_at(index))


def _slot_to_size(curve: Sequence[Line]) -> int:
    """Finds the newest slot that has the most of today's placements.

    One with further placements goes before it, for as long as the figures have not moved since.
    A newer part of the curve goes before it once they clearly have.
    """
    current = [line for line in curve if not line.retired]
    fullest, most = 0, 0
    for slot in sorted({int(each) for line in current for each in line.slots}, reverse=True):
        count = sum(_was_launched(line, slot) for line in current)
        if count > most > 1 and any(_has_moved(line, slot, fullest) for line in current):
            break
        if count > most and any(line.has_value_at(slot) for line in current):
            fullest, most = slot, count
        if most == len(current):
            break
    launched = [line for line in curve if _was_launched(line, fullest)]
    wider = {line.last_launched for line in curve if 0 <= line.last_launched < fullest}
    for slot in sorted(wider, reverse=True):
        if all(_agrees(line, slot, fullest) for line in launched):
            return slot
    return fullest


def _has_moved(line: Line, slot: int, other: int) -> bool:
    has_both = line.has_value_at(slot) and line.has_value_at(other)
    return has_both and not _agrees(line, slot, other, _CLEARLY)


def _agrees(line: Line, slot: int, other: int, least_margin: float = 0) -> bool:
    first, second = line.index_at(slot), line.index_at(other)
    if first is None or second is None or not line.values[second]:
        return False
    margin = max(line.margin or _SAME_WITHOUT_HISTORY, least_margin)
    return size_of(float(line.values[first] / line.values[second])) <= margin


def _measured(line: Line, slot: int, beside: Sequence[Line]) -> Option:
    if (at := line.index_at(slot)) is None:
        status, error = line.problems[int(line.slots.searchsorted(slot))]
        return Option(
            line.placement, measured=True, error=(error or status).strip().split("\n")[-1]
        )
    option = Option(
        line.placement,
        measured=True,
        speedup=_known(line.speedup[at]),
        efficiency=_known(line.efficiency[at]),
    )
    for other in beside:
        if (index := other.index_at(slot)) is None:
            continue
        value = _known(other.values[index])
        if other.series.metric == "energy":
            if other.unit == "J":
                option = replace(option, joules=value, energy_of=other.series.components)
        elif other.unit == "s":
            low, high = _known(other.lows[index]), _known(other.highs[index])
            option = replace(option, time=value, low=low, high=high)
    return option


def _predicted(options: Sequence[Option], line: Line) -> list[Option]:
    """Continues the largest placement to twice its nodes, unless that one has failed."""
    last = options[-1]
    if line.series.scaling == "weak" or not last.time:
        return []
    on_one = replace(last.placement, nodes=1, short_nodes=0)
    alike = [each for each in options if replace(each.placement, nodes=1) == on_one]
    nodes, doubled = [each.placement.nodes for each in alike], 2 * last.placement.nodes
    model = fit_scaling(nodes, [each.time for each in alike])
    if not model or any(each.placement.nodes >= doubled for each in options):
        return []
    found, placement = model.predict(doubled), replace(on_one, nodes=doubled)
    option = Option(placement, measured=False, time=found.time, low=found.low, high=found.high)
    # Efficiency goes by the primary metric, which need not be the time.
    of_speed = fit_scaling(nodes, [each.speedup and 1 / each.speedup for each in alike])
    if not (of_speed and last.speedup and last.efficiency):
        return [option]
    speedup = 1 / of_speed.predict(doubled).time
    ideal = last.speedup / last.efficiency * placement.workers / last.placement.workers
    return [replace(option, speedup=speedup, efficiency=speedup / ideal)]


def _known(number: float) -> float | None:
    return float(number) if math.isfinite(number) and number > 0 else None
