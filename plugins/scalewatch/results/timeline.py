"""Which of a study's measurements count, and where each stands along its branch."""

import json
import operator
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from scalewatch.model.records import Measurement, RunRecord
from scalewatch.results.ancestry import Ancestry, Commit
from scalewatch.results.attempts import replaced_launches
from scalewatch.results.causes import DERIVED_FROM, with_causes
from scalewatch.results.discards import Discards
from scalewatch.results.inheritance import heir_of_history
from scalewatch.results.renames import Renames
from scalewatch.results.units import MAY_VARY, UNIT_COLUMNS, Units
from scalewatch.store.schemas import conform, from_table, schema_of
from scalewatch.store.store import Store
from scalewatch.study.study import Study

_OF_A_UNIT = {"value", "unit", "samples", "rank_values", "components"}
_PLACING = ("benchmark", "commit", "run_id", "purpose", "reference")

OF_HISTORY = (pc.field("purpose") == "history") | (
    (pc.field("purpose") == "confirm") & ~pc.field("reference")
)


def latest_definition(store: Store, study: str) -> str | None:
    """Returns the study as the run that was stored last read it, as JSON."""
    runs = store.table(RunRecord, study, columns=["definition"])
    return str(runs["definition"][-1].as_py()) if runs.num_rows else None


class Timeline:
    """Gives each measurement today's names, its cause, and its position in the history.

    Today's names are those of the given study, or for a name those of its latest run.
    """

    def __init__(self, store: Store, study: Study | str) -> None:
        self.store = store
        self.name = study if isinstance(study, str) else study.name
        self._given = None if isinstance(study, str) else study
        self._definition = (
            self._given.model_dump_json() if self._given else latest_definition(store, self.name)
        )
        self.ancestry = Ancestry.load(store, self.name)
        has_variants = json.loads(self._definition or "{}").get("variants")
        heir = heir_of_history(store, self.name, self._given) if has_variants else ""
        self.renames = Renames.of(self._definition, self.ancestry.aliases, heir)

    @cached_property
    def study(self) -> Study:
        """It has no benchmarks where all its history was imported."""
        if self._definition is None:
            return Study.model_construct(name=self.name, benchmarks=())
        if self._given:
            return self._given
        # Its last run may have been under a former name.
        return Study.model_validate_json(self._definition).model_copy(update={"name": self.name})

    @cached_property
    def discards(self) -> Discards:
        return Discards.load(self.store, self.name)

    @cached_property
    def units(self) -> Units:
        return Units(self.measurements(UNIT_COLUMNS, MAY_VARY, in_stored_units=True))

    def commits(self) -> pd.DataFrame:
        """Returns the branch, oldest first. Positions rise, but may have gaps."""
        types = {
            "commit": str,
            "position": int,
            "subject": str,
            "committed_at": "datetime64[us, UTC]",
        }
        commits = list(self.ancestry.commits.values())
        return pd.DataFrame(commits, columns=Commit._fields).astype(types)

    def measurements(
        self,
        columns: Sequence[str] | None = None,
        filter: pc.Expression | None = None,
        *,
        in_stored_units: bool = False,
        encoded: bool = False,
    ) -> pa.Table:
        """Returns stored rows in the order of arrival, whether or not they count.

        `position` is null for those outside the history. The column `discarded` can be asked for.
        The filter sees stored names. `encoded` lets text stay as `Store.table` encodes it.
        """
        names = schema_of(Measurement).names if columns is None else columns
        names = [name for name in dict.fromkeys(names) if name != "position"]
        needed = [*(name for name in names if name != "discarded"), *_PLACING]
        needed += ["launch_id"] if self.replaced or self.discards else []
        needed += DERIVED_FROM if "cause" in names else ()
        converts = not in_stored_units and not _OF_A_UNIT.isdisjoint(names)
        needed += UNIT_COLUMNS if converts else ()
        table = self.store.table(
            Measurement, self.name, columns=needed, filter=filter, encoded=encoded
        )
        is_history = ds.dataset(table).to_table(columns={"is": self._counting(OF_HISTORY)})["is"]
        if "discarded" in names:
            table = table.append_column("discarded", self.discards.reasons(table))
        table = self.renames.apply(with_causes(table) if "cause" in names else table)
        table = self.units.apply(table) if converts else table
        positions = pc.if_else(is_history, self.positions_of(table), None)
        return table.select(names).append_column("position", positions)

    def counted(
        self,
        columns: Sequence[str] | None = None,
        filter: pc.Expression | None = None,
        *,
        encoded: bool = False,
    ) -> pa.Table:
        """Returns the `measurements` that count, whatever their purpose."""
        return self.measurements(columns, self._counting(filter), encoded=encoded)

    def records(self, filter: pc.Expression) -> list[Measurement]:
        """Returns what is `counted`, as records."""
        return from_table(Measurement, self.counted(filter=filter).drop_columns("position"))

    def history(
        self,
        columns: Sequence[str] | None = None,
        *,
        until: str | None = None,
        last: int | None = None,
        thinned: bool = False,
    ) -> pd.DataFrame:
        """Returns the measurements that belong to the branch, sorted by `position`.

        `until` is the newest commit wanted; one off the branch stands for the commit that it
        branched from. `last` keeps that many of the newest points of each benchmark, and
        `thinned` adds a sample of the older ones: a dozen for each doubling of their age.
        """
        wanted = pc.field("position").is_valid()
        if until is not None:
            end = self.ancestry.branch_point(until)
            wanted = pc.field("position") <= end.position if end else pc.scalar(False)
            # A commit is judged by those that led to it, and a release beside them did not.
            if aside := [self.ancestry.commits[each].position for each in self.ancestry.releases]:
                wanted &= ~pc.field("position").isin(aside)
        if last is None:
            table = self.measurements(columns).filter(wanted)
        else:
            table = self._newest(columns, wanted, last, thinned=thinned)
        return table.sort_by("position").to_pandas()

    @cached_property
    def replaced(self) -> list[str]:
        """The launches that were made again after their task was cleared."""
        stored = self.store.table(Measurement, self.name, columns=["launch_id"])
        return replaced_launches(stored["launch_id"])

    def _counting(self, filter: pc.Expression | None) -> pc.Expression | None:
        """Narrows a filter to the rows that count."""
        conditions = [] if filter is None else [filter]
        conditions += [~pc.field("launch_id").isin(self.replaced)] if self.replaced else []
        conditions += [~self.discards.rows] if self.discards else []
        return reduce(operator.and_, conditions) if conditions else None

    def _newest(
        self, columns: Sequence[str] | None, wanted: pc.Expression, count: int, *, thinned: bool
    ) -> pa.Table:
        """Finds the points in a few narrow columns, then reads only their rows in full."""
        key = ["benchmark", "commit", "run_id"]
        columns_read = [*_PLACING, *(["launch_id"] if self.discards else [])]
        stored = self.store.table(Measurement, self.name, columns=columns_read, encoded=True)
        stored = stored.filter(OF_HISTORY & ~self.discards.rows)
        points = self.renames.apply(conform(stored.group_by(key).aggregate([]), Measurement, key))
        points = points.append_column("position", self.positions_of(points)).filter(wanted)
        frame = points.to_pandas()
        positions = frame.groupby("benchmark")["position"]
        age, number = positions.rank("dense", ascending=False), positions.rank("dense") - 1
        # Counted from the oldest, so that the sample stays the same as the branch grows.
        is_sampled = number % 2 ** (np.ceil(np.log2(age / count)) + 1) == 0
        frame = frame[(age <= count) | (is_sampled & thinned)]
        run_ids = pa.array(frame["run_id"].unique(), pa.string())
        names = schema_of(Measurement).names if columns is None else columns
        table = self.measurements([*names, "benchmark"], pc.field("run_id").isin(run_ids))
        place = ["benchmark", "position"]
        own = pd.MultiIndex.from_frame(table.select(place).to_pandas())
        table = table.filter(own.isin(pd.MultiIndex.from_frame(frame[place])))
        return table if "benchmark" in names else table.drop_columns("benchmark")

    def positions_of(self, table: pa.Table) -> pa.ChunkedArray:
        """Places rows by their `commit`, or without one by their `run_id`."""
        commits = {name: commit.position for name, commit in self.ancestry.commits.items()}
        positions = _look_up(table["commit"], commits)
        if not table["commit"].null_count:
            return positions
        of_runs = _look_up(table["run_id"], self._run_positions)
        return pc.if_else(table["commit"].is_null(), of_runs, positions)

    @cached_property
    def _run_positions(self) -> dict[str, int]:
        """Runs without a commit stand before or after all commits.

        Ours keep the order in which they were stored, since a clock can be wrong. Dates only
        place the imported ones among them.
        """
        columns = ["commit", "run_id", "measured_at", "purpose", "reference"]
        rows = self.store.table(Measurement, self.name, columns=columns).filter(OF_HISTORY)
        runs = rows.group_by("run_id").aggregate([("measured_at", "min"), ("commit", "count")])
        dates = dict(
            zip(runs["run_id"].to_pylist(), runs["measured_at_min"].to_pylist(), strict=True)
        )
        stored = self.store.table(RunRecord, self.name, columns=["run_id"])["run_id"].to_pylist()
        ours = [run_id for run_id in stored if run_id in dates][::-1]
        dates |= zip(ours, accumulate((dates[run_id] for run_id in ours), min), strict=True)
        arrival = {run_id: -number for number, run_id in enumerate(ours)}
        ordered = sorted(dates, key=lambda run_id: (dates[run_id], arrival.get(run_id, 1), run_id))

        with_commits = set(runs.filter(pc.field("commit_count") > 0)["run_id"].to_pylist())
        without = set(rows.filter(pc.field("commit").is_null())["run_id"].unique().to_pylist())
        end = max((at for at, run_id in enumerate(ordered) if run_id in with_commits), default=0)
        earlier = len(without.intersection(ordered[:end]))
        taken = [commit.position for commit in self.ancestry.commits.values()]
        before = range(min(taken, default=0) - earlier, min(taken, default=0))
        after = range(max(taken, default=-1) + 1, max(taken, default=-1) + 1 + len(without))
        placed = (run_id for run_id in ordered if run_id in without)
        return dict(zip(placed, [*before, *after], strict=False))


def _look_up(keys: pa.ChunkedArray, numbers: dict[str, int]) -> pa.ChunkedArray:
    found = pc.index_in(keys, pa.array(list(numbers), pa.string()))
    return pc.take(pa.array(list(numbers.values()), pa.int64()), found)
