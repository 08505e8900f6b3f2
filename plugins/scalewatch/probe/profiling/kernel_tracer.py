"""Has torch's profiler list the GPU's kernels and copies, in a launch that is not timed."""

from __future__ import annotations

import sys
import warnings
from collections import defaultdict
from contextlib import suppress
from typing import Any

from scalewatch.probe.devices.through_torch import torch_cuda


class KernelTracer:
    """Sees every library's kernels, but only in a process in which torch has started on a GPU."""

    def __init__(self) -> None:
        self._region = 0
        self._profiler: Any = None
        self._sums: dict[tuple[int, str], tuple[int, float]] = defaultdict(lambda: (0, 0.0))

    def enter(self, region: int) -> None:
        """Counts what follows towards a region, or towards none if that is 0."""
        profiler, self._profiler = self._profiler, None
        # A site may forbid tracing, and the calls are worth counting anyway.
        with suppress(RuntimeError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if profiler:
                profiler.stop()
                self._add(profiler.events())
            if region and torch_cuda():
                self._region, self._profiler = region, _started(sys.modules["torch"])

    def kernels(self) -> list[tuple[int, str, int, float]]:
        """Lists each kernel's region, name, runs and seconds."""
        return [(*key, *sums) for key, sums in self._sums.items()]

    def _add(self, events: list[Any]) -> None:
        for event in events:
            # NCCL's kernels run for as long as they wait for other ranks.
            if event.device_type.name == "CUDA" and not event.name.startswith("nccl"):
                runs, seconds = self._sums[self._region, event.name]
                seconds += event.time_range.elapsed_us() / 1e6
                self._sums[self._region, event.name] = runs + 1, seconds


def _started(torch: Any) -> Any:
    if torch.autograd._profiler_enabled():  # The benchmark's own, and there can be only one.
        return None
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    profiler.start()
    return profiler
