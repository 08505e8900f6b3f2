"""This machine's devices and sensors, for `scalewatch devices` and `scalewatch doctor`."""

from __future__ import annotations

from dataclasses import dataclass

from scalewatch.probe.devices.platforms import PLATFORMS, find_platform
from scalewatch.probe.devices.sensor import Sensor
from scalewatch.probe.energy.host import host_sensors
from scalewatch.probe.host import cpu_model, node_name, usable_cores


@dataclass(frozen=True)
class DeviceEntry:
    id: str
    model: str
    profile: str | None


@dataclass(frozen=True)
class PlatformEntry:
    status: int
    """The exit code of `scalewatch devices PLATFORM`."""
    reason: str
    driver: str | None
    devices: list[DeviceEntry]


@dataclass(frozen=True)
class SensorEntry:
    name: str
    component: str
    source: str
    problem: str | None
    """Why it is unreadable."""


@dataclass(frozen=True)
class Inventory:
    node: str
    cpu: str
    cores: int
    platforms: dict[str, PlatformEntry]
    sensors: list[SensorEntry]


def take_inventory() -> Inventory:
    platforms = {}
    sensors: dict[str, Sensor] = {sensor.name: sensor for sensor in host_sensors()}
    for name in PLATFORMS:
        platform = find_platform(name)
        devices = [DeviceEntry(gpu.id, gpu.model, gpu.profile) for gpu in platform.gpus]
        platforms[name] = PlatformEntry(
            int(platform.status), platform.reason, platform.driver, devices
        )
        sensors.update((sensor.name, sensor) for sensor in (gpu.sensor() for gpu in platform.gpus))
    entries = [
        SensorEntry(sensor.name, sensor.component, sensor.source, sensor.problem())
        for sensor in sensors.values()
    ]
    return Inventory(node_name(), cpu_model(), usable_cores(), platforms, entries)
