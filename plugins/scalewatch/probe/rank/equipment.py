"""A rank's own GPUs, and the sensors that it reads for its node."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from scalewatch.probe.devices.gpu import Gpu
from scalewatch.probe.devices.platforms import (
    bind,
    find_platform,
    hide_gpus,
    matching,
    platform_of,
    share_of,
)
from scalewatch.probe.devices.sensor import Sensor
from scalewatch.probe.energy.host import cray_accelerator_sensors, host_sensors
from scalewatch.probe.host import node_name
from scalewatch.probe.rank.seats import Seat, own_seat
from scalewatch.probe.rank.world import World, is_torch_launch, local_rank
from scalewatch.probe.task import Task


@dataclass(frozen=True)
class Claim:
    """What a rank has taken, before it meets the others."""

    visible: list[Gpu] = field(default_factory=list)
    own: list[Gpu] = field(default_factory=list)
    driver: str | None = None
    absence: str = ""
    """Why there is no GPU at all."""
    sees_only_own: bool = False


@dataclass(frozen=True)
class Equipment:
    own: list[Gpu]
    tended: list[Gpu]
    """The job's GPUs on this node for which this rank is the reader."""
    sensors: list[Sensor]
    boards: list[str]
    """The boards of the whole launch."""
    shortage: str | None
    """Why the launch cannot run. All ranks know the same."""
    seats: list[Seat]
    """Of all ranks."""


def claim_devices(task: Task, copy: int) -> Claim:
    if task.device == "cpu":
        hide_gpus()
        return Claim()
    platform = find_platform(platform_of(task.device))
    visible = matching(platform.gpus, task.device)
    share = partial(
        share_of, visible, devices=max(task.devices_per_node, 1), copy=copy, copies=task.copies
    )
    own = share(local_rank=local_rank() % task.ranks_per_node, ranks=task.ranks_per_node)
    # Programs written for torchrun, and some for MPI, pick their GPU among all of the node's.
    is_whole = not any(gpu.profile for gpu in own)
    picks_its_own = (
        task.kind == "command" and (is_torch_launch() or task.sees_all_gpus) and is_whole
    )
    bind(task.device, share(local_rank=0, ranks=1) if picks_its_own else own)
    others = ", ".join(sorted({gpu.profile or gpu.model for gpu in platform.gpus}))
    absence = platform.reason or f"there is only {others}"
    return Claim(visible, own, platform.driver, absence, sees_only_own=not picks_its_own)


def equip(task: Task, claim: Claim, world: World) -> Equipment:
    offers = world.allgather(
        {
            "node": node_name(),
            "own": {gpu.id: gpu.board for gpu in claim.own},
            "visible": [gpu.id for gpu in claim.visible],
            "absence": claim.absence,
            "seat": list(own_seat()),
        }
    )
    neighbours = {rank: offer for rank, offer in enumerate(offers) if offer["node"] == node_name()}
    used = {id: board for offer in neighbours.values() for id, board in offer["own"].items()}
    # The node's first rank reads everything, except GPUs that the scheduler hides from it.
    readers: dict[str, int] = {}
    for rank, offer in neighbours.items():
        for id in used.keys() & offer["visible"]:
            readers.setdefault(used[id], rank)
    tended = [gpu for gpu in claim.visible if gpu.id in used and readers[gpu.board] == world.rank]

    sensors = _gpu_sensors(tended, whole_node=len(tended) == len(used))
    if world.rank == min(neighbours):
        sensors += [replace(sensor, shared=not task.exclusive) for sensor in host_sensors()]
    boards = sorted({board for offer in offers for board in offer["own"].values()})
    seats = [Seat(*offer["seat"]) for offer in offers]
    return Equipment(claim.own, tended, sensors, boards, _shortage(task, offers), seats)


def _gpu_sensors(gpus: list[Gpu], *, whole_node: bool) -> list[Sensor]:
    found = [gpu.sensor() for gpu in gpus]
    covered = Counter(sensor.name for sensor in found)
    sensors = [
        replace(sensor, shared=sensor.shared or covered[sensor.name] < sensor.spans)
        for sensor in {sensor.name: sensor for sensor in found}.values()
    ]
    if whole_node and any(sensor.problem() for sensor in sensors):
        accelerators = cray_accelerator_sensors()
        if len(accelerators) == len(sensors) and not any(sensor.shared for sensor in sensors):
            return accelerators
    return sensors


def _shortage(task: Task, offers: list[dict[str, Any]]) -> str | None:
    if task.device == "cpu":
        return None
    used: dict[str, set[str]] = {}
    for offer in offers:
        if not offer["own"]:
            return f"no {task.device} device on {offer['node']}: {offer['absence']}"
        used.setdefault(offer["node"], set()).update(offer["own"])
    for node, ranks in Counter(offer["node"] for offer in offers).items():
        ids, planned = used[node], max(task.devices_per_node, 1) * ranks // task.ranks_per_node
        if len(ids) < planned:
            return (
                f"the placement needs {planned} {task.device} devices on each node, "
                f"but the ranks on {node} have {len(ids)}"
            )
    return None
