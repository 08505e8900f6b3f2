"""A benchmark's row in the overview's list."""

from typing import Any

import numpy as np

from scalewatch.report.pages.notices import Notice
from scalewatch.report.pages.values import all_rounded, rounded
from scalewatch.results.causes import NOT_MEASURED
from scalewatch.results.history import History, Line

_TREND_POINTS = 30


def catalog_row(lines: list[Line], notices: list[Notice], history: History) -> dict[str, Any]:
    """Builds a row that shows the first notice's series, or else the largest placement's time."""
    line = _telling_line(lines, notices[0] if notices else None)
    start = max(0, len(line.values) - _TREND_POINTS)
    last = history.slots[line.slots[-1]]
    energy = [
        other
        for other in lines
        if other.series.metric == "energy" and other.slots[-1] == line.slots[-1]
        if (other.case, other.series.placement) == (line.case, line.series.placement)
    ]
    is_scaled = line.workers is not None and line.workers > min(
        other.workers for other in lines if other.workers and other.case == line.case
    )
    return {
        "name": line.series.benchmark,
        "state": _state(notices, lines),
        "metric": line.series.metric,
        "case": line.case,
        "placement": line.series.placement.label,
        "unit": line.unit,
        "last": last.label if last is not history.slots[-1] else None,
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
    if not notices:
        newest = max(int(line.slots[-1]) for line in lines)
        return "healthy" if any(line.has_value_at(newest) for line in lines) else NOT_MEASURED
    if notices[0].tone == "warn":
        return "changed"
    return "failing" if notices[0].figure in ("failed", "timeout") else "regressed"


def _telling_line(lines: list[Line], notice: Notice | None) -> Line:
    def rank(line: Line) -> tuple[object, ...]:
        ends_in_failure = line.ends_in_failure
        is_named = notice is not None and (
            line.series.metric == (notice.metric or "time")
            and line.series.placement.label in notice.placements
            and notice.case in (None, line.case)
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
