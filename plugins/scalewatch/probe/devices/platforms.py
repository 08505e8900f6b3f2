"""Finding a platform's GPUs, and giving each rank its own."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from scalewatch.probe.devices.gpu import Gpu, Platform, Usability

PLATFORMS = {"cuda": ("x86_64", "aarch64", "ppc64le"), "rocm": ("x86_64",)}
"""The architectures that each exists for."""


def platform_of(device: str) -> str:
    return "rocm" if device == "rocm" else "cuda"


def find_platform(name: str) -> Platform:
    system = os.uname()
    if sys.platform != "linux" or system.machine not in PLATFORMS[name]:
        reason = f"{name} does not exist for {system.sysname} on {system.machine}"
        return Platform(Usability.UNSUPPORTED, reason)
    if name == "rocm":
        from scalewatch.probe.devices.amd import find_rocm

        return find_rocm()

    import ctypes

    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError as error:
        return Platform(Usability.NO_DRIVER, f"the NVIDIA driver is not installed ({error})")
    from scalewatch.probe.devices.nvidia import find_cuda

    return find_cuda()


def matching(gpus: Sequence[Gpu], device: str) -> list[Gpu]:
    if device.startswith("mig-"):
        return [gpu for gpu in gpus if gpu.profile == device]
    # Under Kubernetes' single strategy, slices are handed out as if they were whole GPUs.
    return [gpu for gpu in gpus if gpu.profile is None] or list(gpus)


def share_of(
    gpus: Sequence[Gpu], *, local_rank: int, ranks: int, devices: int, copy: int, copies: int
) -> list[Gpu]:
    """Returns one rank's part of the `devices` that the `ranks` of its copy have on this node."""
    # With fewer in sight, the scheduler has already divided them among copies or ranks.
    first = copy * devices if len(gpus) >= copies * devices else 0
    of_copy = list(gpus[first : first + devices])
    start = local_rank * len(of_copy) // ranks
    end = max(start + 1, (local_rank + 1) * len(of_copy) // ranks)
    return of_copy[start:end] if len(of_copy) == devices else of_copy


def hide_gpus() -> None:
    """Hides all GPUs, or code that takes any it finds would be stored as running on the CPU."""
    os.environ.update(CUDA_VISIBLE_DEVICES="-1", HIP_VISIBLE_DEVICES="-1")


def bind(device: str, gpus: Sequence[Gpu]) -> None:
    """Hide all other GPUs from this process and its children."""
    selectors = ",".join(gpu.selector for gpu in gpus)
    if device == "rocm":
        os.environ["ROCR_VISIBLE_DEVICES"] = selectors
        # These count among the devices that ROCR_VISIBLE_DEVICES leaves.
        for name in ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"):
            os.environ.pop(name, None)
    else:
        os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        os.environ["CUDA_VISIBLE_DEVICES"] = selectors
