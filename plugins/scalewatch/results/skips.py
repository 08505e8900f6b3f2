"""Which cases skip themselves that were measured before."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.records import Measurement, VerdictRecord
from scalewatch.model.series import SERIES_KEY, Case, Series, declared_name
from scalewatch.results.flaky import passed_by
from scalewatch.results.timeline import Timeline
from scalewatch.store.schemas import conform, from_table

_POINTS_READ = 10
"""More than one, since an outage leaves points that say nothing of a case."""


def is_own_skip(row: Measurement) -> bool:
    """Tells whether the case skipped itself, and not for lack of a device, a sensor or budget."""
    return (row.status, row.cause, row.metric) == ("skipped", "benchmark", "time")


def newly_skipped(
    timeline: Timeline, rows: Sequence[Measurement], *, compared: bool
) -> dict[Series, str | None]:
    """Returns the skips among a run's rows that gave a value last time, each with that commit.

    Last time is the other side of a comparison, or else the history before the run.
    """
    valued = {row.case_key for row in rows if not row.reference and row.value is not None}
    skips = [r for r in rows if is_own_skip(r) and not r.reference and r.case_key not in valued]
    if not skips:
        return {}
    earlier = [row for row in rows if row.reference] if compared else _before(timeline, skips[0])
    last_of_case: dict[Series, Measurement] = {}
    last_of_file: dict[Series, Measurement] = {}
    for row in earlier:
        if row.metric != "time" or (row.value is None and row.cause != "benchmark"):
            continue
        last_of_case[row.case_key] = row
        if row.value is not None or not _selector(row):
            last_of_file[_file_of(row)] = row
    return {
        skip.case_key: last.commit
        for skip in skips
        if (last := (last_of_case if _selector(skip) else last_of_file).get(skip.case_key))
        if last.value is not None
    }


def ends_skip(row: Measurement, skipped: VerdictRecord) -> bool:
    """Tells whether a row has a value for a skipped case, or for a test in a skipped file."""
    case = row.case_key if _selector(skipped) else _file_of(row)
    return row.value is not None and case == skipped.case_key


def _before(timeline: Timeline, row: Measurement) -> list[Measurement]:
    """Returns the latest times of the history up to a row's commit, without the row's run."""
    columns = [*SERIES_KEY, "commit", "run_id", "value", "status", "cause", "case"]
    history = timeline.history(columns, until=row.commit, last=_POINTS_READ)
    times = pa.Table.from_pandas(history).filter(
        (pc.field("metric") == "time") & (pc.field("run_id") != row.run_id)
    )
    return from_table(Measurement, conform(times, Measurement))


def _selector(row: Measurement | VerdictRecord) -> str | None:
    return Case.from_json(row.case).selector if row.case else None


def _file_of(row: Measurement) -> Series:
    """Returns the `case_key` under which pytest reports the skip of a test's whole file."""
    if not (selector := _selector(row)):
        return row.case_key
    file = PurePosixPath(selector.partition("::")[0]).stem
    return replace(passed_by(row)[1], benchmark=f"{declared_name(row.benchmark)}::{file}")
