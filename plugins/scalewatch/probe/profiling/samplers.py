"""The ways in which a rank is watched."""

from __future__ import annotations

import ctypes
import json
import os
import resource
import signal
from pathlib import Path
from time import process_time
from types import FrameType
from typing import Protocol

from scalewatch.probe.clock import Clock
from scalewatch.probe.commit_imports import ahead_of
from scalewatch.probe.ownership import remove_tree
from scalewatch.probe.profiling.call_counter import CallCounter
from scalewatch.probe.profiling.critical_path import CriticalPath
from scalewatch.probe.profiling.kernel_tracer import KernelTracer
from scalewatch.probe.profiling.library import (
    COUNTS_VARIABLE,
    RECORDS_VARIABLE,
    SAMPLES_VARIABLE,
)
from scalewatch.probe.profiling.peaks import alive_at_peak
from scalewatch.probe.profiling.python_frames import show_python_frames
from scalewatch.probe.profiling.raw_samples import (
    PythonFrame,
    Slice,
    Trace,
    Traces,
    read_processes,
)
from scalewatch.probe.profiling.recordings import RankRecordings, Recording

_INTERVAL = 0.004507
_CUT_SHORT = "A process outgrew the profiler's log, so its last part was not seen"


class Sampler(Protocol):
    takes_samples: bool
    """Whether it needs the timed region to last for a while."""

    def enter(self, region: int) -> None:
        """Counts what follows towards a region, or towards none if that is 0."""

    def fill(self, by_place: dict[int, Recording]) -> RankRecordings:
        """Ends, and puts what it has seen into the recordings."""


def sampler_for(kind: str, cores: int, folder: Path, library_folder: str) -> Sampler:
    """Picks the best sampler that works here. Its processes leave their logs in `folder`."""
    records, is_command = os.environ[RECORDS_VARIABLE], kind == "command"
    folder.mkdir()
    if library_folder:
        os.environ["PYTHONPATH"] = ahead_of(os.environ, f"{library_folder}/python")
    if records == "calls":
        return _Counting(folder, is_command=is_command)
    logs = _Logs(folder, cores, is_of_memory=records == "memory")
    if is_command:
        return _OfCommand(logs)
    library = ctypes.CDLL(None)
    if hasattr(library, "scalewatch_prepare") and library.scalewatch_prepare(logs.prefix):
        return _Preloaded(library, logs)
    return _PurePython()


class _Logs:
    """The files into which the preloaded library writes, one for each process."""

    def __init__(self, folder: Path, cores: int, *, is_of_memory: bool) -> None:
        self._folder, self._cores, self.is_of_memory = folder, cores, is_of_memory
        self.prefix = os.fsencode(f"{folder}/")

    def include_children(self) -> None:
        os.environ[SAMPLES_VARIABLE] = os.fsdecode(self.prefix)

    def fill(
        self, by_place: dict[int, Recording], command: tuple[float, float] | None = None
    ) -> RankRecordings:
        """Reads them. `command` is when that ran, if the rank was not sampled itself."""
        os.environ.pop(SAMPLES_VARIABLE, None)
        traces = Traces()
        processes = read_processes(list(self._folder.iterdir()), traces)
        remove_tree(self._folder)
        path = CriticalPath(processes, list(traces), self._cores)
        slices = path.of_command(*command) if command else path.of_rank(os.getpid())
        blocks = [block for each in processes for block in each.blocks]
        speaking = [each for each in processes if command or each.pid == os.getpid()]
        traffic = [use for each in speaking for use in each.traffic]
        for each in by_place.values():
            each.add_slices(slices)
            each.held = list(alive_at_peak(blocks, each.began, each.ended).items())
            each.traffic = [use[1:] for use in traffic if use[0] in each.regions]
        # A program from elsewhere than the build is still the best that there is to name.
        programs = {
            each.program
            for each in speaking
            if each.traffic or not each.program.startswith(("/usr/bin/", "/bin/"))
        }
        return RankRecordings(
            by_place,
            list(traces),
            sorted(programs),
            unseen_busy=None if processes else 0.0,
            blind_spots=[_CUT_SHORT] * any(each.is_cut_short for each in processes),
        )


class _Preloaded:
    def __init__(self, library: ctypes.CDLL, logs: _Logs) -> None:
        self._library, self._logs = library, logs
        self.takes_samples = not logs.is_of_memory
        show_python_frames(library)
        logs.include_children()

    def enter(self, region: int) -> None:
        self._library.scalewatch_enter(region)

    def fill(self, by_place: dict[int, Recording]) -> RankRecordings:
        self._library.scalewatch_finish()
        return self._logs.fill(by_place)


class _OfCommand:
    """Has a command's processes sample themselves, and notes the processor time of them all."""

    takes_samples = False

    def __init__(self, logs: _Logs) -> None:
        self._logs, self._busy = logs, 0.0
        self._moments: list[float] = []

    def enter(self, region: int) -> None:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._busy = usage.ru_utime + usage.ru_stime - self._busy
        self._moments.append(Clock.seconds())
        self._logs.include_children()

    def fill(self, by_place: dict[int, Recording]) -> RankRecordings:
        filled = self._logs.fill(by_place, (self._moments[0], self._moments[-1]))
        if filled.unseen_busy is not None:
            filled.unseen_busy = self._busy
        return filled


class _Counting:
    takes_samples = False

    def __init__(self, folder: Path, *, is_command: bool) -> None:
        self._folder = folder
        self._counter = None if is_command else CallCounter()
        self._tracer = KernelTracer()
        if is_command:
            os.environ[COUNTS_VARIABLE] = str(folder)

    def enter(self, region: int) -> None:
        if self._counter:
            self._counter.enter(0)  # Or the calls of torch's profiler would count.
            self._tracer.enter(region)
            self._counter.enter(region)

    def fill(self, by_place: dict[int, Recording]) -> RankRecordings:
        os.environ.pop(COUNTS_VARIABLE, None)
        counts = self._counter.counts() if self._counter else []
        for file in self._folder.glob("*.json"):
            counts += json.loads(file.read_bytes())
        for each in by_place.values():
            each.counts = [function for function in counts if function[0] in each.regions]
            each.kernels = [use[1:] for use in self._tracer.kernels() if use[0] in each.regions]
        return RankRecordings(by_place)


class _PurePython:
    """Samples the Python frames of the main thread alone, for nodes without a compiler.

    Python handles a signal only once a native call has returned, so counting samples would
    miss those calls. Each is weighted by the time since the last instead.
    """

    takes_samples = True

    def __init__(self) -> None:
        self._region, self._left = 0, _INTERVAL / 2
        self._traces = Traces()
        self._slices: list[Slice] = []
        self._clocks = _clocks()
        self._busy = self._blocked = self._queued = 0.0

    def enter(self, region: int) -> None:
        if self._region:
            self._left = signal.setitimer(signal.ITIMER_REAL, 0)[0] or _INTERVAL
            self._account()
        self._region, self._clocks = region, _clocks()
        if region:
            signal.signal(signal.SIGALRM, self._sample)
            signal.siginterrupt(signal.SIGALRM, False)
            signal.setitimer(signal.ITIMER_REAL, self._left, _INTERVAL)

    def fill(self, by_place: dict[int, Recording]) -> RankRecordings:
        for each in by_place.values():
            each.add_slices(self._slices)
        return RankRecordings(by_place, list(self._traces), is_python_only=True)

    def _account(self) -> None:
        before, self._clocks = self._clocks, _clocks()
        wall, on_cpu, blockings = (now - then for now, then in zip(self._clocks, before))
        self._busy += min(wall, on_cpu)
        if blockings:
            self._blocked += max(wall - on_cpu, 0)
        else:
            self._queued += max(wall - on_cpu, 0)

    def _sample(self, _: int, frame: FrameType | None) -> None:
        if not self._region:
            return
        self._account()
        frames = []
        while frame and not frame.f_code.co_filename.endswith("/probe/rank/stopwatch.py"):
            code = frame.f_code
            frames.append(PythonFrame(code.co_filename, frame.f_lineno or 0, code.co_name))
            frame = frame.f_back
        chain = (self._traces[Trace(python=tuple(frames))],)
        seconds = self._busy, self._blocked, self._queued, self._busy
        self._slices.append(Slice(0, 0, chain, *seconds, self._region))
        self._busy = self._blocked = self._queued = 0.0


def _clocks() -> tuple[float, float, float]:
    usage = resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF))
    return Clock.seconds(), process_time(), usage.ru_nvcsw
