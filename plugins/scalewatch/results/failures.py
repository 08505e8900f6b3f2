"""Which cases are failing now, and which of a run's cases gave no result."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.placement import Placement
from scalewatch.model.records import Measurement, VerdictRecord
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.causes import FAILED
from scalewatch.results.flaky import passed_by, tally
from scalewatch.results.points import group_numbers, series_of
from scalewatch.results.renames import map_distinct
from scalewatch.results.skips import ends_skip, is_own_skip
from scalewatch.results.timeline import Timeline
from scalewatch.store.schemas import conform, from_table, with_column
from scalewatch.study.expansion import expand
from scalewatch.study.study import Study

_SUITE = [
    "benchmark",
    "cluster",
    "nodes",
    "ranks",
    "threads",
    "device",
    "devices_per_node",
    "copies",
    "variant",
]
_CASE = ["run_id", "commit", *(n for n in SERIES_KEY if n not in ("testbed", "components"))]


def failing_cases(run_points: pd.DataFrame, study: Study) -> set[Series]:
    """Returns the `case_key`s that failed when their benchmark was last launched there."""
    failed = run_points["status"].isin(FAILED) & (run_points["cause"] == "benchmark")
    if not failed.any():
        return set()
    launched = run_points.assign(failed=failed)[failed | run_points["value"].notna()]
    launched = launched.sort_values(["position", "arrival"])
    suites = launched.assign(benchmark=launched["benchmark"].astype(str).map(study.declared_name))
    occasions = pd.Series(group_numbers(launched, ["position", "run_id"]), launched.index)
    latest = occasions.groupby(group_numbers(suites, _SUITE)).transform("last")
    standing = launched[launched["failed"] & (occasions == latest)]
    return {series_of(row).case_key for row in standing.to_dict("records")}


def dropped_placement(study: Study, series: Series) -> bool:
    """Tells whether the study still has the series' benchmark, but no longer at its placement."""
    name = study.declared_name(series.benchmark)
    placements: set[Placement] = {
        placement
        for benchmark in study.benchmarks
        if benchmark.name == name
        for placement, _ in expand(study, benchmark)
    }
    return bool(placements) and series.placement not in placements


def without_result(timeline: Timeline, run_ids: Collection[str]) -> dict[str, list[Measurement]]:
    """Returns, by run, a row for each case and commit at which no launch gave a value.

    A missing sensor leaves no such gap. Nor does a launch that only confirms, or one that was
    repeated with success.
    """
    measuring = ~pc.field("purpose").isin(["confirm", "tune"])
    is_gap = pc.field("value").is_null() & (
        (pc.field("status") != "skipped") | (pc.field("metric") == "time")
    )
    gaps = timeline.counted(filter=_of_runs(run_ids) & measuring & is_gap)
    found: dict[str, list[Measurement]] = defaultdict(list)
    if gaps.num_rows:
        concerned = _of_runs(pc.unique(gaps["run_id"]).to_pylist())
        valued = timeline.counted(
            _CASE, concerned & measuring & pc.field("value").is_valid(), encoded=True
        )
        valued = valued.filter(pc.is_in(_suite_keys(valued, timeline), _suite_keys(gaps, timeline)))
        gaps = gaps.filter(pc.invert(pc.is_in(_keys(gaps), _keys(valued))))
        rows = from_table(Measurement, gaps.drop_columns("position"))
        rows = _without_flukes(timeline, rows)
        for row in {(row.run_id, row.commit, row.anywhere): row for row in rows}.values():
            found[row.run_id].append(row)
    return found


def _without_flukes(timeline: Timeline, gaps: list[Measurement]) -> list[Measurement]:
    """Drops the failures of cases that passed when their run launched them again."""
    run_ids = {row.run_id for row in gaps if row.cause == "benchmark"}
    if not run_ids:
        return gaps
    timed = _of_runs(run_ids) & (pc.field("metric") == "time") & ~pc.field("reference")
    failed: dict[tuple[object, ...], set[tuple[str, Series]]] = defaultdict(set)
    flukes = set()
    columns = [*SERIES_KEY, "run_id", "commit", "launch_id", "case", "cause", "value"]
    rows = timeline.counted(columns, timed, encoded=True)
    # A record for every row of these runs would take longer than all else in a report.
    suites = _suite_keys(rows, timeline)
    troubled = suites.filter(pc.equal(rows["cause"], "benchmark")).combine_chunks()
    rows = rows.filter(pc.is_in(suites, troubled))
    launched = from_table(Measurement, conform(rows, Measurement))
    faults = {(row.launch_id, row.case_key) for row in launched if row.cause == "benchmark"}
    for row in launched:
        if row.cause == "benchmark":
            failed[row.run_id, row.commit, row.case_key].add((row.launch_id, row.case_key))
        elif row.value is not None:
            # A script that dies midway has values too, but has not passed.
            for case in (each for each in passed_by(row) if (row.launch_id, each) not in faults):
                flukes |= failed[row.run_id, row.commit, case]
    return [row for row in gaps if (row.launch_id, row.case_key) not in flukes]


def recurrences(failure: VerdictRecord, rows: Sequence[Measurement]) -> tuple[set[str], set[str]]:
    """Returns the ids of the launches that show a failure or a skip again, and of those without."""
    if not failure.skipped:
        return tally(failure, rows)
    again = {row.launch_id for row in rows if is_own_skip(row) and row.case_key == failure.case_key}
    return again, {row.launch_id for row in rows if is_pass(row, failure)} - again


def is_pass(row: Measurement, failure: VerdictRecord) -> bool:
    """Tells whether a row has a value for the case that failed or was skipped."""
    if failure.skipped:
        return ends_skip(row, failure)
    return row.value is not None and failure.case_key in passed_by(row)


def is_missed(study: Study, row: Measurement) -> bool:
    """Tells a result that people expected from one that was passed over on purpose."""
    return row.status in FAILED or (
        row.cause == "no_device" and row.device in study.required_devices
    )


def _of_runs(run_ids: Collection[str]) -> pc.Expression:
    return pc.field("run_id").isin(pa.array(list(run_ids), pa.string()))


def _suite_keys(rows: pa.Table, timeline: Timeline) -> pa.ChunkedArray:
    suites = with_column(
        rows, "benchmark", map_distinct(rows["benchmark"], timeline.study.declared_name)
    )
    return _keys(suites, ["run_id", "benchmark", "nodes", "ranks"])


def _keys(table: pa.Table, columns: Sequence[str] = _CASE) -> pa.ChunkedArray:
    texts = [table[name].cast(pa.string()).fill_null("") for name in columns]
    return pc.binary_join_element_wise(*texts, "\0")
