"""A rank's part in profiling: which samples belong to which case, and how long that took."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from scalewatch.probe.clock import Clock
from scalewatch.probe.profiling.recordings import Recording, note_name
from scalewatch.probe.profiling.samplers import sampler_for
from scalewatch.probe.task import Task, write_note

# Fewer samples than fit into this time would show nothing.
_ENOUGH_SECONDS = 0.5


class Recorder:
    """Keeps a recording for each stopwatch, which only serves as its key."""

    def __init__(self, kind: str, scratch: Path, rank: int, library_folder: str) -> None:
        self._scratch, self._rank = scratch, rank
        cores = Task.read(scratch).threads
        self._sampler = sampler_for(kind, cores, scratch / f"samples-{rank}", library_folder)
        self._last_report = 0.0
        self._recordings: dict[object, Recording] = defaultdict(
            lambda: Recording(began=self._last_report)
        )
        self._regions: dict[tuple[Recording, ...], int] = {(): 0}
        self._active: tuple[Recording, ...] = ()
        self._tallied: Recording | None = None
        self._by_place: dict[int, Recording] = {}

    def resume(self, stopwatch: object) -> None:
        self._active += (self._recordings[stopwatch],)
        if self._active not in self._regions:
            for each in self._active:
                each.regions.append(len(self._regions))
            self._regions[self._active] = len(self._regions)
        self._sampler.enter(self._regions[self._active])

    def pause(self) -> None:
        self._active = self._active[:-1]
        self._sampler.enter(self._regions[self._active])

    def add_round(self, stopwatch: object, calls: int, own: float, slowest: float) -> None:
        recording = self._recordings[stopwatch]
        recording.calls += calls
        recording.own_seconds += own
        recording.slowest_seconds += slowest

    def is_short(self, stopwatch: object) -> bool:
        is_short = self._recordings[stopwatch].slowest_seconds < _ENOUGH_SECONDS
        return is_short and self._sampler.takes_samples

    def forget(self, stopwatch: object) -> None:
        self._recordings.pop(stopwatch, None)

    def tallied(self, stopwatch: object) -> None:
        """Notes whose result is about to be reported."""
        self._tallied = self._recordings[stopwatch]
        self._tallied.ended = Clock.seconds()

    def reported(self, place: int) -> None:
        self._last_report = Clock.seconds()
        if self._tallied:
            self._by_place[place], self._tallied = self._tallied, None

    def finish(self) -> None:
        """Leaves this rank's recordings for the driver."""
        self.reported(0)  # A command's ranks report no case of their own.
        write_note(self._scratch, note_name(self._rank), self._sampler.fill(self._by_place).note())
