"""What the probe needs from a vendor."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

from scalewatch.probe.devices.sensor import Sensor


class Gpu(Protocol):
    """A whole GPU or a slice of one. Methods raise SensorError."""

    id: str
    """A name that is unique on its node."""
    board: str
    """The id of the whole GPU."""
    selector: str
    """What the vendor's variable of visible devices calls it."""
    model: str
    profile: str | None
    """The profile of a MIG slice, such as mig-1g.5gb."""

    def sensor(self) -> Sensor: ...

    def clock(self) -> float:
        """Reads the cores' clock right now, in MHz."""

    def memory_used(self) -> float:
        """Reads the memory in use, in bytes."""


class Usability(IntEnum):
    """The exit codes of `scalewatch devices PLATFORM`."""

    USABLE = 0
    UNSUPPORTED = 1
    NO_DRIVER = 2
    NO_DEVICE = 3


@dataclass(frozen=True)
class Platform:
    status: Usability
    reason: str = ""
    gpus: list[Gpu] = field(default_factory=list)
    """The GPUs that this process may use, in the order that it would see them."""
    driver: str | None = None
