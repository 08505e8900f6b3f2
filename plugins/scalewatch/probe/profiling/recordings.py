"""What a profiled rank hands to the driver."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from scalewatch.probe.profiling.raw_samples import Slice, Trace


def note_name(rank: int) -> str:
    return f"recordings-{rank}"


@dataclass(eq=False)
class Recording:
    """The timed rounds of one case, on one rank."""

    regions: list[int] = field(default_factory=list)
    """The sampler's numbers for it. There are several where other cases are timed within it."""
    began: float = 0.0
    ended: float = 0.0
    """Both by the monotonic clock, and with the case's set-up."""
    calls: int = 0
    own_seconds: float = 0.0
    slowest_seconds: float = 0.0
    chains: list[list[Any]] = field(default_factory=list)
    """A chain of traces, as in a `Slice`, with its busy, blocked and working seconds."""
    queued: float = 0.0
    traffic: list[tuple[str, int, int]] = field(default_factory=list)
    held: list[tuple[int, int]] = field(default_factory=list)
    """A trace, and the bytes from there that were alive at the peak."""
    counts: list[list[Any]] = field(default_factory=list)
    """As `CallCounter` lists them."""
    kernels: list[tuple[str, int, float]] = field(default_factory=list)

    def add_slices(self, slices: Iterable[Slice]) -> None:
        sums: dict[tuple[int, ...], list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
        for each in (each for each in slices if each.region in self.regions):
            busy, blocked, work = sums[each.chain]
            sums[each.chain] = [busy + each.busy, blocked + each.blocked, work + each.work]
            self.queued += each.queued
        self.chains = [[chain, *seconds] for chain, seconds in sums.items() if any(seconds)]


@dataclass
class RankRecordings:
    by_place: dict[int, Recording]
    traces: list[Trace] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    """Those that count as the benchmark's."""
    is_python_only: bool = False
    unseen_busy: float | None = None
    """The processor time of a command in which the library was not loaded."""
    blind_spots: list[str] = field(default_factory=list)

    def note(self) -> dict[str, Any]:
        return {**vars(self), "by_place": {at: vars(each) for at, each in self.by_place.items()}}

    @classmethod
    def from_note(cls, note: dict[str, Any]) -> RankRecordings:
        by_place = {int(at): Recording(**each) for at, each in note["by_place"].items()}
        return cls(**{**note, "by_place": by_place, "traces": [*map(Trace.parse, note["traces"])]})
