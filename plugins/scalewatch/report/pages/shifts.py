"""Detected changes, gathered so that each event is told once."""

from collections import defaultdict
from dataclasses import dataclass

from scalewatch.analysis.changes import Change
from scalewatch.analysis.relative import worse_sign
from scalewatch.report.pages.history import History, Line
from scalewatch.report.pages.notices import (
    Notice,
    Tone,
    at_step,
    change_text,
    placements_of,
    statement_of,
)
from scalewatch.report.pages.values import size_of
from scalewatch.study.benchmark import Metric

SAME_CHANGE = 3
"""A change within this many steps of a finding about its benchmark is that finding."""
_LEADING_METRICS = {"time": 2, "energy": 1}


@dataclass(frozen=True)
class Shift:
    """The changes of a benchmark at one step, in one direction."""

    step: int
    is_worse: bool
    changes: list[tuple[Line, Change]]
    """Time first, then energy, and the largest first."""

    @property
    def benchmark(self) -> str:
        return self.changes[0][0].series.benchmark

    @property
    def stands(self) -> bool:
        """Whether a series is still nearer to the new level than to the old one."""
        return any(
            (line.changes[-1].after - change.before) / (change.after - change.before) > 0.5
            for line, change in self.changes
        )


def shifts_of(lines: list[Line], settings: dict[str, Metric]) -> list[Shift]:
    """Leaves out changes within a metric's tolerance, and metrics that are only shown."""
    grouped = defaultdict(list)
    for line in _not_replaced(lines):
        setting = settings.get(line.series.metric, Metric())
        for change in line.changes if setting.alert is not False else ():
            rise = change.after - change.before
            if abs(rise) > (setting.tolerance or 0) * abs(change.before):
                is_worse = rise * worse_sign(line.better) > 0
                grouped[int(line.steps[change.position]), is_worse].append((line, change))
    return [
        Shift(step, is_worse, sorted(changes, key=_weight, reverse=True))
        for (step, is_worse), changes in grouped.items()
    ]


def _not_replaced(lines: list[Line]) -> list[Line]:
    """A new version or testbed ends a series, whose changes then no longer matter."""

    def place(line: Line) -> tuple[object, ...]:
        return line.case, line.series.placement, line.series.metric

    measured = sorted((ln for ln in lines if ln.has_values), key=lambda line: line.steps[0])
    newest_start = {place(line): line.steps[0] for line in measured}
    return [line for line in measured if line.steps[-1] >= newest_start[place(line)]]


def _weight(pair: tuple[Line, Change]) -> tuple[int, float]:
    line, change = pair
    return _LEADING_METRICS.get(line.series.metric, 0), size_of(change.ratio)


def shift_notice(shift: Shift, history: History) -> Notice:
    line, change = shift.changes[0]
    metric = line.series.metric
    others: dict[str, str] = {}
    for other, its_change in shift.changes:
        if other.series.metric != metric:
            others.setdefault(other.series.metric, change_text(its_change.ratio))
    also = ", ".join(f"{name} {text}" for name, text in others.items())
    mentions, when = at_step(history, shift.step)
    worse: Tone = "warn" if shift.stands else "plain"
    return Notice(
        tone=worse if shift.is_worse else "good",
        figure=change_text(change.ratio),
        benchmark=shift.benchmark,
        statement=statement_of(metric, change.ratio),
        status="" if shift.stands else "since undone",
        metric=metric,
        case=line.case,
        placements=placements_of([ln for ln, _ in shift.changes if ln.series.metric == metric]),
        detail=also and f"Also {also}.",
        mentions=mentions,
        when=when,
        size=size_of(change.ratio),
    )
