"""What each series looked like before a run."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scalewatch.analysis.verdicts import current_level
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.failures import failing_cases
from scalewatch.results.points import POINT_COLUMNS, group_numbers, points, series_of
from scalewatch.results.study import StudyResults
from scalewatch.workflow.runs.run import Run

COMMITS = 50
"""How far back a baseline reaches."""
_COMMITS_TO_OLDER = 5


class Point(NamedTuple):
    """The median of one run's launches at one commit. A nightly run adds a point each night."""

    commit: str | None
    run_id: str
    value: float
    new_level: bool = False


@dataclass(frozen=True)
class Baseline:
    points: tuple[Point, ...] = ()
    """Those before a confirmed change are moved to the level after it, which keeps their noise."""

    @property
    def values(self) -> list[float]:
        return [point.value for point in self.points]

    @property
    def level(self) -> float | None:
        return float(statistics.median(current_level(self.values))) if self.points else None

    def last_good(self, value: float, level: float) -> Point:
        """Returns the newest point that is nearer the level than the suspect value is to it."""
        for point in reversed(self.points):
            if point.new_level or abs(point.value - level) <= abs(point.value - value):
                return point
        return self.points[-1]

    def older_than(self, good: Point) -> str | None:
        """Returns a commit a few points before that one, on the same level."""
        commits: list[str | None] = []
        for point in reversed(self.points[: self.points.index(good) + 1]):
            commits += [] if point.commit in commits else [point.commit]
            if point.new_level or len(commits) > _COMMITS_TO_OLDER:
                break
        return commits[-1] if len(commits) > 1 else None


@dataclass(frozen=True)
class Past:
    baselines: dict[Series, Baseline]
    failing: set[Series]
    """The cases that failed when their benchmark was last launched, by `case_key`."""
    last_passed: dict[Series, str | None]

    def baseline(self, series: Series) -> Baseline:
        return self.baselines.get(series, Baseline())


def read_past(results: StudyResults, run: Run) -> Past:
    """Reads the history up to the run's commit, without the run itself."""
    rows = results.timeline.history(POINT_COLUMNS, until=run.commit, last=COMMITS)
    rows = rows[rows["run_id"] != run.id]
    if rows.empty:
        return Past({}, set(), {})
    table = points(rows, by_run=True)
    failing, table = failing_cases(table), table[table["value"].notna()]
    moves = defaultdict(set)
    for each in results.turning_points:
        if each.new_level:
            moves[each.series].add(each.run_id)

    commits = table["commit"].to_numpy(dtype=object, na_value=None).tolist()
    run_ids, values, positions = (table[name].tolist() for name in ("run_id", "value", "position"))
    edges = [0, *np.cumsum(np.bincount(group_numbers(table, SERIES_KEY)))]
    keys = table[list(SERIES_KEY)].take(edges[:-1]).to_dict("records")
    baselines = {}
    passed: dict[Series, int] = {}
    for key, (start, stop) in zip(keys, pairwise(edges), strict=True):
        series = series_of(key)
        moved = moves[series]
        found = [
            Point(commits[n], run_ids[n], values[n], run_ids[n] in moved)
            for n in range(start, stop)
        ]
        baselines[series] = Baseline(_on_one_level(found))
        if series.metric == "time":
            case = series.case_key
            passed[case] = max(passed.get(case, stop - 1), stop - 1, key=positions.__getitem__)
    return Past(baselines, failing, {case: commits[row] for case, row in passed.items()})


def _on_one_level(points: list[Point]) -> tuple[Point, ...]:
    starts = [index for index, point in enumerate(points) if point.new_level and index]
    for start, end in zip(starts, [*starts[1:], len(points)], strict=False):
        before = Baseline(tuple(points[:start])).level or 0.0
        after = statistics.median(point.value for point in points[start:end][:3])
        scalable = before * after > 0
        points[:start] = [
            p._replace(value=p.value * after / before if scalable else p.value + after - before)
            for p in points[:start]
        ]
    return tuple(points)
