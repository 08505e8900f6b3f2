"""A rank's part in profiling: which samples belong to which case, and how long that took."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path

from scalewatch.probe.profiling.samplers import sampler_for
from scalewatch.probe.task import Task, write_note

# Fewer samples than fit into this time would show nothing.
_ENOUGH_SECONDS = 0.25


def note_name(rank: int) -> str:
    return f"recordings-{rank}"


def samples_prefix(rank: int) -> str:
    return f"samples-{rank}-"


@dataclass
class Recording:
    """The timed rounds of one case, on one rank."""

    regions: list[int] = field(default_factory=list)
    """The sampler's numbers for it. There are several where other cases are timed within it."""
    calls: int = 0
    own_seconds: float = 0.0
    slowest_seconds: float = 0.0

    @property
    def is_short(self) -> bool:
        return self.slowest_seconds < _ENOUGH_SECONDS

    def add_round(self, calls: int, own: float, slowest: float) -> None:
        self.calls += calls
        self.own_seconds += own
        self.slowest_seconds += slowest

    def forget(self) -> None:
        vars(self).update(vars(Recording()))


class Recorder:
    def __init__(self, task: Task, scratch: Path, rank: int) -> None:
        assert task.profiler is not None
        self._scratch, self._rank = scratch, rank
        self._sampler = sampler_for(task.kind, scratch / samples_prefix(rank), task.profiler)
        self._active: list[tuple[Recording, int]] = []
        self._regions: dict[tuple[int, int], int] = {}
        self._count = 0
        self._tallied: Recording | None = None
        self._by_place: dict[int, Recording] = {}

    def resume(self, recording: Recording) -> None:
        key = (self._active[-1][1] if self._active else 0, id(recording))
        if self._regions.get(key) not in recording.regions:
            self._count += 1
            self._regions[key] = self._count
            for each in (recording, *(outer for outer, _ in self._active)):
                each.regions.append(self._count)
        self._active.append((recording, self._regions[key]))
        self._sampler.enter(self._regions[key])

    def pause(self) -> None:
        self._active.pop()
        self._sampler.enter(self._active[-1][1] if self._active else 0)

    def tallied(self, recording: Recording) -> None:
        """Notes whose result is about to be reported."""
        self._tallied = recording

    def reported(self, place: int) -> None:
        if self._tallied:
            self._by_place[place], self._tallied = self._tallied, None

    def finish(self) -> None:
        """Leaves this rank's samples and recordings for the driver."""
        self.reported(0)  # A command's ranks report no case of their own.
        self._sampler.write()
        recordings = [[place, asdict(each)] for place, each in self._by_place.items()]
        write_note(self._scratch, note_name(self._rank), recordings)
