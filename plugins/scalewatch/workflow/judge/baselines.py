"""What each series looked like before a run."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scalewatch.analysis.relative import rescaled
from scalewatch.analysis.verdicts import current_level
from scalewatch.model.records import ChangeCheck, VerdictRecord
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.changes import changes_of
from scalewatch.results.checks import CheckedChange, PlacedCheck, checks_of, with_checks
from scalewatch.results.failures import failing_cases
from scalewatch.results.points import POINT_COLUMNS, group_numbers, points, series_of
from scalewatch.results.study import StudyResults
from scalewatch.workflow.runs.run import Run

COMMITS = 50
"""How far back a baseline has every point. Of older ones it has a sample, to see slow drift."""
_UNWATCHED_POINTS = 8
_RUN_AND_COMMIT = pa.schema({"run_id": pa.string(), "commit": pa.string()})


class Point(NamedTuple):
    """The median of one run's launches at one commit. A nightly run adds a point each night."""

    commit: str | None
    run_id: str
    value: float
    new_level: bool = False
    position: int = 0
    merged: bool = True
    """A run judged it. One that was backfilled or imported is news to nobody."""


@dataclass(frozen=True)
class Baseline:
    points: tuple[Point, ...] = ()
    """Those before a confirmed change are moved to the level after it, which keeps their noise."""
    checks: Sequence[PlacedCheck] = ()
    checked_in: Collection[str] = ()
    """The runs that held their commit against the last accepted level."""
    creeping: VerdictRecord | None = None
    """The verdict that last moved it, if that belongs to a gradual finding that is still open."""
    distant: tuple[Point, ...] = ()
    """A sample of the points before `points`, back to the last one that moved the baseline."""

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

    def changes(self, tolerance: float | None) -> list[CheckedChange]:
        found = changes_of(np.array(self.values), tolerance)
        return with_checks(found, [point.position for point in self.points], self.checks)

    def accepted_since(self, changes: Sequence[CheckedChange]) -> int:
        """Returns the index of the point at which the last accepted level begins.

        A level is accepted once people were told of it, or if it was only backfilled or imported.
        """
        paired_steps = {
            record.commit: record.outcome
            for record in (each.record for each in self.checks)
            if isinstance(record, ChangeCheck) and not record.gradual
        }

        def begins_a_level(point: Point) -> bool:
            outcome = paired_steps.get(point.commit)
            # A slowdown that merges let pass is still to be told, though a backfill confirmed it.
            is_still_to_tell = point.merged and outcome == "regressed"
            return point.new_level or (outcome is not None and not is_still_to_tell)

        starts = [at for at, point in enumerate(self.points) if begins_a_level(point)]
        starts += [each.position for each in changes if not self.points[each.position].merged]
        return max(starts, default=0)

    def distant_since_accepted(self, tolerance: float | None) -> tuple[Point, ...]:
        """Returns the distant points that belong to the last accepted level."""
        first_merge = next((at for at, point in enumerate(self.distant) if point.merged), None)
        if first_merge is None:
            return ()
        # What crept in before any merge was watched is news to nobody.
        watched = self.distant[max(0, first_merge - _UNWATCHED_POINTS) :]
        whole = Baseline((*watched, *self.points), self.checks)
        has_unwatched = not all(point.merged for point in watched)
        return watched[whole.accepted_since(whole.changes(tolerance) if has_unwatched else ()) :]

    def last_checked(self, points: Sequence[Point]) -> int | None:
        """Returns the index of the last of these points that was held against its level."""
        checked = (at for at, point in enumerate(points) if point.run_id in self.checked_in)
        return max(checked, default=None)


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
    rows = results.timeline.history(POINT_COLUMNS, until=run.commit, last=COMMITS, thinned=True)
    is_recent = rows.groupby("benchmark")["position"].rank("dense", ascending=False) <= COMMITS
    recent_since = rows[is_recent].groupby("benchmark")["position"].min().to_dict()
    rows = rows[rows["run_id"] != run.id]
    if rows.empty:
        return Past({}, set(), {})
    table = points(rows, by_run=True)
    del rows  # With thousands of series, each copy of the history is a hundred megabytes.
    failing, table = failing_cases(table, results.study), table[table["value"].notna()]
    moves: dict[Series, dict[str, VerdictRecord]] = defaultdict(dict)
    turns = [each for each in results.turning_points if each.new_level]
    for each in turns:
        moves[each.series][each.run_id] = each
    moved_at = _positions_by_run(results, turns)
    checks, checked_in = checks_of(results), defaultdict(set)
    for check in results.change_checks:
        if check.gradual:
            checked_in[check.series].add(check.run_id)
    merges = {each.run_id for each in results.runs.values() if each.kind == "history"}
    gradual = {each.id for each in results.open_findings if each.gradual}

    commits, run_ids = _shared_texts(table["commit"]), _shared_texts(table["run_id"])
    values, positions = table["value"].tolist(), table["position"].tolist()
    edges = [0, *np.cumsum(np.bincount(group_numbers(table, SERIES_KEY)))]
    keys = table[list(SERIES_KEY)].take(edges[:-1]).to_dict("records")
    baselines = {}
    passed: dict[Series, int] = {}
    for key, (start, stop) in zip(keys, pairwise(edges), strict=True):
        series = series_of(key)
        moved = moves[series]
        found = [
            Point(commits[n], run_id, values[n], run_id in moved, positions[n], run_id in merges)
            for n, run_id in enumerate(run_ids[start:stop], start)
        ]
        recent = [point for point in found if point.position >= recent_since[series.benchmark]]
        last_move = max((moved_at[run_id] for run_id in moved), default=-math.inf)
        turn = next((moved[point.run_id] for point in reversed(recent) if point.new_level), None)
        baselines[series] = Baseline(
            _on_one_level(recent),
            [each for each in checks[series.anywhere] if each.record.run_id != run.id],
            checked_in[series],
            turn if turn and turn.base and turn.finding in gradual else None,
            tuple(p for p in found[: len(found) - len(recent)] if p.position > last_move),
        )
        if series.metric == "time":
            case = series.case_key
            passed[case] = max(passed.get(case, stop - 1), stop - 1, key=positions.__getitem__)
    return Past(baselines, failing, {case: commits[row] for case, row in passed.items()})


def _shared_texts(column: pd.Series) -> list[Any]:
    """Lists a column with one object for each distinct text, and None for a null."""
    codes, texts = pd.factorize(column)
    return list(np.array([*texts, None], dtype=object)[codes])


def _positions_by_run(results: StudyResults, verdicts: Sequence[VerdictRecord]) -> dict[str, float]:
    """Places the verdicts' runs in the history. One that has left it comes before all."""
    commits = {each.run_id: each.commit for each in verdicts}
    runs = pa.table([list(commits), list(commits.values())], schema=_RUN_AND_COMMIT)
    positions = results.timeline.positions_of(runs).to_pylist()
    return {
        run: -math.inf if at is None else at for run, at in zip(commits, positions, strict=True)
    }


def _on_one_level(points: list[Point]) -> tuple[Point, ...]:
    starts = [index for index, point in enumerate(points) if point.new_level and index]
    for start, end in zip(starts, [*starts[1:], len(points)], strict=False):
        before = Baseline(tuple(points[:start])).level or 0.0
        after = statistics.median(point.value for point in points[start:end][:3])
        points[:start] = [
            p._replace(value=rescaled(p.value, before, after)) for p in points[:start]
        ]
    return tuple(points)
