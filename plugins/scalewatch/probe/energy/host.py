"""The sensors of a node, its processors and its memory: Cray's counters, or else RAPL."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from scalewatch.probe.devices.sensor import Sensor
from scalewatch.probe.errors import SensorError
from scalewatch.probe.host import read_attribute, read_number, sysfs

_CRAY_FILES = {"energy": "node", "cpu_energy": "cpu", "memory_energy": "memory"}
# The counter moves about every millisecond, but some firmware blurs it on purpose.
_RAPL_TICK = 0.004


def host_sensors() -> list[Sensor]:
    """Lists the sensors of one source only, since two would count the same watts twice."""
    sources = [sensors for sensors in (cray_sensors(), rapl_sensors()) if sensors]
    for sensors in sources:
        if any(sensor.problem() is None for sensor in sensors):
            return sensors
    return sources[0] if sources else []


def cray_sensors() -> list[Sensor]:
    folder = sysfs("cray/pm_counters")
    return [
        Sensor(f"cray {name}", component, "cray", partial(read_number, folder / name))
        for name, component in _CRAY_FILES.items()
        if (folder / name).exists()
    ]


def cray_accelerator_sensors() -> list[Sensor]:
    """Lists all of the node's accelerator counters: their numbers do not say which a job has."""
    return [
        Sensor(f"cray {file.name}", "gpu", "cray", partial(read_number, file))
        for file in sorted(sysfs("cray/pm_counters").glob("accel*_energy"))
    ]


def rapl_sensors() -> list[Sensor]:
    """Lists packages and their DRAM. Core, uncore, psys and intel-rapl-mmio overlap them."""
    zones = {
        zone.name: zone
        for zone in sorted(sysfs("class/powercap").glob("intel-rapl:*"))
        if re.fullmatch(r"intel-rapl(:\d+)+", zone.name)
    }
    sensors: dict[str, Sensor] = {}
    for name, zone in zones.items():
        package = _zone_name(zones.get(":".join(name.split(":")[:2]), zone))
        if not package.startswith("package-"):
            continue
        if _is_mirrored(package):
            package = package.partition("-die-")[0]
        if name.count(":") == 1:
            sensors.setdefault(package, _rapl(package, "cpu", zone))
        elif _zone_name(zone) == "dram":
            sensors.setdefault(f"{package} dram", _rapl(f"{package} dram", "memory", zone))
    return list(sensors.values())


def _is_mirrored(package: str) -> bool:
    """Tells whether dies repeat their package's counter, as AMD's do and Intel's do not."""
    if "-die-" not in package:
        return False
    with suppress(SensorError):
        # Vendor 0000 is Intel.
        return "ven0000" not in read_attribute(sysfs("devices/system/cpu/modalias"))
    return True


def _zone_name(zone: Path) -> str:
    try:
        return read_attribute(zone / "name")
    except SensorError:
        return ""


def _rapl(name: str, component: str, zone: Path) -> Sensor:
    wraps_at = None
    with suppress(SensorError):
        wraps_at = read_number(zone / "max_energy_range_uj") / 1e6
    return Sensor(
        f"rapl {name}",
        component,
        "rapl",
        lambda: read_number(zone / "energy_uj") / 1e6,
        tick=_RAPL_TICK,
        wraps_at=wraps_at,
    )
