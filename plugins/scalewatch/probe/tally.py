"""What the ranks measured, and the figures that follow from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from scalewatch.probe.energy.meter import SensorReading
from scalewatch.probe.energy.totals import Window, energy_figures
from scalewatch.probe.results import CaseResult, Figure
from scalewatch.probe.samples import median


@dataclass(frozen=True)
class RankTally:
    node: str
    time: float
    """The median of its own rounds."""
    memory: float
    device_memory: float | None
    device_memory_source: str
    readings: list[SensorReading]
    clocks: dict[str, float | None]
    recorded: list[Figure]

    @classmethod
    def parse(cls, data: dict[str, Any]) -> RankTally:
        readings = [SensorReading(**reading) for reading in data["readings"]]
        recorded = [Figure(**figure) for figure in data["recorded"]]
        return cls(**{**data, "readings": readings, "recorded": recorded})


@dataclass(frozen=True)
class Tally:
    samples: list[float]
    """The slowest rank's seconds per call, in each round."""
    ranks: list[RankTally]
    """What each rank measured, copy after copy."""
    copies: int
    window: Window
    period: list[float]
    """When the first round began and the last one ended."""

    @classmethod
    def parse(cls, data: dict[str, Any]) -> Tally:
        ranks = [RankTally.parse(rank) for rank in data["ranks"]]
        return cls(**{**data, "ranks": ranks, "window": Window(**data["window"])})

    @classmethod
    def of_rounds(cls, rounds: Sequence[Tally]) -> Tally:
        """Joins the rounds of a command, each of which had its own processes."""
        window = Window()
        for each in rounds:
            window = window.plus(each.window)
        return cls(
            samples=[sample for each in rounds for sample in each.samples],
            ranks=[_join_rank(same) for same in zip(*(each.ranks for each in rounds))],
            copies=rounds[0].copies,
            window=window,
            period=[rounds[0].period[0], rounds[-1].period[1]],
        )

    @property
    def tick(self) -> float:
        readings = (reading for rank in self.ranks for reading in rank.readings)
        return max((reading.tick for reading in readings if not reading.problem), default=0.0)

    def result(self, call: int) -> CaseResult:
        figures = [self._time(), *self._memory(), *self._energy(), *self._recorded()]
        if self.copies > 1:
            figures = self._with_copies(figures)
        calls = self.window.calls * self.copies
        return CaseResult(call, "ok", figures=figures, window=self.period, calls=calls)

    def _time(self) -> Figure:
        own = [rank.time for rank in self.ranks]
        return Figure("time", median(self.samples), "s", samples=self.samples, rank_values=own)

    def _memory(self) -> list[Figure]:
        host = [rank.memory for rank in self.ranks]
        figures = [Figure("memory", max(host), "B", rank_values=host)]
        known = [rank for rank in self.ranks if rank.device_memory is not None]
        if known:
            peaks = [rank.device_memory or 0.0 for rank in known]
            source = known[0].device_memory_source
            figures.append(
                Figure("device_memory", max(peaks), "B", rank_values=peaks, source=source)
            )
        return figures

    def _energy(self) -> list[Figure]:
        by_node: dict[str, list[SensorReading]] = {}
        for rank in self.ranks:
            by_node.setdefault(rank.node, []).extend(rank.readings)
        return energy_figures(by_node, replace(self.window, calls=self.window.calls * self.copies))

    def _recorded(self) -> list[Figure]:
        """Returns each recorded figure as the lowest rank gave it."""
        by_name: dict[str, list[Figure]] = {}
        for rank in self.ranks:
            for figure in rank.recorded:
                by_name.setdefault(figure.metric, []).append(figure)
        return [
            replace(same[0], rank_values=[figure.value or 0.0 for figure in same])
            for same in by_name.values()
        ]

    def _with_copies(self, figures: list[Figure]) -> list[Figure]:
        size = len(self.ranks) // self.copies
        copies = [self.ranks[first : first + size] for first in range(0, len(self.ranks), size)]
        times = [max(rank.time for rank in copy) for copy in copies]
        joint = Figure("throughput", sum(1 / time for time in times), "1/s", "higher")
        # A benchmark's own throughput, in images or tokens, says more than calls per second.
        own = [
            figure
            for copy in copies
            for figure in replace(self, ranks=copy)._recorded()
            if figure.metric == joint.metric
        ]
        if own:
            joint = replace(joint, value=sum(each.value or 0 for each in own), unit=own[0].unit)
        others = [figure for figure in figures if figure.metric != joint.metric]
        return [*others, Figure("copy_time", median(times), "s", samples=times), joint]


def _join_rank(rounds: Sequence[RankTally]) -> RankTally:
    readings = [
        replace(
            same[0],
            joules=sum(reading.joules for reading in same),
            problem=next((reading.problem for reading in same if reading.problem), None),
        )
        for same in zip(*(each.readings for each in rounds))
    ]
    peaks = [each.device_memory for each in rounds if each.device_memory is not None]
    return replace(
        rounds[0],
        time=median(each.time for each in rounds),
        memory=max(each.memory for each in rounds),
        device_memory=max(peaks, default=None),
        readings=readings,
    )
