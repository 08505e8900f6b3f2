"""Benchmarks of the kind `perun:`. The probe takes perun's place, installed or not."""

from __future__ import annotations

import functools
import runpy
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from scalewatch.probe.clock import Clock
from scalewatch.probe.errors import ProbeError
from scalewatch.probe.rank.fixture import BenchmarkFixture
from scalewatch.probe.rank.imports import reseed
from scalewatch.probe.rank.lazy import DEFERRED, Finisher, is_used_up
from scalewatch.probe.rank.memory import (
    peak_memory,
    reset_peaks,
    watch_descendants,
)
from scalewatch.probe.rank.session import Session
from scalewatch.probe.rank.stopwatch import Stopwatch
from scalewatch.probe.task import CURRENT

Function = Callable[..., Any]
_MODULES = ("perun", "perun.api", "perun.api.decorator")


def measure(session: Session) -> None:
    task = session.task
    ((call, parameters),) = task.calls
    script = str(Path(task.target[0]).absolute())
    monitor = _Monitor(session, call)
    _stand_in_for_perun(monitor)
    watch_descendants()
    for number in range(-(task.warmup or 0), task.rounds or 1):
        monitor.warming_up = number < 0
        sys.argv = [script, *(f"--{name}={value}" for name, value in parameters.items())]
        reseed(session.own_rank)
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as ending:
            if ending.code not in (None, 0):
                raise
    monitor.finish()


class _Monitor:
    """Times each call of a monitored function as a round of that function's case."""

    def __init__(self, session: Session, call: int) -> None:
        self.warming_up = False
        self._session, self._call = session, call
        self._stopwatches: dict[str, Stopwatch] = {}
        self._peaks: dict[str, float] = {}
        self._reported: list[str] = []
        self._active: list[str] = []

    def decorator(self, region_name: str | None = None) -> Callable[[Function], Function]:
        def decorate(function: Function) -> Function:
            name = region_name or function.__name__

            @functools.wraps(function)
            def monitored(*args: Any, **kwargs: Any) -> Any:
                return self._run(name, functools.partial(function, *args, **kwargs))

            return monitored

        return decorate

    def finish(self) -> None:
        self._agree_on(None)
        task = self._session.task
        if not (self._reported or task.finished or task.failed):
            raise ProbeError(f"{task.target[0]} called no function that carries @monitor()")
        for name, stopwatch in self._stopwatches.items():
            self._report(name)
            stopwatch.close()

    def _run(self, name: str, work: Callable[[], Any]) -> Any:
        if name in self._session.task.failed:
            return None
        if name in self._active:
            return work()  # recursion is part of the outer call
        if self._session.task.stretch:
            return self._stretch(name, work)
        began = Clock.seconds()
        self._agree_on(name)
        self._active.append(name)
        self._note_current()
        if self.warming_up or name in self._session.task.finished:
            result = work()
            inside = Clock.seconds() - began
        else:
            result, inside = self._measure(name, work)
        self._active.pop()
        self._note_current()
        for outer in self._stopwatches.keys() & self._active:
            self._stopwatches[outer].leave_out(Clock.seconds() - began - inside)
        return result

    def _stretch(self, name: str, work: Callable[[], Any]) -> Any:
        """Measures work as a benchmark.

        Monitored functions within it are dealt with during its warm-up call.
        """
        if name in self._session.task.finished or name in self._reported:
            return work()
        place = len(self._reported)
        self._reported.append(name)
        benchmark = BenchmarkFixture(self._session, name)
        result = benchmark(work)
        self._session.report(place, replace(benchmark.result(self._call), name=name))
        return result

    def _measure(self, name: str, work: Callable[[], Any]) -> tuple[Any, float]:
        """Runs the work, and returns its result and the seconds that this rank spent in it."""
        outcome: list[tuple[Any, float]] = []

        def timed() -> None:
            start = Clock.seconds()
            result = work()
            if is_used_up(result):
                raise ProbeError(
                    f"{name} returns a {type(result).__name__}, whose work would be done after "
                    "the monitored call; monitor a function that awaits or iterates it"
                )
            stopwatch.wait_for_gpus()
            returned = Clock.seconds()
            finisher = Finisher(DEFERRED)  # The script itself drives its coroutines and streams.
            finisher.finish(result)
            if not finisher.finished:
                stopwatch.leave_out(Clock.seconds() - returned)
            outcome.append((result, Clock.seconds() - start))

        if name not in self._stopwatches:
            self._stopwatches[name] = Stopwatch(self._session)
        stopwatch = self._stopwatches[name]
        if self._active == [name]:
            reset_peaks()
        stopwatch.round(timed)
        stopwatch.pause()
        self._peaks[name] = max(self._peaks.get(name, 0), peak_memory())
        # Reported early, so that a later crash does not cost it, but not a thousand times.
        rounds = len(stopwatch.samples)
        if rounds & (rounds - 1) == 0:
            self._report(name)
        return outcome[0]

    def _report(self, name: str) -> None:
        if name not in self._reported:
            self._reported.append(name)
        stopwatch = self._stopwatches[name]
        case = stopwatch.tally(memory=self._peaks.get(name)).result(self._call)
        case = replace(case, name=name, needs_stretching=stopwatch.could_fill_window(pausing=False))
        self._session.report(self._reported.index(name), case)

    def _note_current(self) -> None:
        # Between barriers, so that the note holds for every rank.
        self._session.world.barrier()
        self._session.note(CURRENT, {"name": self._active[-1] if self._active else None})
        self._session.world.barrier()

    def _agree_on(self, name: str | None) -> None:
        names = self._session.world.allgather(name)
        if len(set(names)) > 1:
            reached = " and ".join(sorted(each or "the script's end" for each in set(names)))
            raise ProbeError(
                f"the ranks reached {reached} at once; every rank must call the monitored "
                "functions, in the same order"
            )


def _stand_in_for_perun(monitor: _Monitor) -> None:
    def whole_run(*_: Any, **__: Any) -> Callable[[Function], Function]:
        return monitor.decorator()

    def ignore(*_: Any, **__: Any) -> None:
        """Ignores callbacks, which expect perun's own data."""

    for name in _MODULES:
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(
            monitor=monitor.decorator,
            perun=whole_run,
            register_callback=ignore,
            register_live_callback=ignore,
        )
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
