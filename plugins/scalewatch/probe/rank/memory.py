"""Peak memory of this process, on the host and on its GPUs, and waiting for those GPUs."""

from __future__ import annotations

import re
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any


def peak_memory() -> float:
    # ru_maxrss starts at the size of the launcher that forked us, and cannot be reset.
    with suppress(OSError):
        if peak := re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes()):
            return float(peak[1]) * 1024
    return in_bytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def in_bytes(maxrss: int) -> float:
    return float(maxrss if sys.platform == "darwin" else maxrss * 1024)


def reset_peaks() -> None:
    """Resets the peaks, for cases that share their processes."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    if cuda := torch_cuda():
        for index in range(cuda.device_count()):
            cuda.reset_peak_memory_stats(index)


def torch_cuda() -> Any:
    """Returns torch.cuda, if the benchmark has used it. ROCm builds have the same name."""
    cuda = sys.modules.get("torch.cuda")
    return cuda if cuda and cuda.is_initialized() else None


def peak_torch_memory() -> float | None:
    cuda = torch_cuda()
    return float(max(map(cuda.max_memory_allocated, range(cuda.device_count())))) if cuda else None


def wait_for_devices() -> None:
    if cuda := torch_cuda():
        for index in range(cuda.device_count()):
            cuda.synchronize(index)
