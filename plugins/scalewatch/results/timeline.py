"""A study's measurements, in the order of its branch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from scalewatch.model.records import Measurement, RunRecord
from scalewatch.results.ancestry import Ancestry, Commit
from scalewatch.results.renames import Renames
from scalewatch.store.schemas import schema_of
from scalewatch.store.store import Store

if TYPE_CHECKING:
    from scalewatch.study.study import Study

_PLACING = ("benchmark", "commit", "run_id", "purpose", "reference")
OF_HISTORY = (pc.field("purpose") == "history") | (
    (pc.field("purpose") == "confirm") & ~pc.field("reference")
)


def definition(store: Store, study: str) -> "Study | None":
    """The study as its latest run read it. None where all its history was imported."""
    from scalewatch.study.study import Study

    text = _latest_definition(store, study)
    return Study.model_validate_json(text) if text else None


def commit_order(store: Store, study: str) -> pd.DataFrame:
    """The branch, oldest first. Positions rise, but may have gaps; `tags` holds tuples."""
    commits = list(Ancestry.load(store, study).commits.values())
    types = {"commit": str, "position": int, "subject": str, "committed_at": "datetime64[us, UTC]"}
    return pd.DataFrame(commits, columns=Commit._fields).astype(types)


def history(
    store: Store,
    study: str,
    *,
    columns: Sequence[str] | None = None,
    until: str | None = None,
    last: int | None = None,
) -> pd.DataFrame:
    """The measurements that belong to the branch, under today's names, sorted by `position`.

    `until` is the newest commit wanted; one off the branch stands for the commit that it
    branched from. `last` keeps that many of the newest points of each benchmark.
    """
    timeline = Timeline(store, study)
    wanted = pc.field("position").is_valid()
    if until is not None:
        end = timeline.ancestry.branch_point(until)
        wanted = pc.field("position") <= end.position if end else pc.scalar(False)
    if last is None:
        table = timeline.measurements(columns).filter(wanted)
    else:
        table = timeline.newest(columns, wanted, last)
    return table.sort_by("position").to_pandas()


class Timeline:
    """Gives each measurement today's names and its position: null unless it is history."""

    def __init__(self, store: Store, study: str) -> None:
        self.store, self.study = store, study
        self.ancestry = Ancestry.load(store, study)
        self.renames = Renames.of(_latest_definition(store, study), self.ancestry.aliases)

    def measurements(
        self, columns: Sequence[str] | None = None, filter: pc.Expression | None = None
    ) -> pa.Table:
        """Every purpose, orphans too, in the order of arrival. The filter sees stored names."""
        names = schema_of(Measurement).names if columns is None else columns
        names = [name for name in dict.fromkeys(names) if name != "position"]
        table = self.store.table(
            Measurement, self.study, columns=[*names, *_PLACING], filter=filter
        )
        table = self.renames.apply(table)
        is_history = ds.dataset(table).to_table(columns={"is": OF_HISTORY})["is"]
        positions = pc.if_else(is_history, self._positions(table), None)
        return table.select(names).append_column("position", positions)

    def newest(self, columns: Sequence[str] | None, wanted: pc.Expression, count: int) -> pa.Table:
        """Finds the points in a few narrow columns, then reads only their rows in full."""
        key = ["benchmark", "commit", "run_id"]
        stored = self.store.table(
            Measurement, self.study, columns=[*key, "purpose", "reference"]
        ).filter(OF_HISTORY)
        points = stored.group_by(key).aggregate([])
        points = self.renames.apply(points)
        points = points.append_column("position", self._positions(points)).filter(wanted)
        frame = points.to_pandas()
        frame = frame[
            frame.groupby("benchmark")["position"].rank("dense", ascending=False) <= count
        ]
        run_ids = pa.array(frame["run_id"].unique(), pa.string())
        oldest = frame.groupby("benchmark")["position"].min()

        names = schema_of(Measurement).names if columns is None else columns
        table = self.measurements([*names, "benchmark"], pc.field("run_id").isin(run_ids))
        table = table.filter(wanted)
        starts = _look_up(table["benchmark"], oldest.to_dict())
        table = table.filter(pc.greater_equal(table["position"], starts))
        return table if "benchmark" in names else table.drop_columns("benchmark")

    def _positions(self, table: pa.Table) -> pa.ChunkedArray:
        commits = {name: commit.position for name, commit in self.ancestry.commits.items()}
        positions = _look_up(table["commit"], commits)
        if not table["commit"].null_count:
            return positions
        of_runs = _look_up(table["run_id"], self._run_positions())
        return pc.if_else(table["commit"].is_null(), of_runs, positions)

    def _run_positions(self) -> dict[str, int]:
        """Runs without a commit stand in time order, before or after all commits."""
        columns = ["commit", "run_id", "measured_at", "purpose", "reference"]
        rows = self.store.table(Measurement, self.study, columns=columns).filter(OF_HISTORY)
        runs = rows.filter(pc.field("commit").is_null()).group_by("run_id")
        runs = runs.aggregate([("measured_at", "min")])
        runs = runs.sort_by([("measured_at_min", "ascending"), ("run_id", "ascending")])
        latest = pc.max(rows.filter(pc.field("commit").is_valid())["measured_at"])
        earlier = pc.sum(pc.less(runs["measured_at_min"], latest)).as_py() or 0
        taken = [commit.position for commit in self.ancestry.commits.values()]
        before = range(min(taken, default=0) - earlier, min(taken, default=0))
        after = range(max(taken, default=-1) + 1, max(taken, default=-1) + 1 + runs.num_rows)
        return dict(zip(runs["run_id"].to_pylist(), [*before, *after], strict=False))


def _look_up(keys: pa.ChunkedArray, numbers: dict[str, int]) -> pa.ChunkedArray:
    found = pc.index_in(keys, pa.array(list(numbers), pa.string()))
    return pc.take(pa.array(list(numbers.values()), pa.int64()), found)


def _latest_definition(store: Store, study: str) -> str | None:
    runs = store.table(RunRecord, study, columns=["started_at", "definition"])
    if not runs.num_rows:
        return None
    return str(runs["definition"][pc.sort_indices(runs["started_at"])[-1].as_py()].as_py())
