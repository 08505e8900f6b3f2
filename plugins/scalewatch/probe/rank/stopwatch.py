"""The timed rounds of one case. Every decision rests on values that all ranks share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict

from scalewatch.probe.clock import Clock
from scalewatch.probe.devices.through_torch import peak_torch_memory
from scalewatch.probe.energy.meter import Meter
from scalewatch.probe.energy.totals import Window
from scalewatch.probe.errors import ProbeError
from scalewatch.probe.host import node_name
from scalewatch.probe.rank.memory import peak_memory
from scalewatch.probe.rank.session import Session
from scalewatch.probe.results import Figure
from scalewatch.probe.samples import median
from scalewatch.probe.tally import RankTally, Tally

# GPUs offer clocks 15 MHz apart or less, and wander by one or two such notches.
_CLOCK_TOLERANCE = 0.02
_CLOCK_NOTCH = 15


class Stopwatch:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._world = session.world
        self._on_gpu = bool(session.equipment.own)
        self.wait_for_gpus: Callable[[], None] = lambda: None
        if self._on_gpu:
            from scalewatch.probe.rank.gpu_work import GpuWork

            self.wait_for_gpus = GpuWork(session.task.device).wait
        self._meter = Meter(session.equipment.sensors, session.equipment.own)
        self.tick: float = max(self._world.allgather(self._meter.tick))
        """Of the slowest sensor in the launch. Zero where there is none."""
        self.samples: list[float] = []
        self._own: list[float] = []
        self.window = Window()
        self._period: list[float] = []
        self._resumed_at: float | None = None
        self._before_stretch = 0.0
        self._left_out = 0.0
        self._recorder = session.recorder

    def round(self, work: Callable[[], object], calls: int = 1, *, keep: bool = True) -> float:
        """Times `work` by the slowest rank's seconds. Energy counts from here until `pause`."""
        self.wait_for_gpus()
        if self._resumed_at is None:
            self._resume()
        assert self._resumed_at is not None
        self._left_out = 0.0
        self._world.barrier()
        if self._recorder:
            self._recorder.resume(self)
        start = Clock.seconds()
        work()
        self.wait_for_gpus()
        end = Clock.seconds()
        if self._recorder:
            self._recorder.pause()

        own = end - start - self._left_out
        everyone = self._world.allgather([own, end - self._resumed_at])
        slowest: float = max(seconds for seconds, _ in everyone)
        elapsed = self._before_stretch + max(stretch for _, stretch in everyone)
        self.window = Window(elapsed, self.window.stretches, self.window.calls + calls)
        if self._recorder:
            self._recorder.add_round(self, calls, own, slowest)
        if keep:
            self.samples.append(slowest / calls)
            self._own.append(own / calls)
        return slowest

    def warm_up(self, work: Callable[[], object]) -> float:
        """Does work that is no round, and returns the slowest rank's seconds."""
        start = Clock.seconds()
        work()
        self.wait_for_gpus()
        slowest: float = max(self._world.allgather(Clock.seconds() - start))
        return slowest

    @property
    def is_short(self) -> bool:
        """Tells whether the sensors or the profiler need more rounds."""
        needs_samples = self._recorder is not None and self._recorder.is_short(self)
        return needs_samples or self.window.is_short(self.tick)

    def could_fill_window(self, *, pausing: bool) -> bool:
        """Tells whether the sensors need more rounds, and would be content with them."""
        if pausing:
            return self.window.fills_with_more_stretches(self.tick)
        return self.window.is_short(self.tick)

    def leave_out(self, seconds: float) -> None:
        """Leaves the probe's own work out of the round in progress."""
        self._left_out += seconds

    def pause(self) -> None:
        """Stops counting energy, before untimed work."""
        if self._resumed_at is not None:
            self._meter.pause()
            self._period[1:] = [Clock.since_epoch()]
            self._resumed_at = None

    def forget(self) -> None:
        """Forgets the rounds so far, which were only trials."""
        self.pause()
        self._meter.forget()
        if self._recorder:
            self._recorder.forget(self)
        self.samples, self._own, self._period, self.window = [], [], [], Window()

    def close(self) -> None:
        self.pause()
        self._meter.close()

    def tally(self, recorded: Sequence[Figure] = (), memory: float | None = None) -> Tally:
        """Gathers what all ranks measured, so no result exists before each has finished."""
        self.pause()
        if self._recorder:
            self._recorder.tallied(self)
        by_torch = peak_torch_memory() if self._on_gpu else None
        own = RankTally(
            node=node_name(),
            time=median(self._own),
            memory=memory or peak_memory(),
            device_memory=by_torch or self._meter.peak_device_memory,
            device_memory_source="torch" if by_torch else "driver",
            readings=self._meter.readings(),
            clocks=self._meter.clocks(),
            recorded=list(recorded),
        )
        ranks = [RankTally.parse(rank) for rank in self._world.allgather(asdict(own))]
        self._check_clocks(ranks)
        return Tally(self.samples, ranks, self._session.task.copies, self.window, self._period)

    def _resume(self) -> None:
        # Or the reader would count while other ranks are still setting up.
        self._world.barrier()
        self._meter.resume()
        self._period = self._period or [Clock.since_epoch()]
        self._before_stretch = self.window.seconds
        self.window = self.window.plus(Window(stretches=1))
        self._resumed_at = Clock.seconds()

    def _check_clocks(self, ranks: Sequence[RankTally]) -> None:
        clocks = [(board, clock) for rank in ranks for board, clock in rank.clocks.items()]
        if known := [clock for _, clock in clocks if clock is not None]:
            self._session.describe({"gpu_clock_reached": f"{median(known):.0f} MHz"})
        asked = self._session.task.gpu_clock
        if asked is None:
            return
        for board, clock in clocks:
            if clock is None or abs(clock - asked) > max(_CLOCK_TOLERANCE * asked, _CLOCK_NOTCH):
                found = (
                    f"ran at {clock:.0f} MHz" if clock is not None else "does not tell its clock"
                )
                raise ProbeError(
                    f"the clock of {asked} MHz was not applied: {board} {found}. The request was "
                    "ignored, or the GPU throttled itself for power or heat"
                )
