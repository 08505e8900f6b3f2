"""Reading sensors while the timed rounds run."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from scalewatch.probe.clock import Clock
from scalewatch.probe.devices.gpu import Gpu
from scalewatch.probe.devices.sensor import Sensor
from scalewatch.probe.errors import SensorError
from scalewatch.probe.samples import median

_LOST = "was lost during the measurement"
_POWER_INTERVAL = 0.1
# Counters are read in between only so that none can wrap twice unseen.
_COUNTER_INTERVAL = 0.5


@dataclass(frozen=True)
class SensorReading:
    sensor: str
    component: str
    source: str
    shared: bool
    tick: float
    joules: float
    problem: str | None

    @property
    def worked(self) -> bool:
        """Tells whether the sensor counted, at first at least. One that never moves did not."""
        return self.joules > 0 or _LOST in (self.problem or "")


class _Account:
    """One sensor's joules so far. Its first fault is final."""

    def __init__(self, sensor: Sensor) -> None:
        self.sensor = sensor
        self.joules = 0.0
        self.problem = sensor.problem()
        self._last = self._last_at = 0.0

    def advance(self, *, count: bool) -> None:
        if self.problem:
            return
        try:
            value, now = self.sensor.read(), Clock.seconds()
            if count:
                self.joules += self._since_last(value, now)
            self._last, self._last_at = value, now
        except SensorError as error:
            self.problem = f"{self.sensor.name} {_LOST} ({error})"

    def reading(self) -> SensorReading:
        sensor = self.sensor
        return SensorReading(
            sensor.name,
            sensor.component,
            sensor.source,
            sensor.shared,
            sensor.tick,
            self.joules,
            self.problem,
        )

    def _since_last(self, value: float, now: float) -> float:
        if self.sensor.power:
            return (self._last + value) / 2 * (now - self._last_at)
        if value >= self._last:
            return value - self._last
        if self.sensor.wraps_at is None:
            raise SensorError("its counter went backwards")
        return value + self.sensor.wraps_at - self._last


class Meter:
    """Counts the energy between each `resume` and `pause`, and watches the rank's own GPUs."""

    def __init__(self, sensors: Sequence[Sensor], gpus: Sequence[Gpu]) -> None:
        self._accounts = [_Account(sensor) for sensor in sensors]
        self._gpus = gpus
        self._clocks: dict[str, list[float]] = {gpu.board: [] for gpu in gpus}
        self.peak_device_memory: float | None = None
        self._lock = threading.Lock()
        self._running = threading.Event()
        self._closed = threading.Event()
        if gpus or any(account.problem is None for account in self._accounts):
            sampled = any(sensor.power for sensor in sensors)
            interval = _POWER_INTERVAL if sampled else _COUNTER_INTERVAL
            threading.Thread(target=self._watch, args=(interval,), daemon=True).start()

    @property
    def tick(self) -> float:
        """Returns the tick of the slowest sensor that works, or zero without one."""
        return max((each.sensor.tick for each in self._accounts if not each.problem), default=0.0)

    def resume(self) -> None:
        with self._lock:
            for account in self._accounts:
                account.advance(count=False)
            self._running.set()

    def pause(self) -> None:
        with self._lock:
            self._sample()
            self._running.clear()

    def forget(self) -> None:
        with self._lock:
            for account in self._accounts:
                account.joules = 0.0

    def close(self) -> None:
        self._closed.set()
        self._running.set()  # wakes the thread, to end

    def readings(self) -> list[SensorReading]:
        return [account.reading() for account in self._accounts]

    def clocks(self) -> dict[str, float | None]:
        """Returns each GPU's median MHz."""
        return {board: median(seen) if seen else None for board, seen in self._clocks.items()}

    def _watch(self, interval: float) -> None:
        turns_per_sample = round(_COUNTER_INTERVAL / interval)
        turn = 0
        while self._running.wait() and not self._closed.wait(interval):
            turn += 1
            with self._lock:
                if self._running.is_set() and not self._closed.is_set():
                    self._sample(power_only=turn % turns_per_sample > 0)

    def _sample(self, *, power_only: bool = False) -> None:
        for account in self._accounts:
            if account.sensor.power or not power_only:
                account.advance(count=True)
        for gpu in () if power_only else self._gpus:
            with suppress(SensorError):
                self._clocks[gpu.board].append(gpu.clock())
            with suppress(SensorError):
                self.peak_device_memory = max(self.peak_device_memory or 0, gpu.memory_used())
