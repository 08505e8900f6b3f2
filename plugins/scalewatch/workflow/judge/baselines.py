"""What each series looked like before a run."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.analysis.verdicts import current_level
from scalewatch.model.placement import Placement
from scalewatch.model.records import VerdictRecord
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.timeline import Timeline, history
from scalewatch.store.schemas import from_table
from scalewatch.store.store import Store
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
        """The newest point that is nearer the level than the suspect value is to it."""
        for point in reversed(self.points):
            if point.new_level or abs(point.value - level) <= abs(point.value - value):
                return point
        return self.points[-1]

    def older_than(self, good: Point) -> str | None:
        """A commit a few points before that one, on the same level."""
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


def case_key(series: Series) -> Series:
    """A case at its placement, whatever was measured and on what."""
    return replace(series.series, testbed=None, metric="time", components="")


def suite_key(series: Series) -> tuple[str, str, Placement]:
    """A benchmark as the study declares it, at one placement."""
    return series.benchmark.partition("::")[0], series.cluster, series.placement


def read_past(store: Store, run: Run) -> Past:
    """The history up to the run's commit, without the run itself."""
    table = _medians(store, run)
    commits, run_ids, values = (table[name].to_pylist() for name in ("commit", "run_id", "value"))
    moves = defaultdict(set)
    for each in stored_verdicts(store, run, "new_level"):
        moves[each.series].add(each.run_id)

    baselines = {}
    launched: dict[object, list[int]] = defaultdict(list)
    failed: dict[Series, list[int]] = defaultdict(list)
    passed: dict[Series, list[int]] = defaultdict(list)
    for series, rows in _rows_by_series(table):
        good, moved = [row for row in rows if values[row] is not None], moves[series]
        points = [Point(commits[n], run_ids[n], values[n], run_ids[n] in moved) for n in good]
        baselines[series] = Baseline(_on_one_level(points))
        if series.testbed:
            case = case_key(series)
            launched[suite_key(series)] += rows
            failed[case] += [row for row in rows if values[row] is None]
            passed[case] += good if series.metric == "time" else []

    def latest(rows: list[int]) -> tuple[str | None, str] | None:
        return (commits[max(rows)], run_ids[max(rows)]) if rows else None

    failing = {
        case for case, rows in failed.items() if latest(rows) == latest(launched[suite_key(case)])
    }
    last_passed = {case: commits[max(rows)] for case, rows in passed.items() if rows}
    return Past(baselines, failing, last_passed)


def _medians(store: Store, run: Run) -> pa.Table:
    """A row for each series, commit and run, oldest first. A failure has no value."""
    origin = ["position", "run_id", "commit"]
    columns = [*SERIES_KEY, "run_id", "commit", "value", "status", "measured_at"]
    frame = history(store, run.study.name, columns=columns, until=run.commit, last=COMMITS)
    frame = frame[(frame["run_id"] != run.id) & (frame["status"] != "skipped")]
    medians = frame.groupby([*SERIES_KEY, *origin], dropna=False, sort=False, as_index=False).agg(
        value=("value", "median"), measured_at=("measured_at", "min")
    )
    return pa.Table.from_pandas(medians.sort_values(["position", "measured_at"]))


def _rows_by_series(table: pa.Table) -> Iterator[tuple[Series, list[int]]]:
    numbered = table.append_column("row", pa.array(range(table.num_rows), pa.int64()))
    for key in numbered.group_by(SERIES_KEY).aggregate([("row", "list")]).to_pylist():
        rows = sorted(key.pop("row_list"))
        yield Series(**key), rows


def stored_verdicts(store: Store, run: Run, column: str) -> list[VerdictRecord]:
    """Those that set `new_level` or carry a `finding`, under today's names."""
    chosen = pc.field(column) if column == "new_level" else pc.field(column).is_valid()
    table = store.table(VerdictRecord, run.study.name, filter=chosen)
    if table.num_rows:
        table = Timeline(store, run.study.name).renames.apply(table)
    return from_table(VerdictRecord, table)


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
