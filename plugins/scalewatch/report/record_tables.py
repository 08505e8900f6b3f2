"""The exported tables of findings, verdicts, jobs and launches."""

import json
from dataclasses import fields
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.records import Finding, JobRecord, LaunchRecord
from scalewatch.probe.results import NODES
from scalewatch.results.study import StudyResults
from scalewatch.results.timeline import Timeline
from scalewatch.store.schemas import TIMESTAMP, to_table, with_column


def findings_table(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    """Has each finding as it stands today. Its lists are JSON."""
    results = StudyResults(timeline.store, timeline.name)
    table = to_table(Finding, results.findings)
    for name in (column.name for column in fields(Finding)):
        if pa.types.is_list(table[name].type):
            texts = [json.dumps(each, ensure_ascii=False) for each in table[name].to_pylist()]
            table = with_column(table, name, pa.array(texts, pa.string()))
    return _placed(results, table.filter(keep).drop_columns("onset"))


def verdicts_table(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    results = StudyResults(timeline.store, timeline.name)
    return _placed(
        results, results.verdict_table().filter(keep).drop_columns(["case", "conclusion"])
    )


def jobs_table(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    """Gives each job its run's commit. `keep` leaves the jobs that launched such a benchmark."""
    results = StudyResults(timeline.store, timeline.name)
    table = timeline.store.table(JobRecord, timeline.name)
    if not keep.equals(pc.scalar(True)):
        table = table.filter(pc.field("job").isin(_launches(timeline, keep)["job"].unique()))
    table = table.append_column("commit", _of_runs(results, table, "commit", pa.string()))
    return _placed(results, table, "ended_at")


def launches_table(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    table = _launches(timeline, keep)
    names = [json.loads(each).get(NODES) for each in table["environment"].to_pylist()]
    table = table.append_column("node_names", pa.array(names, pa.string()))
    return _placed(StudyResults(timeline.store, timeline.name), table, "started_at")


def _launches(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    table = timeline.store.table(LaunchRecord, timeline.name)
    if keep.equals(pc.scalar(True)):
        return table
    wanted = timeline.measurements(["launch_id", "benchmark"]).filter(keep)["launch_id"]
    return table.filter(pc.field("launch_id").isin(wanted.unique()))


def _placed(results: StudyResults, table: pa.Table, time: str | None = None) -> pa.Table:
    """Adds the columns by which every export is filtered and sorted."""
    moments = _of_runs(results, table, "started_at", TIMESTAMP)
    moments = pc.coalesce(table[time], moments) if time else moments
    table = table.append_column("measured_at", moments)
    return table.append_column("position", results.timeline.positions_of(table))


def _of_runs(results: StudyResults, table: pa.Table, field: str, kind: pa.DataType) -> pa.Array:
    values: list[Any] = [
        getattr(results.runs.get(run_id), field, None) for run_id in table["run_id"].to_pylist()
    ]
    return pa.array(values, kind)
