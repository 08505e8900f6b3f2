"""The `benchmark` argument of a benchmark, with pytest-benchmark's calling convention."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, repeat
from typing import Any

from scalewatch.probe.energy.totals import ENERGY_METRICS
from scalewatch.probe.errors import ProbeError
from scalewatch.probe.rank.communicator import communicator
from scalewatch.probe.rank.lazy import driver_of, finish, finish_keeping
from scalewatch.probe.rank.memory import watch_descendants
from scalewatch.probe.rank.session import Session
from scalewatch.probe.rank.stopwatch import Stopwatch
from scalewatch.probe.results import CaseResult, Figure
from scalewatch.probe.samples import has_enough

_BUILT_IN = ("time", "memory", "device_memory", "copy_time", *ENERGY_METRICS)
# Seconds that a round lasts at least, so that what lies between rounds does not matter: a
# barrier; for a sensor, its energy too; for copies, their meeting through files.
_ROUND = 0.005
_ROUND_WITH_SENSOR = 0.02
_ROUND_WITH_COPIES = 0.2


class _Loop:
    """Calls a function several times, finishes any lazy work, and keeps the last result."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        self._call = partial(function, *args, **kwargs) if args or kwargs else function
        self.result: Any = None

    def of(self, calls: int) -> Callable[[], None]:
        # Freeing the previous result is not timed, nor does it add to the next call's peak.
        self.result = None
        return partial(self._run, calls)

    def _run(self, calls: int) -> None:
        call = self._call
        self.result = call()
        if driver_of(self.result):
            for _ in repeat(None, calls - 1):
                finish(self.result)
                self.result = call()
            self.result = finish_keeping(self.result, call)
        elif calls > 1:
            self.result = None
            self._run_plainly(*divmod(calls - 2, 10))

    def _run_plainly(self, tens: int, ones: int) -> None:
        call = self._call
        # Unrolled, since the loop itself costs a third of an empty call.
        for _ in repeat(None, tens):
            call(); call(); call(); call(); call(); call(); call(); call(); call(); call()  # noqa: E702  # fmt: skip
        for _ in repeat(None, ones):
            call()
        self.result = call()


class BenchmarkFixture:
    enabled = True
    disabled = False

    def __init__(self, session: Session, name: str) -> None:
        self.name = name
        self.group: str | None = None
        self.extra_info: dict[str, Any] = {}
        self.device = "cpu" if session.task.device == "cpu" else "cuda"
        """As torch spells it, which is `cuda` for ROCm and MIG too. Other GPUs are hidden."""
        self.operations: float | None = None
        """Floating-point operations per call, over all ranks."""
        self._session = session
        self._stopwatch: Stopwatch | None = None
        self._recorded: dict[str, Figure] = {}
        self._needs_stretching = False
        watch_descendants()

    @property
    def comm(self) -> Any:
        """Returns MPI.COMM_WORLD."""
        return communicator()

    @property
    def stats(self) -> Any:
        """Returns timings as pytest-benchmark does: `stats["mean"]` or `stats.stats.mean`."""
        from scalewatch.probe.rank.summary import Summary

        return Summary(self._stopwatch.samples) if self._stopwatch else None

    def __call__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        task = self._session.task
        stopwatch = self._start()
        loop = _Loop(function, args, kwargs)
        for _ in range(1 if task.warmup is None else task.warmup):
            loop.of(1)()
        calls = self._calibrate(stopwatch, loop)
        while not has_enough(
            stopwatch.samples, stopwatch.window.seconds, rounds=task.rounds, max_time=task.max_time
        ):
            stopwatch.round(loop.of(calls), calls)
        while stopwatch.is_short:
            stopwatch.round(loop.of(calls), calls, keep=task.rounds is None)
        stopwatch.close()
        return loop.result

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Makes exactly the calls asked for. `setup` may return `(args, kwargs)`."""
        if rounds < 1 or iterations < 1 or warmup_rounds < 0:
            raise ValueError("rounds and iterations start at 1, and warmup_rounds at 0")
        if setup and iterations > 1:
            raise ValueError("a setup function needs iterations=1")
        stretch, has_untimed_parts = self._session.task.stretch, bool(setup or teardown)
        if stretch and not has_untimed_parts:
            return self(target, *args, **(kwargs or {}))
        stopwatch = self._start()
        plans = self._session.world.allgather([rounds, warmup_rounds, iterations])
        if any(plan != plans[0] for plan in plans):
            raise ValueError("the ranks ask for different numbers of rounds or iterations")
        loop = None
        for number in count(-warmup_rounds):
            if number >= rounds and not (stretch and stopwatch.could_fill_window(pausing=True)):
                break
            loop = None  # frees the previous round's result before the next set-up
            own_args, own_kwargs = (setup() if setup else None) or (args, kwargs or {})
            loop = _Loop(target, own_args, own_kwargs)
            if number < 0:
                loop.of(iterations)()
            else:
                stopwatch.round(loop.of(iterations), iterations)
            if has_untimed_parts:
                stopwatch.pause()
            if teardown:
                teardown(*own_args, **own_kwargs)
        stopwatch.close()
        self._needs_stretching = stopwatch.could_fill_window(pausing=has_untimed_parts)
        return loop.result if loop else None

    def record(self, name: str, value: Any, *, unit: str = "", better: str = "lower") -> None:
        """Track a further figure. Where several ranks record it, the lowest one counts."""
        if not name or not isinstance(name, str) or name in _BUILT_IN:
            raise ValueError(f"cannot record {name!r}: choose a name that is not a built-in metric")
        if better not in ("lower", "higher"):
            raise ValueError(f'better is "lower" or "higher", not {better!r}')
        if not math.isfinite(float(value)):
            raise ValueError(f"cannot record {name}: it is {float(value)}")
        self._recorded[name] = Figure(name, float(value), str(unit), better)

    def result(self, call: int) -> CaseResult:
        """Returns the case's result to the probe, once the benchmark has returned. Collective."""
        if self._stopwatch is None or not self._stopwatch.samples:
            raise ProbeError(
                f"{self.name} timed nothing: it must call benchmark(function, ...) on every rank"
            )
        extras = {
            str(name): Figure(str(name), float(value), source="extra_info")
            for name, value in self.extra_info.items()
            if _is_figure(value) and name not in _BUILT_IN
        }
        labels = {name: value for name, value in self.extra_info.items() if str(name) not in extras}
        if self.group:
            labels["group"] = self.group
        if labels:
            self._session.describe({f"{self.name} {k}": str(v)[:200] for k, v in labels.items()})
        case = self._stopwatch.tally([*{**extras, **self._recorded}.values()]).result(call)
        operations = None if self.operations is None else float(self.operations)
        return replace(case, operations=operations, needs_stretching=self._needs_stretching)

    def _start(self) -> Stopwatch:
        if self._stopwatch:
            raise ProbeError(f"{self.name} calls benchmark twice; make it two benchmarks")
        self._stopwatch = Stopwatch(self._session)
        return self._stopwatch

    def _calibrate(self, stopwatch: Stopwatch, loop: _Loop) -> int:
        """Finds the calls per round. The trial that is long enough stays, as the first round."""
        wanted = _ROUND_WITH_SENSOR if stopwatch.tick else _ROUND
        if self._session.task.copies > 1:
            wanted = _ROUND_WITH_COPIES
        calls = 1
        while (seconds := stopwatch.round(loop.of(calls), calls)) < wanted:
            stopwatch.forget()
            calls = math.ceil(calls * min(1.2 * wanted / max(seconds, 1e-9), 100))
        return calls


def _is_figure(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
