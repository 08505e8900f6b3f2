"""NVIDIA's GPUs and MIG slices, through NVML."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Any

from scalewatch.probe.devices.binding import import_pynvml
from scalewatch.probe.devices.gpu import Gpu, Platform, Usability
from scalewatch.probe.devices.sensor import Sensor
from scalewatch.probe.errors import SensorError

pynvml = import_pynvml()

_INSTANT_POWER_FIELD = 186


def nvml(function: str, *arguments: Any) -> Any:
    try:
        return getattr(pynvml, function)(*arguments)
    except pynvml.NVMLError as error:
        raise SensorError(f"{function}: {error}") from None


def _optional(function: str, *arguments: Any) -> Any:
    """Makes a call that older drivers and smaller GPUs may lack."""
    try:
        return nvml(function, *arguments)
    except SensorError:
        return None


class NvidiaGpu:
    def __init__(self, index: int, handle: Any, parent: NvidiaGpu | None = None) -> None:
        self.index = index
        self.handle = handle
        # A slice has no energy or clocks of its own.
        self._whole = parent.handle if parent else handle
        self.id: str = _optional("nvmlDeviceGetUUID", handle) or str(index)
        self.selector = self.id
        self.board: str = parent.id if parent else self.id
        self.model: str = _optional("nvmlDeviceGetName", handle) or "NVIDIA GPU"
        profile = re.search(r"MIG (?:\d+c\.)?(\S+)", self.model)
        self.profile = f"mig-{profile[1].lower()}" if parent and profile else None
        self.aliases = [self.id]
        if parent:
            instance = _optional("nvmlDeviceGetGpuInstanceId", handle)
            compute = _optional("nvmlDeviceGetComputeInstanceId", handle)
            self.aliases.append(f"MIG-{parent.id}/{instance}/{compute}")

    def sensor(self) -> Sensor:
        shared = self.board != self.id
        counter = Sensor(self.board, "gpu", "nvml", self._joules, shared=shared)
        if counter.problem() is None:
            return counter
        for watts in (self._instant_watts, self._watts):
            sampled = Sensor(self.board, "gpu", "nvml power", watts, power=True, shared=shared)
            if sampled.problem() is None:
                return sampled
        return counter

    def clock(self) -> float:
        return float(nvml("nvmlDeviceGetClockInfo", self._whole, pynvml.NVML_CLOCK_GRAPHICS))

    def memory_used(self) -> float:
        return float(nvml("nvmlDeviceGetMemoryInfo", self.handle).used)

    def slices(self) -> list[NvidiaGpu] | None:
        """Lists its MIG slices, or returns None unless MIG is on."""
        mode = _optional("nvmlDeviceGetMigMode", self.handle)
        if not mode or not mode[0]:
            return None
        handles = (
            _optional("nvmlDeviceGetMigDeviceHandleByIndex", self.handle, place)
            for place in range(_optional("nvmlDeviceGetMaxMigDeviceCount", self.handle) or 0)
        )
        return [NvidiaGpu(self.index, handle, self) for handle in handles if handle is not None]

    def _joules(self) -> float:
        return float(nvml("nvmlDeviceGetTotalEnergyConsumption", self._whole)) / 1e3

    def _instant_watts(self) -> float:
        field = nvml("nvmlDeviceGetFieldValues", self._whole, [_INSTANT_POWER_FIELD])[0]
        if field.nvmlReturn != pynvml.NVML_SUCCESS:
            raise SensorError("this GPU does not report its instant power")
        return float(field.value.uiVal) / 1e3

    def _watts(self) -> float:
        return float(nvml("nvmlDeviceGetPowerUsage", self._whole)) / 1e3


def whole_gpus() -> list[NvidiaGpu]:
    nvml("nvmlInit")
    gpus = []
    for index in range(nvml("nvmlDeviceGetCount")):
        # Another job's GPU is counted, but refuses a handle.
        with suppress(SensorError):
            gpus.append(NvidiaGpu(index, nvml("nvmlDeviceGetHandleByIndex", index)))
    return gpus


def find_cuda() -> Platform:
    try:
        boards = whole_gpus()
    except SensorError as error:
        return Platform(Usability.NO_DRIVER, f"the NVIDIA driver does not start ({error})")
    driver = _optional("nvmlSystemGetDriverVersion")
    by_board = [[board] if (slices := board.slices()) is None else slices for board in boards]
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = _visible(by_board, wanted)
    if gpus:
        return Platform(Usability.USABLE, gpus=gpus, driver=driver)
    hidden = f' with CUDA_VISIBLE_DEVICES="{wanted}"' if any(by_board) else ""
    return Platform(
        Usability.NO_DEVICE, f"the NVIDIA driver shows no device{hidden}", driver=driver
    )


def _visible(by_board: list[list[NvidiaGpu]], wanted: str | None) -> list[Gpu]:
    everything = [gpu for gpus in by_board for gpu in gpus]
    if wanted is None:
        return list(everything)
    visible: list[Gpu] = []
    for entry in map(str.strip, wanted.split(",")):
        if entry.isdigit():
            found = by_board[int(entry)] if int(entry) < len(by_board) else []
        else:
            found = [
                gpu
                for gpu in everything
                if entry and any(name.startswith(entry) for name in (*gpu.aliases, gpu.board))
            ]
        # Like CUDA, stop at the first entry that names nothing.
        if not found:
            break
        visible += [gpu for gpu in found if gpu not in visible]
    return visible
