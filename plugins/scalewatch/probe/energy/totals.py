"""From the readings of all nodes to joules per call."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scalewatch.probe.energy.meter import SensorReading
from scalewatch.probe.results import Figure

# A window can be off by one tick of the counter, which is then at most 4%.
_TICKS_PER_WINDOW = 25
_COMPONENTS = ("node", "cpu", "gpu", "memory")
# Each costs a set-up or a launch.
_MAX_STRETCHES = 16
ENERGY_METRICS = ("energy", *(f"energy_{name}" for name in _COMPONENTS))
NO_SENSOR = "this node has no energy sensor: neither RAPL nor Cray's counters"


@dataclass(frozen=True)
class Window:
    """The time during which the sensors were read."""

    seconds: float = 0.0
    stretches: int = 0
    """Untimed work, such as a round's set-up, breaks it into several."""
    calls: int = 0

    def plus(self, other: Window) -> Window:
        return Window(
            self.seconds + other.seconds, self.stretches + other.stretches, self.calls + other.calls
        )

    def needed(self, tick: float) -> float:
        """Returns the seconds that it must reach. Separate stretches' errors partly cancel."""
        return _TICKS_PER_WINDOW * tick * math.sqrt(max(self.stretches, 1))

    def is_short(self, tick: float) -> bool:
        return self.seconds < self.needed(tick)

    def fills_with_more_stretches(self, tick: float) -> bool:
        """Tells whether more stretches would fill it.

        What is needed grows with their number, so short ones never catch up.
        """
        at_most = Window(self.seconds / self.stretches * _MAX_STRETCHES, _MAX_STRETCHES)
        return self.is_short(tick) and not at_most.is_short(tick)


def energy_figures(by_node: Mapping[str, Sequence[SensorReading]], window: Window) -> list[Figure]:
    """Returns `energy`, then `energy_COMPONENT` for each component that has a sensor."""
    present = {reading.component for readings in by_node.values() for reading in readings}
    parts = {name: _component(name, by_node, window) for name in _COMPONENTS if name in present}
    return [_total(parts, by_node), *(part for part in parts.values() if part.value is not None)]


def _component(name: str, by_node: Mapping[str, Sequence[SensorReading]], window: Window) -> Figure:
    def missing(reason: str) -> Figure:
        return Figure(f"energy_{name}", None, "J", reason=reason)

    readings: list[SensorReading] = []
    for node, of_node in by_node.items():
        own = [reading for reading in of_node if reading.component == name]
        if not own:
            return missing(f"{node} has no {name} sensor, unlike the other nodes")
        for reading in own:
            if reading.problem:
                return missing(reading.problem)
        # Ranks that each see one die of an MI250 both read the same counter.
        readings += {reading.sensor: reading for reading in own}.values()
    needed = window.needed(max(reading.tick for reading in readings))
    if window.seconds < needed:
        return missing(
            f"the timed calls took {window.seconds:.2g} s, and the {name} sensor needs "
            f"{needed:.2g} s of them; make the calls longer"
        )
    for reading in readings:
        if reading.joules <= 0:
            return missing(f"{reading.sensor} reads nothing: its counter stands still")
    return Figure(
        f"energy_{name}",
        sum(reading.joules for reading in readings) / window.calls,
        "J",
        source=_joined(reading.source for reading in readings),
        components=name,
        shared=any(reading.shared for reading in readings),
    )


def _total(parts: Mapping[str, Figure], by_node: Mapping[str, Sequence[SensorReading]]) -> Figure:
    if "node" in parts and parts["node"].value is not None:
        counted = [parts["node"]]  # it includes all the others
    else:
        # A sensor that never works is left out, as `components` shows. But a total without the
        # GPUs of a GPU placement, or without a sensor that failed this once, would mislead.
        working = {
            reading.component
            for readings in by_node.values()
            for reading in readings
            if reading.component == "gpu" or reading.worked
        }
        counted = [part for name, part in parts.items() if name in working] or [*parts.values()]
    reasons = [part.reason for part in counted if part.value is None]
    if reasons or not counted:
        return Figure("energy", None, "J", reason=reasons[0] if reasons else NO_SENSOR)
    return total_of(counted)


def total_of(parts: Sequence[Figure]) -> Figure:
    """Adds up components that were measured and do not overlap."""
    return Figure(
        "energy",
        sum(part.value or 0 for part in parts),
        "J",
        source=_joined(source for part in parts for source in (part.source or "").split("+")),
        components=_joined(part.components for part in parts),
        shared=any(part.shared for part in parts),
    )


def _joined(names: Iterable[str]) -> str:
    return "+".join(sorted(set(names)))
