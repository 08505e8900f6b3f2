"""What torch knows of the GPUs, without importing it for a benchmark that has not."""

from __future__ import annotations

import sys
from typing import Any


def torch_cuda() -> Any:
    """Returns torch.cuda, if the benchmark has used it. ROCm builds have the same name."""
    cuda = sys.modules.get("torch.cuda")
    return cuda if cuda and cuda.is_initialized() else None


def peak_torch_memory() -> float | None:
    cuda = torch_cuda()
    return float(max(map(cuda.max_memory_allocated, range(cuda.device_count())))) if cuda else None


def reset_peak_torch_memory() -> None:
    if cuda := torch_cuda():
        for index in range(cuda.device_count()):
            cuda.reset_peak_memory_stats(index)
