"""The `benchmark` argument of a benchmark, with pytest-benchmark's calling convention."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, repeat
from typing import Any

from scalewatch.probe.clock import Clock
from scalewatch.probe.energy.totals import ENERGY_METRICS
from scalewatch.probe.errors import ProbeError
from scalewatch.probe.rank.communicator import communicator
from scalewatch.probe.rank.lazy import Finisher, is_stream, stream_again
from scalewatch.probe.rank.memory import watch_descendants
from scalewatch.probe.rank.session import Session
from scalewatch.probe.rank.stopwatch import Stopwatch
from scalewatch.probe.results import WAITED_FOR, CaseResult, Figure
from scalewatch.probe.samples import has_enough

_BUILT_IN = ("time", "memory", "device_memory", "copy_time", *ENERGY_METRICS)
# Seconds that a round lasts at least, so that what lies between rounds does not matter: a
# barrier; for a sensor, its energy too; for copies, their meeting through files.
_ROUND = 0.005
_ROUND_ALONE = 0.001
_ROUND_WITH_SENSOR = 0.02
_ROUND_WITH_COPIES = 0.2
# A call between these seconds may have compiled, if it took several times as long as the next.
_COMPILING = (0.25, 60)
_SEVERAL_TIMES = 3
_UNLIKE = 1.25
_MAX_LATE_WARM_UPS = 3
_CHEAP_SEARCH = 1e-4


class _Results:
    """Finishes the pending work in a function's results. Looking for it in vain is not timed."""

    def __init__(self, stopwatch: Stopwatch) -> None:
        self.finisher, self._stopwatch = Finisher(), stopwatch
        self._long_searches = 0

    def finish(self, result: Any) -> Any:
        if self.finisher.finished:
            return self.finisher.finish(result)
        if self._long_searches >= 2:
            return result
        self._stopwatch.wait_for_gpus()  # Or they would work on in the time that is left out.
        began = Clock.seconds()
        result = self.finisher.finish(result)
        if not self.finisher.finished:
            self._long_searches += (seconds := Clock.seconds() - began) > _CHEAP_SEARCH
            self._stopwatch.leave_out(seconds)
        return result


class _Loop:
    """Calls a function several times, finishes any lazy work, and keeps the last result."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        results: _Results,
    ) -> None:
        self._results = results
        self._call = partial(function, *args, **kwargs) if args or kwargs else function
        self.result: Any = None

    def of(self, calls: int) -> Callable[[], None]:
        # Freeing the previous result is not timed, nor does it add to the next call's peak.
        self.result = None
        return partial(self._run, calls)

    def _run(self, calls: int) -> None:
        call = self._call
        returned = call()
        self.result = self._results.finish(returned)
        if (finisher := self._results.finisher).finished:
            for _ in repeat(None, calls - 1):
                self.result = finisher.finish(returned := call())
            if is_stream(returned):
                self.result = stream_again(returned, call)
        elif calls > 1:
            self.result = returned = None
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
        self._lazy_classes: Collection[type] = ()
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
        stopwatch, results = self._start()
        loop = _Loop(function, args, kwargs, results)
        before = None
        for _ in range(1 if task.warmup is None else task.warmup):
            before = stopwatch.warm_up(loop.of(1))
        for late_warm_ups in count():
            calls = self._calibrate(stopwatch, loop)
            if self._sample(
                stopwatch, loop, calls, before if late_warm_ups < _MAX_LATE_WARM_UPS else None
            ):
                break
            stopwatch.forget()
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
        stopwatch, results = self._start()
        plans = self._session.world.allgather([rounds, warmup_rounds, iterations])
        if any(plan != plans[0] for plan in plans):
            raise ValueError("the ranks ask for different numbers of rounds or iterations")
        loop = None
        for number in count(-warmup_rounds):
            if number >= rounds and not (stretch and stopwatch.could_fill_window(pausing=True)):
                break
            loop = None  # frees the previous round's result before the next set-up
            own_args, own_kwargs = (setup() if setup else None) or (args, kwargs or {})
            loop = _Loop(target, own_args, own_kwargs, results)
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
            from scalewatch.probe.masking import Mask

            mask = Mask(os.environ.items())
            facts = {mask(f"{self.name} {k}"): mask(str(v))[:200] for k, v in labels.items()}
            self._session.describe(facts)
        case = self._stopwatch.tally([*{**extras, **self._recorded}.values()]).result(call)
        if self._lazy_classes:
            case = _saying_what_was_finished(case, self._lazy_classes)
        operations = None if self.operations is None else float(self.operations)
        return replace(case, operations=operations, needs_stretching=self._needs_stretching)

    def _start(self) -> tuple[Stopwatch, _Results]:
        if self._stopwatch:
            raise ProbeError(f"{self.name} calls benchmark twice; make it two benchmarks")
        self._stopwatch = Stopwatch(self._session)
        results = _Results(self._stopwatch)
        self._lazy_classes = results.finisher.finished.keys()
        return self._stopwatch, results

    def _sample(self, stopwatch: Stopwatch, loop: _Loop, calls: int, before: float | None) -> bool:
        """Times rounds until there are enough, or returns False on finding that one compiled.

        `before` is the time of the last call to warm up. Without one, every call counts.
        """
        task, times = self._session.task, [before or 0.0, *stopwatch.samples]
        least, most = (seconds / calls for seconds in _COMPILING)
        while True:
            previous, last = times[-2:]
            if before and len(times) > 2 and previous > max(least, _SEVERAL_TIMES * last):
                return False
            is_enough = has_enough(
                stopwatch.samples,
                stopwatch.window.seconds,
                rounds=task.rounds,
                max_time=task.max_time,
                most_rounds=task.most_rounds,
            )
            # A slow last call needs another to show that it is usual.
            is_odd = last > _SEVERAL_TIMES * previous or (
                len(times) == 2 and previous > _UNLIKE * last
            )
            if is_enough and not (before and is_odd and least < last < most):
                return True
            keep = not is_enough or task.rounds is None
            times.append(stopwatch.round(loop.of(calls), calls, keep=keep) / calls)

    def _calibrate(self, stopwatch: Stopwatch, loop: _Loop) -> int:
        """Finds the calls per round. The trial that is long enough stays, as the first round."""
        task = self._session.task
        # One rank has no barrier. A history keeps its longer rounds, so that its points stay alike.
        wanted = _ROUND_ALONE if task.ranks == 1 and task.most_rounds else _ROUND
        if stopwatch.tick:
            wanted = _ROUND_WITH_SENSOR
        if task.copies > 1:
            wanted = _ROUND_WITH_COPIES
        calls = 1
        while (seconds := stopwatch.round(loop.of(calls), calls)) < wanted:
            stopwatch.forget()
            calls = math.ceil(calls * min(1.2 * wanted / max(seconds, 1e-9), 100))
        return calls


def _saying_what_was_finished(case: CaseResult, classes: Collection[type]) -> CaseResult:
    names = {f"{each.__module__}.{each.__name__}".removeprefix("builtins.") for each in classes}
    source = WAITED_FOR + ", ".join(sorted(names))
    figures = [replace(f, source=source) if f.metric == "time" else f for f in case.figures]
    return replace(case, figures=figures)


def _is_figure(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
