"""Measures one of asv-runner's benchmarks by asv's rules, with all ranks in step."""

from __future__ import annotations

import math
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from scalewatch.probe.asv_names import OWN_FIGURE
from scalewatch.probe.clock import Clock
from scalewatch.probe.errors import ProbeError
from scalewatch.probe.rank.memory import watch_descendants
from scalewatch.probe.rank.session import Session
from scalewatch.probe.rank.stopwatch import Stopwatch
from scalewatch.probe.results import CaseResult, Figure
from scalewatch.probe.samples import has_enough, median

_WARM_UP_SECONDS = 0.1
_MOST_ROUNDS = 30
# The part of the suite's own `timeout` after which no further round starts.
_SHARE_OF_TIMEOUT = 0.25


def measured(session: Session, benchmark: Any) -> CaseResult | None:
    """Measures a benchmark that has been set up. None means that it has skipped itself."""
    watch_descendants()
    stopwatch, kind = Stopwatch(session), type(benchmark).__name__
    values: list[Any] = []
    if kind in ("TimeBenchmark", "TimerawBenchmark"):
        _Timing(session, benchmark, stopwatch, is_raw=kind == "TimerawBenchmark").sample()
    else:
        stopwatch.round(lambda: values.append(benchmark.do_run()))
    stopwatch.close()
    result = stopwatch.tally().result(session.task.calls[0][0])
    if kind == "TimeBenchmark":
        return result
    if kind in ("TimerawBenchmark", "PeakMemBenchmark"):
        kept = ("time",) if kind == "TimerawBenchmark" else ("memory", "device_memory")
        return replace(result, figures=[each for each in result.figures if each.metric in kept])
    of_ranks = session.world.allgather(_number(values[0], benchmark.name))
    value = max(of_ranks) if kind == "MemBenchmark" else of_ranks[0]
    figure = Figure(OWN_FIGURE, value, str(benchmark.unit), rank_values=of_ranks)
    return None if math.isnan(value) else replace(result, figures=[figure])


def _number(value: Any, name: str) -> float:
    try:
        return median(value["samples"]) if isinstance(value, dict) else float(value)
    except (KeyError, TypeError, ValueError):
        raise ProbeError(f"{name} must return a number, not {value!r:.60}") from None


class _Timing:
    """As in asv, the collector is off, lazy results stay lazy, and `setup` precedes each call."""

    def __init__(
        self, session: Session, benchmark: Any, stopwatch: Stopwatch, *, is_raw: bool
    ) -> None:
        self._session, self._benchmark, self._stopwatch = session, benchmark, stopwatch
        params = benchmark._build_params()
        timer = (
            benchmark._get_timer(*params)
            if is_raw
            else timeit.Timer(partial(benchmark.func, *params), timer=benchmark.timer)
        )
        self._time: Callable[[int], float] = timer.timeit
        self._sets_up = bool(benchmark._setups) and not is_raw
        self._calls = 1 if self._sets_up else benchmark.number or 1
        self._calibrates = not (self._sets_up or benchmark.number)
        self._began = Clock.seconds()

    def sample(self) -> None:
        session, stopwatch = self._session, self._stopwatch
        least, most, seconds = self._limits()
        self._warm_up()
        while True:
            self._round()
            count, elapsed = len(stopwatch.samples), self._elapsed()
            if count < least:
                continue
            if elapsed >= seconds:
                return
            is_enough = count >= most or has_enough(
                stopwatch.samples, elapsed, rounds=None, max_time=seconds
            )
            needs_energy = stopwatch.could_fill_window(pausing=self._sets_up)
            needs_profile = session.recorder and session.recorder.is_short(stopwatch)
            if is_enough and not (needs_energy or needs_profile):
                return

    def _limits(self) -> tuple[int, int, float]:
        """Returns the fewest and the most rounds, and the seconds that end those between."""
        task, repeat = self._session.task, self._benchmark.repeat
        seconds = min(task.max_time, _SHARE_OF_TIMEOUT * (self._benchmark.timeout or math.inf))
        if task.rounds:
            return task.rounds, task.rounds, seconds
        if isinstance(repeat, (tuple, list)):
            return int(repeat[0]), int(repeat[1]), min(seconds, repeat[2])
        return int(repeat) or 1, int(repeat) or _MOST_ROUNDS, seconds

    def _warm_up(self) -> None:
        """Warms up, and finds how many calls fill the suite's `sample_time`."""
        asked, seconds = self._session.task.warmup, self._benchmark.warmup_time
        seconds = 0 if asked is not None else _WARM_UP_SECONDS if seconds < 0 else seconds
        for _ in range(asked or 0):
            self._round()
        wanted = self._benchmark.sample_time
        while self._calibrates and (taken := self._round()) < wanted:
            self._calls = math.ceil(self._calls * min(1.2 * wanted / max(taken, 1e-9), 10))
        while seconds and (not self._stopwatch.samples or self._elapsed() < seconds):
            self._round()
        self._stopwatch.forget()

    def _round(self) -> float:
        if self._sets_up:
            self._stopwatch.pause()
            self._benchmark.redo_setup()
        return self._stopwatch.round(self._work, self._calls)

    def _work(self) -> None:
        # The suite's own timer counts: it may be the CPU's clock, or that of a child process.
        began = Clock.seconds()
        seconds = self._time(self._calls)
        self._stopwatch.leave_out(Clock.seconds() - began - seconds)

    def _elapsed(self) -> float:
        slowest: float = max(self._session.world.allgather(Clock.seconds() - self._began))
        return slowest
