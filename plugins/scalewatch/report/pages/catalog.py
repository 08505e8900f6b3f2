"""A benchmark's row in the overview's list."""

from typing import Any

import numpy as np

from scalewatch.report.pages.notices import Notice
from scalewatch.report.pages.values import all_rounded, rounded
from scalewatch.results.causes import NOT_MEASURED
from scalewatch.results.history import History
from scalewatch.results.line import Line, machine_of

_TREND_POINTS = 30


def catalog_row(lines: list[Line], notices: list[Notice], history: History) -> dict[str, Any]:
    """Builds a row that shows the first notice's series, or else the largest placement's."""
    cases = list(dict.fromkeys(line.case for line in sorted(lines, key=lambda ln: ln.retired)))
    lines = [line for line in lines if not line.retired] or lines
    line = _telling_line(lines, notices[0] if notices else None)
    start = max(0, len(line.values) - _TREND_POINTS)
    last = history.slots[line.slots[-1]]
    energy = [
        other
        for other in lines
        if other.series.metric == "energy" and other.slots[-1] == line.slots[-1]
        if other.series.case_key == line.series.case_key
    ]
    is_scaled = line.workers is not None and line.workers > min(
        other.workers for other in lines if other.workers and other.case == line.case
    )
    return {
        "name": line.series.benchmark,
        "state": _state(notices, lines),
        "metric": line.series.metric,
        "case": line.case,
        "cases": cases,
        "placement": line.placement.label,
        "machine": machine_of(line.series)
        if len({other.series.cluster for other in lines}) > 1
        else None,
        "unit": line.unit,
        "last": last.label if last is not history.slots[-1] else None,
        "lastDate": last.date,
        "trend": all_rounded(line.values[start:]),
        "failed": [
            index - start for index in range(start, len(line.values)) if line.failed_at(index)
        ],
        "efficiency": rounded(float(line.efficiency[-1])) if is_scaled else None,
        "energy": rounded(float(energy[-1].values[-1])) if energy else None,
        "shared": bool(energy) and energy[-1].shared,
        "devices": sorted({other.series.device for other in lines}),
    }


def _state(notices: list[Notice], lines: list[Line]) -> str:
    if notices and notices[0].health != "partly measured":
        return notices[0].health
    if all(line.retired for line in lines):
        return "retired"
    newest = max(int(line.slots[-1]) for line in lines)
    if not any(line.has_value_at(newest) for line in lines):
        return NOT_MEASURED
    return "partly measured" if notices else "healthy"


def _telling_line(lines: list[Line], notice: Notice | None) -> Line:
    def rank(line: Line) -> tuple[object, ...]:
        ends_in_failure = line.ends_in_failure
        is_named = notice is not None and (
            line.series.metric == (notice.metric or "time")
            and line.placement.label in notice.placements
            and notice.case in (None, line.case)
            and notice.line in (None, line.id)
        )
        return (
            is_named,
            is_named and ends_in_failure,
            _movement(line) if is_named else 0,
            line.has_values or ends_in_failure,
            line.slots[-1],
            line.is_primary,
            line.series.metric == "time",
            line.series.scaling != "weak",
            line.series.placement,
        )

    return max(lines, key=rank)


def _movement(line: Line) -> float:
    """Measures how far the newest value is from the oldest that the sparkline shows."""
    recent = line.values[-_TREND_POINTS:]
    recent = recent[np.isfinite(recent) & (recent > 0)]
    return abs(float(np.log(recent[-1] / recent[0]))) if len(recent) else 0
