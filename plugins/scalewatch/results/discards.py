"""Which measurements were discarded, and which verdicts, findings and builds go with them."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from scalewatch.model.records import (
    BisectionRecord,
    BuildRecord,
    Discard,
    Finding,
    Measurement,
    VerdictRecord,
)
from scalewatch.model.series import SERIES_KEY
from scalewatch.store.store import Store

_CASE = [name for name in SERIES_KEY if name not in ("study", "testbed", "metric", "components")]
_BLAME = (
    *("culprits", "shares", "sizes", "within"),
    *("good_commit", "gradual", "detail", "explanation"),
)
_SEPARATOR = "\0"


class Discards:
    """The discards that are in force. Its filters see stored names."""

    def __init__(self, store: Store, study: str, in_force: Sequence[Discard]) -> None:
        self._store, self._study, self.in_force = store.as_stored, study, in_force

    @classmethod
    def load(cls, store: Store, study: str) -> "Discards":
        latest = {each.id: each for each in store.records(Discard, study)}
        return cls(store, study, [each for each in latest.values() if not each.undone])

    def __bool__(self) -> bool:
        return bool(self.in_force)

    @cached_property
    def rows(self) -> pc.Expression:
        """Matches the discarded measurements."""
        return reduce(operator.or_, map(_rows_of, self.in_force), pc.scalar(False))

    def reasons(self, table: pa.Table) -> pa.ChunkedArray:
        """Gives the first reason for which each measurement was discarded, or null."""
        reason = pc.scalar(pa.scalar(None, pa.string()))
        for discard in reversed(self.in_force):
            reason = pc.if_else(_rows_of(discard), pc.scalar(discard.reason), reason)
        return ds.dataset(table).to_table(columns={"reason": reason})["reason"]

    @cached_property
    def verdicts(self) -> pc.Expression:
        """Matches the verdicts and checks on a case of which their run has lost a launch."""
        if not self:
            return pc.scalar(False)
        return _case_in_run().isin(pa.array(self._cases, pa.string()))

    @cached_property
    def of_runs(self) -> dict[str, list[Discard]]:
        """By run, those that took launches from it."""
        found = defaultdict(list)
        for discard in self.in_force:
            rows = ds.dataset(self._discarded).to_table(["run_id"], filter=_rows_of(discard))
            for run_id in rows["run_id"].unique().to_pylist():
                found[run_id].append(discard)
        return dict(found)

    def has_build(self, build: BuildRecord) -> bool:
        return bool(self) and (build.run_id, build.commit) in self._unmeasured

    def standing(self, rows: Sequence[Finding]) -> list[Finding]:
        """Drops the findings that rest on discarded verdicts alone, and such recoveries."""
        if not self:
            return list(rows)
        columns = {name: pc.field(name) for name in ("finding", "run_id", "new_level")}
        table = self._store.table(VerdictRecord, self._study, filter=pc.field("finding").is_valid())
        verdicts = defaultdict(list)
        for row in ds.dataset(table).to_table(columns | {"case": _case()}).to_pylist():
            verdicts[row["finding"]].append(row)

        def is_lost(run_id: str, case: str) -> bool:
            return f"{run_id}{_SEPARATOR}{case}" in self._cases

        def stands(finding: Finding) -> bool:
            own = [
                v for v in verdicts[finding.id] if v["run_id"] == finding.run_id or v["new_level"]
            ]
            if own and all(is_lost(v["run_id"], v["case"]) for v in own):
                return False
            return not (
                finding.closed_in and any(is_lost(finding.closed_in, v["case"]) for v in own)
            )

        return self._without_discarded_blame(list(filter(stands, rows)))

    def _without_discarded_blame(self, rows: list[Finding]) -> list[Finding]:
        """Gives back their first candidates to the findings that a discarded bisection narrowed."""
        endings = self._store.records(BisectionRecord, self._study)
        first = {row.id: row for row in reversed(rows)}

        def is_void(row: Finding) -> bool:
            runs = {each.run_id for each in endings if _gave_blame(each, row)}
            return bool(runs) and runs <= self.of_runs.keys()

        return [
            replace(row, **{name: getattr(first[row.id], name) for name in _BLAME})
            if is_void(row)
            else row
            for row in rows
        ]

    @cached_property
    def _discarded(self) -> pa.Table:
        columns = ["run_id", "launch_id", "commit", "value", *_CASE]
        return self._store.table(Measurement, self._study, columns=columns, filter=self.rows)

    @cached_property
    def _cases(self) -> set[str]:
        keys = ds.dataset(self._discarded).to_table(columns={"key": _case_in_run()})["key"]
        return set(keys.unique().to_pylist())

    @cached_property
    def _unmeasured(self) -> set[tuple[str, str]]:
        rows = self._discarded.filter(pc.field("value").is_null())
        return set(zip(rows["run_id"].to_pylist(), rows["commit"].to_pylist(), strict=True))


def _gave_blame(ending: BisectionRecord, row: Finding) -> bool:
    """One bisection may name a culprit for each of several findings, or only a package."""
    if not row.culprits:
        return row.within == ending.within != "[]"
    is_among_its = bool(row.named) and set(row.named) <= set(ending.culprits)
    return is_among_its or row.culprits == ending.culprits


def _rows_of(discard: Discard) -> pc.Expression:
    rows = pc.field("launch_id").isin(pa.array(discard.launches, pa.string()))
    return rows & pc.field("benchmark").isin(discard.benchmarks) if discard.benchmarks else rows


def _case() -> pc.Expression:
    texts = [pc.field(name).cast(pa.string()) for name in _CASE]
    return pc.binary_join_element_wise(*texts, pc.scalar(_SEPARATOR), null_handling="replace")


def _case_in_run() -> pc.Expression:
    return pc.binary_join_element_wise(pc.field("run_id"), _case(), pc.scalar(_SEPARATOR))
