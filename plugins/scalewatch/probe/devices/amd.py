"""AMD's GPUs: listed by the kernel's driver, with energy from AMD SMI where it is installed."""

from __future__ import annotations

import functools
import os
import time
from contextlib import suppress
from typing import Any

from scalewatch.probe.devices.gpu import Gpu, Platform, Usability
from scalewatch.probe.devices.sensor import Sensor
from scalewatch.probe.errors import SensorError
from scalewatch.probe.host import read_attribute, read_number, sysfs

_TWO_DIE_MODELS = (0x7408, 0x740C)  # the PCI ids of MI250X and MI250


class AmdGpu:
    def __init__(self, index: int, properties: dict[str, int]) -> None:
        self.selector = str(index)
        self.alias = f"GPU-{properties.get('unique_id', 0):016x}"
        place = properties.get("location_id", 0)
        domain = properties.get("domain", 0)
        self.id = self.board = f"{domain:04x}:{place >> 8:02x}:{place >> 3 & 31:02x}.{place & 7}"
        self.profile: str | None = None
        self.has_two_dies = properties.get("device_id") in _TWO_DIE_MODELS
        self._folder = sysfs(f"class/drm/renderD{properties.get('drm_render_minor')}/device")
        self.model = f"AMD GPU {properties.get('device_id', 0):#x}"
        with suppress(SensorError):
            self.model = read_attribute(self._folder / "product_name") or self.model
        self.reporting_die = self
        """The even die of an MI250 reports the energy of both."""

    def sensor(self) -> Sensor:
        counter, sampled = self._sensors()
        # On some GPUs, reading the counter succeeds though it never moves.
        if sampled.problem() or (not counter.problem() and _moves(counter)):
            return counter
        return sampled

    def reports_nothing(self) -> bool:
        working = next((each for each in self._sensors() if not each.problem()), None)
        return working is None or working.read() == 0

    def _sensors(self) -> tuple[Sensor, Sensor]:
        die, spans = self.reporting_die, 2 if self.has_two_dies else 1
        return (
            Sensor(die.id, "gpu", "amdsmi", die._joules, spans=spans),
            Sensor(die.id, "gpu", "hwmon power", die._watts, power=True, spans=spans),
        )

    def clock(self) -> float:
        return self._hwmon("freq1_input") / 1e6

    def memory_used(self) -> float:
        return read_number(self._folder / "mem_info_vram_used")

    def _joules(self) -> float:
        library = _amdsmi()
        try:
            count = library.amdsmi_get_energy_count(_handle(self.id))
        except library.AmdSmiException as error:
            raise SensorError(f"amdsmi_get_energy_count: {error}") from None
        # The key was `power` before ROCm 6.2.1.
        accumulated = count.get("energy_accumulator", count.get("power"))
        return float(accumulated * count["counter_resolution"]) / 1e6

    def _watts(self) -> float:
        return self._hwmon("power1_average", "power1_input") / 1e6

    def _hwmon(self, *names: str) -> float:
        for name in names:
            for file in self._folder.glob(f"hwmon/hwmon*/{name}"):
                return read_number(file)
        raise SensorError(f"{self._folder} has no hwmon file {names[0]}")


def _moves(counter: Sensor) -> bool:
    """Watches a counter for a moment. Even an idle GPU uses energy."""
    with suppress(SensorError):
        first, deadline = counter.read(), time.monotonic() + 2 * counter.tick
        while time.monotonic() < deadline:
            time.sleep(0.002)
            if counter.read() != first:
                return True
    return False


@functools.cache
def _amdsmi() -> Any:
    try:
        import amdsmi

        amdsmi.amdsmi_init()
    # Without ROCm's libraries, the import raises KeyError or OSError.
    except Exception as error:
        raise SensorError(f"AMD SMI is not usable ({error!r}); install ROCm's amdsmi") from None
    return amdsmi


@functools.cache
def _handle(address: str) -> Any:
    library = _amdsmi()
    for handle in library.amdsmi_get_processor_handles():
        if library.amdsmi_get_gpu_device_bdf(handle).lower() == address:
            return handle
    raise SensorError(f"AMD SMI does not list the GPU at {address}")


def find_rocm() -> Platform:
    topology = sysfs("class/kfd/kfd/topology/nodes")
    if not topology.is_dir():
        return Platform(
            Usability.NO_DRIVER, f"the amdgpu driver is not loaded ({topology} is missing)"
        )
    gpus: list[AmdGpu] = []
    previous: tuple[int, AmdGpu] | None = None
    for number in sorted(int(node.name) for node in topology.iterdir()):
        try:
            lines = read_attribute(topology / str(number) / "properties").splitlines()
        except SensorError:
            continue  # another job's GPU
        properties = {key: int(value) for key, value in map(str.split, lines)}
        if not properties.get("simd_count"):
            continue  # a CPU
        gpu = AmdGpu(len(gpus), properties)
        if previous and previous[0] == number - 1 and _is_second_die(gpu, previous[1]):
            gpu.reporting_die = previous[1]
        gpus.append(gpu)
        previous = number, gpu

    driver = None
    with suppress(SensorError):
        driver = read_attribute(sysfs("module/amdgpu/version"))
    if visible := _visible(gpus):
        return Platform(Usability.USABLE, gpus=visible, driver=driver)
    hidden = " that ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES allow" if gpus else ""
    return Platform(
        Usability.NO_DEVICE, f"the amdgpu driver shows no device{hidden}", driver=driver
    )


def _is_second_die(gpu: AmdGpu, before: AmdGpu) -> bool:
    """Recognises a second die: it reports nothing, whatever number a job's cgroup gives it."""
    if not (gpu.has_two_dies and before.has_two_dies and before.reporting_die is before):
        return False
    return gpu.reports_nothing()


def _visible(gpus: list[AmdGpu]) -> list[Gpu]:
    lower = os.environ.get("ROCR_VISIBLE_DEVICES")
    upper = os.environ.get("HIP_VISIBLE_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES"))
    # Slurm gives all three the same value, and means it once.
    for wanted in dict.fromkeys(value for value in (lower, upper) if value is not None):
        names = {str(place): gpu for place, gpu in enumerate(gpus)}
        names.update((gpu.alias, gpu) for gpu in gpus)
        entries = dict.fromkeys(map(str.strip, wanted.split(",")))
        gpus = [names[entry] for entry in entries if entry in names]
    return list(gpus)
