"""The ways in which a rank is sampled. Each writes the files that `raw_samples` reads."""

from __future__ import annotations

import ctypes
import os
import resource
import signal
import sys
from collections import defaultdict
from pathlib import Path
from time import process_time
from types import FrameType
from typing import Protocol

from scalewatch.probe.clock import Clock
from scalewatch.probe.profiling.library import SAMPLES_VARIABLE
from scalewatch.probe.profiling.python_frames import show_python_frames

_INTERVAL = 0.004507


class Sampler(Protocol):
    def enter(self, region: int) -> None:
        """Counts what follows towards a region, or towards none if that is 0."""

    def write(self) -> None: ...


def sampler_for(kind: str, prefix: Path, library_folder: str) -> Sampler:
    """Picks the best sampler that works here. Its files' names begin with `prefix`."""
    if kind == "command":
        return _OfChildren(prefix, library_folder)
    library = ctypes.CDLL(None)
    if hasattr(library, "scalewatch_prepare") and library.scalewatch_prepare():
        return _Preloaded(library, prefix)
    return _PurePython(prefix)


class _Preloaded:
    def __init__(self, library: ctypes.CDLL, prefix: Path) -> None:
        self._library, self._prefix = library, prefix
        show_python_frames(library)

    def enter(self, region: int) -> None:
        self._library.scalewatch_enter(region)

    def write(self) -> None:
        self._library.scalewatch_write(os.fsencode(f"{self._prefix}{os.getpid()}"))


class _OfChildren:
    """Has a command's processes sample themselves, and notes the processor time of them all."""

    def __init__(self, prefix: Path, library_folder: str) -> None:
        self._prefix, self._folder, self._busy = prefix, library_folder, 0.0

    def enter(self, region: int) -> None:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._busy = usage.ru_utime + usage.ru_stime - self._busy
        if not region:
            os.environ.pop(SAMPLES_VARIABLE, None)
        elif self._folder:
            os.environ[SAMPLES_VARIABLE] = str(self._prefix)
            paths = [f"{self._folder}/python", os.environ.get("PYTHONPATH")]
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def write(self) -> None:
        Path(f"{self._prefix}total").write_text(f"total\t{self._busy * 1e9:.0f}\n")


class _PurePython:
    """Samples Python's frames alone, for nodes without a compiler.

    Python handles a signal only once a native call has returned, so counting samples would
    miss those calls. Each is weighted by the time since the last instead.
    """

    def __init__(self, prefix: Path) -> None:
        self._prefix, self._region, self._left = prefix, 0, _INTERVAL / 2
        self._samples: dict[tuple[int, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._descheduled: dict[int, float] = defaultdict(float)
        self._clocks = _clocks()
        self._busy = self._blocked = 0.0

    def enter(self, region: int) -> None:
        if self._region:
            self._left = signal.setitimer(signal.ITIMER_REAL, 0)[0] or _INTERVAL
            self._account()
        self._region, self._clocks = region, _clocks()
        if region:
            signal.signal(signal.SIGALRM, self._sample)
            signal.siginterrupt(signal.SIGALRM, False)
            signal.setitimer(signal.ITIMER_REAL, self._left, _INTERVAL)

    def write(self) -> None:
        lines = [f"process\t{os.getpid()}\t0\t{sys.executable}\n", "python only\n"]
        lines += [f"descheduled\t{at}\t{s * 1e9:.0f}\n" for at, s in self._descheduled.items()]
        for (region, frames), (busy, blocked) in self._samples.items():
            lines.append(f"sample\t{region}\t{busy * 1e9:.0f}\t{blocked * 1e9:.0f}\t\n{frames}")
        Path(f"{self._prefix}{os.getpid()}").write_bytes(os.fsencode("".join(lines)))

    def _account(self) -> None:
        before, self._clocks = self._clocks, _clocks()
        wall, on_cpu, blockings = (now - then for now, then in zip(self._clocks, before))
        self._busy += min(wall, on_cpu)
        if blockings:
            self._blocked += max(wall - on_cpu, 0)
        else:
            self._descheduled[self._region] += max(wall - on_cpu, 0)

    def _sample(self, _: int, frame: FrameType | None) -> None:
        if not self._region:
            return
        self._account()
        lines = []
        while frame and not frame.f_code.co_filename.endswith("/probe/rank/stopwatch.py"):
            code = frame.f_code
            lines.append(f'  File "{code.co_filename}", line {frame.f_lineno} in {code.co_name}\n')
            frame = frame.f_back
        seconds = self._samples[self._region, "".join(lines)]
        seconds[:] = seconds[0] + self._busy, seconds[1] + self._blocked
        self._busy = self._blocked = 0.0


def _clocks() -> tuple[float, float, float]:
    usage = resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF))
    return Clock.seconds(), process_time(), usage.ru_nvcsw
