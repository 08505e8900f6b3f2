"""One physical sensor, whoever made it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from scalewatch.probe.errors import SensorError


@dataclass(frozen=True)
class Sensor:
    name: str
    """Unique on its node. Two sensors of one name are read once."""
    component: str
    """gpu, cpu, memory or node."""
    source: str
    read: Callable[[], float]
    """A counter's joules since some time in the past. Raises SensorError."""
    power: bool = False
    """There is no counter: `read` gives watts, which are sampled."""
    tick: float = 0.1
    """Seconds between its updates."""
    wraps_at: float | None = None
    """The joules at which the counter starts again."""
    shared: bool = False
    """It sees other jobs even where this one has its devices to itself."""
    spans: int = 1
    """The number of devices that it covers."""

    def problem(self) -> str | None:
        try:
            self.read()
        except SensorError as error:
            return str(error)
        return None
