"""Cases that fail now and then, whatever the commit."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.records import Measurement
from scalewatch.model.series import SERIES_KEY, Case, Series, params_json
from scalewatch.results.causes import FAILED
from scalewatch.results.timeline import Timeline

RECENT_LAUNCHES = 200


@dataclass(frozen=True)
class Flakiness:
    """A case's recent launches, from the runs and commits at which it passed at least once."""

    failed: int = 0
    launches: int = 0
    runs: frozenset[str] = frozenset()
    """Those in which it both failed and passed."""

    @property
    def rate(self) -> float:
        return self.failed / self.launches if self.launches else 0.0

    @property
    def text(self) -> str:
        return f"failed {self.failed:,} of {self.launches:,} launches ({self.rate:.0%})"


def flaky_cases(timeline: Timeline) -> dict[Series, Flakiness]:
    """Returns, by `case_key`, the cases that have failed and passed at one commit in one run."""
    is_timed = (pc.field("metric") == "time") & (pc.field("purpose") != "tune")
    failed = timeline.counted(["benchmark"], is_timed & pc.field("status").isin(FAILED))
    if not failed.num_rows:
        return {}
    rows = timeline.counted([*SERIES_KEY, "run_id", "commit", "status", "cause"], is_timed)
    rows = rows.filter(pc.is_in(rows["benchmark"], pc.unique(failed["benchmark"])))
    return {
        case: found
        for case, launches in _launches_by_case(rows).items()
        if (found := _flakiness(launches)).failed
    }


def tally(failed_case: Series, rows: Iterable[Measurement]) -> tuple[set[str], set[str]]:
    """Returns the ids of the launches in which a case failed again, and of those that it passed."""
    case, failed, valued = failed_case.case_key, set(), set()
    for row in rows:
        if row.case_key == case and row.cause == "benchmark" and row.status in FAILED:
            failed.add(row.launch_id)
        elif row.value is not None and case in passed_by(row):
            valued.add(row.launch_id)
    return failed, valued - failed


def passed_by(row: Measurement) -> tuple[Series, Series]:
    """Returns a row's `case_key` and its suite's: one that failed whole passes as its tests."""
    case = row.case_key
    suite = replace(case, benchmark=row.suite)
    if row.case:
        declared = Case.from_json(row.case)
        suite = replace(suite, params=params_json(declared.params), scaling=declared.scaling)
    return case, suite


def _launches_by_case(rows: pa.Table) -> dict[Series, list[tuple[str, str | None, bool]]]:
    launches = defaultdict(list)
    for row in rows.to_pylist():
        passed = row["status"] == "ok"
        if passed or (row["status"] in FAILED and row["cause"] == "benchmark"):
            series = Series(**{name: row[name] for name in SERIES_KEY})
            launches[series.anywhere].append((row["run_id"], row["commit"], passed))
    return launches


def _flakiness(launches: list[tuple[str, str | None, bool]]) -> Flakiness:
    sound = {(run_id, commit) for run_id, commit, passed in launches if passed}
    recent = [each for each in launches if each[:2] in sound][-RECENT_LAUNCHES:]
    failures = [run_id for run_id, _, passed in recent if not passed]
    return Flakiness(len(failures), len(recent), frozenset(failures))
