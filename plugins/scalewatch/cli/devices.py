"""`scalewatch devices`."""

import json
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from scalewatch.probe.inventory import Inventory, PlatformEntry


class PlatformName(StrEnum):
    CUDA = "cuda"
    ROCM = "rocm"


def devices(
    platform: Annotated[
        PlatformName | None,
        typer.Argument(case_sensitive=False, help="Check one platform, and exit with its status."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List this machine's devices and energy sensors.

    With a platform, the exit code is 0 for a usable device, 1 if the platform does not exist for
    this system, 2 if its driver is missing or does not start, and 3 if it shows no device.
    """
    from scalewatch.probe.inventory import take_inventory

    inventory = take_inventory()
    if platform is None:
        typer.echo(json.dumps(asdict(inventory)) if as_json else "\n".join(_overview(inventory)))
        return
    entry = inventory.platforms[platform]
    typer.echo(json.dumps(asdict(entry)) if as_json else "\n".join(_platform(platform, entry)))
    raise typer.Exit(entry.status)


def _overview(inventory: "Inventory") -> list[str]:
    from scalewatch.model.placement import counted
    from scalewatch.probe.energy.totals import NO_SENSOR

    lines = [f"cpu: {inventory.cpu}, {counted(inventory.cores, 'core')}"]
    for name, entry in inventory.platforms.items():
        lines += _platform(name, entry)
    if not inventory.sensors:
        return [*lines, f"energy: not measured; {NO_SENSOR}"]
    lines.append("energy:")
    for sensor in inventory.sensors:
        state = f"unreadable: {sensor.problem}" if sensor.problem else "readable"
        lines.append(f"  {sensor.component:6}  {sensor.name} ({sensor.source}): {state}")
    return lines


def _platform(name: str, entry: "PlatformEntry") -> list[str]:
    from scalewatch.model.placement import counted

    if not entry.devices:
        return [f"{name}: none; {entry.reason}"]
    driver = f", driver {entry.driver}" if entry.driver else ""
    return [
        f"{name}: {counted(len(entry.devices), 'device')}{driver}",
        *(f"  {each.profile or name}  {each.model} ({each.id})" for each in entry.devices),
    ]
