"""Waiting for the work that this process has queued on its GPUs, through whichever library.

The driver itself is asked, and only once the benchmark has loaded it.
"""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress

from scalewatch.probe.devices.through_torch import torch_cuda
from scalewatch.probe.errors import ProbeError

_CUDA = ("libcuda.so.1",)
_HIP = ("libamdhip64.so", *(f"libamdhip64.so.{major}" for major in range(5, 9)))


class GpuWork:
    def __init__(self, device: str) -> None:
        self._names = _HIP if device == "rocm" else _CUDA
        self._wait = _wait_hip if device == "rocm" else _wait_cuda
        self._driver: ctypes.CDLL | None = None

    def wait(self) -> None:
        self._driver = self._driver or _loaded(self._names)
        if self._driver:
            self._wait(self._driver)
        elif cuda := torch_cuda():  # It may bring its runtime under a name of its own.
            for index in range(cuda.device_count()):
                cuda.synchronize(index)


def _loaded(names: tuple[str, ...]) -> ctypes.CDLL | None:
    for name in names:
        with suppress(OSError):
            return ctypes.CDLL(name, os.RTLD_NOLOAD | os.RTLD_LAZY)
    return None


def _wait_cuda(cuda: ctypes.CDLL) -> None:
    """Waits for this thread's context, and for each device's primary one that is in use."""
    current, count = ctypes.c_void_p(), ctypes.c_int()
    if cuda.cuCtxGetCurrent(ctypes.byref(current)):
        return  # Loaded, but not started.
    if current:
        _check(cuda.cuCtxSynchronize())
    cuda.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        flags, is_active, primary = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
        cuda.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
        # Retaining one that nobody uses would create it, and take the device's memory.
        if not is_active or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(primary), device):
            continue
        if primary.value != current.value:
            cuda.cuCtxSetCurrent(primary)
            _check(cuda.cuCtxSynchronize())
            cuda.cuCtxSetCurrent(current)
        cuda.cuDevicePrimaryCtxRelease(device)


def _wait_hip(hip: ctypes.CDLL) -> None:
    current, count = ctypes.c_int(), ctypes.c_int()
    if hip.hipGetDeviceCount(ctypes.byref(count)) or hip.hipGetDevice(ctypes.byref(current)):
        return
    for device in range(count.value):
        hip.hipSetDevice(device)
        _check(hip.hipDeviceSynchronize())
    hip.hipSetDevice(current)


def _check(code: int) -> None:
    if code:
        raise ProbeError(f"the work on the GPU has failed, with its driver's error {code}")
