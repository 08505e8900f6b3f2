"""The data of the runs' pages."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.names import digest
from scalewatch.model.placement import counted
from scalewatch.model.records import (
    BuildRecord,
    Explanation,
    JobRecord,
    LaunchRecord,
    Measurement,
    RunRecord,
    TuneAnswer,
    VerdictRecord,
)
from scalewatch.model.series import SERIES_KEY, Series, case_details, case_label
from scalewatch.report.pages.tuning import tuning_data
from scalewatch.report.pages.values import PageData, rounded
from scalewatch.results.causes import FAILED, NOT_MEASURED, shown_status
from scalewatch.results.failures import without_result
from scalewatch.results.history import moment
from scalewatch.results.runs import COMPARISONS
from scalewatch.results.study import StudyResults
from scalewatch.store.schemas import conform

_RUNS_AT_ONCE = 100
"""Bounds the memory that logs take."""
_SHOWN_RECORDS = (
    Measurement,
    VerdictRecord,
    JobRecord,
    LaunchRecord,
    BuildRecord,
    TuneAnswer,
    Explanation,
)
_JOB_FACTS = ("job", "purpose", "cluster", "placement", "state", "reason", "scheduler_id", "log")
_KIND = ["job", "commit", "environment"]
_LAUNCH = [*_KIND, "run_id", "launch_id", "seconds", "log"]
_VERDICT_FIGURES = ("value", "ratio", "low", "high")
_VERDICT_FACTS = ("outcome", "unit", "better", "launches", "note")


class _Case(NamedTuple):
    label: str
    benchmark: str
    details: str


_LaunchedCases = dict[tuple[str, str], list[_Case]]


@dataclass(frozen=True)
class RunPage:
    summary: PageData
    """Its row in the list of runs."""
    details: PageData


def run_fingerprints(results: StudyResults) -> dict[str, str]:
    """Fingerprints all that each run's page is made from. A run's rows are only ever added to."""
    timeline, counts = results.timeline, defaultdict(list)
    for kind in _SHOWN_RECORDS:
        rows = results.store.table(kind, results.name, columns=["run_id"], encoded=True)
        for each in rows["run_id"].value_counts().to_pylist():
            counts[each["values"]].append((kind.__name__, each["counts"]))
    corrections = digest(asdict(timeline.renames), [each.id for each in timeline.discards.in_force])
    return {
        run_id: digest(corrections, vars(run), counts[run_id], length=32)
        for run_id, run in results.runs.items()
    }


def run_pages(results: StudyResults, runs: list[RunRecord]) -> Iterator[RunPage]:
    if not runs:
        return
    store, study, wanted = results.store, results.name, _of_runs(runs)
    valued = wanted & pc.field("value").is_valid()
    counts = results.verdict_table(valued, ["run_id", "outcome"], encoded=True)
    outcomes: dict[str, dict[str, int]] = defaultdict(dict)
    for row in counts.group_by(["run_id", "outcome"]).aggregate([([], "count_all")]).to_pylist():
        outcomes[row["run_id"]][row["outcome"]] = row["count_all"]
    del counts
    missing = without_result(results.timeline, [run.run_id for run in runs])
    broken = Counter(build.run_id for build in results.failed_builds)
    measured = set(
        results.timeline.counted(["run_id"], valued, encoded=True)["run_id"].unique().to_pylist()
    )
    explained = Counter(store.table(Explanation, study, columns=["run_id"])["run_id"].to_pylist())
    verdicts = _verdicts(results, runs)
    tables = [store.table(kind, study, filter=wanted) for kind in (JobRecord, BuildRecord)]
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        batch = runs[start : start + _RUNS_AT_ONCE]
        in_batch = _of_runs(batch)
        jobs, builds = (table.filter(in_batch).to_pylist() for table in tables)
        launches = _telling(
            store.table(LaunchRecord, study, columns=_LAUNCH, filter=in_batch, encoded=True)
        )
        cases = _launched_cases(results, launches)
        jobs_of, launches_of, builds_of = (
            _by(jobs, "run_id"),
            _by(launches, "job"),
            _by(builds, "run_id"),
        )
        for run in batch:
            run_id = run.run_id
            details = {
                "jobs": [_job(job, launches_of[job["job"]], cases) for job in jobs_of[run_id]],
                "builds": [_build(build) for build in builds_of[run_id]],
                "missing": [_missing_case(row) for row in missing[run_id]],
                "verdicts": [_verdict(row) for row in verdicts[run_id]],
                "tuning": tuning_data(store, study, run_id) if run.kind == "tune" else None,
            }
            facts = {
                "failedBuilds": broken[run_id],
                "measured": run_id in measured,
                "explained": explained[run_id],
                "discards": [
                    {"id": each.id, "reason": each.reason}
                    for each in results.timeline.discards.of_runs.get(run_id, ())
                ],
            }
            yield RunPage(_summary(run, details, outcomes[run_id]) | facts, details)


def _of_runs(runs: list[RunRecord]) -> pc.Expression:
    return pc.field("run_id").isin([run.run_id for run in runs])


def _telling(launches: pa.Table) -> list[PageData]:
    """Keeps the launches that printed something, or are the first of their kind in a job."""
    kinds = launches.select(_KIND).append_column("row", pa.array(np.arange(launches.num_rows)))
    firsts = kinds.group_by(_KIND, use_threads=False).aggregate([("row", "min")])["row_min"]
    is_kept = pc.or_(pc.is_in(kinds["row"], firsts), pc.not_equal(launches["log"], ""))
    return list(conform(launches.filter(is_kept), LaunchRecord, _LAUNCH).to_pylist())


def _by(rows: list[PageData], column: str) -> defaultdict[str, list[PageData]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


def _verdicts(results: StudyResults, runs: list[RunRecord]) -> defaultdict[str, list[PageData]]:
    """Lists verdicts by run. The branch's runs list only what moved."""
    comparisons = [run.run_id for run in runs if run.kind in COMPARISONS]
    wanted = pc.field("outcome").isin(["regressed", "improved"]) | pc.field("low").is_valid()
    wanted |= pc.field("failure_rate").is_valid()
    if comparisons:
        wanted |= pc.field("run_id").isin(comparisons)
    columns = [*SERIES_KEY, "run_id", *_VERDICT_FIGURES, *_VERDICT_FACTS]
    table = results.verdict_table(_of_runs(runs) & wanted, columns)
    return _by(table.to_pylist(), "run_id")


def _summary(run: RunRecord, details: PageData, outcomes: dict[str, int]) -> PageData:
    statuses = Counter(case["status"] for case in details["missing"])
    return {
        "id": run.run_id,
        "kind": run.kind,
        "commit": run.commit,
        "base": run.base,
        "variants": list(run.compared_variants),
        "pullRequest": run.pull_request,
        "started": moment(run.started_at),
        "jobs": len(details["jobs"]),
        "hours": rounded(sum(job["hours"] or 0 for job in details["jobs"])),
        "outcomes": dict(sorted(outcomes.items())),
        "failedCases": sum(statuses[status] for status in FAILED),
        "unmeasuredCases": statuses[NOT_MEASURED],
    }


def _launched_cases(results: StudyResults, launches: list[PageData]) -> _LaunchedCases:
    """Tells what each launch that printed something was measuring, by its run and id."""
    ids = [launch["launch_id"] for launch in launches if launch["log"].strip()]
    if not ids:
        return {}
    wanted = pc.field("launch_id").isin(ids) & (pc.field("metric") == "time")
    columns = ["run_id", "launch_id", "benchmark", "params", "scaling"]
    cases = defaultdict(list)
    for row in results.timeline.measurements(columns, wanted).to_pylist():
        label = case_label(row["benchmark"], json.loads(row["params"]), row["scaling"])
        details = case_details(row["params"], row["scaling"])
        cases[row["run_id"], row["launch_id"]].append(_Case(label, row["benchmark"], details))
    return cases


def _launch(launch: PageData, cases: _LaunchedCases) -> PageData:
    own = cases.get((launch["run_id"], launch["launch_id"]), [])
    more = f", and {counted(len(own) - 1, 'more case')}" * (len(own) > 1)
    return {
        "case": own[0].label + more if own else launch["launch_id"],
        "measured": [[case.benchmark, case.details] for case in own],
        "commit": launch["commit"],
        "seconds": rounded(launch["seconds"]),
        "log": launch["log"],
    }


def _job(job: PageData, launches: list[PageData], cases: _LaunchedCases) -> PageData:
    return {
        **{name: job[name] for name in _JOB_FACTS},
        "started": moment(job["started_at"]),
        "seconds": _duration(job),
        "hours": rounded(job["node_hours"]),
        "energy": rounded(job["energy"]),
        "commits": list(dict.fromkeys(each["commit"] for each in launches if each["commit"])),
        "environment": _environment(tuple(dict.fromkeys(each["environment"] for each in launches))),
        "launches": [_launch(launch, cases) for launch in launches if launch["log"].strip()],
    }


@lru_cache(maxsize=64)  # Most jobs have that of the job before.
def _environment(texts: tuple[str, ...]) -> dict[str, list[str]]:
    """Collects the values that a job's launches saw: nearly always one for each name."""
    seen: dict[str, dict[str, None]] = defaultdict(dict)
    for text in texts:
        for name, value in json.loads(text or "{}").items():
            seen[name][str(value)] = None
    return {name: list(values) for name, values in sorted(seen.items())}


def _duration(job: PageData) -> float | None:
    if job["started_at"] is None or job["ended_at"] is None:
        return None
    return rounded((job["ended_at"] - job["started_at"]).total_seconds())


def _build(build: PageData) -> PageData:
    facts = {name: build[name] for name in ("commit", "status", "log")}
    return {**facts, "seconds": rounded(build["seconds"])}


def _labels(row: PageData) -> PageData:
    series = Series(**{name: row[name] for name in SERIES_KEY})
    return {
        "benchmark": series.benchmark,
        "case": case_details(series.params, series.scaling),
        "placement": series.placement.label,
        "metric": series.metric,
    }


def _missing_case(row: Measurement) -> PageData:
    status = shown_status(row.status, row.cause)
    return {**_labels(row.key()), "commit": row.commit, "status": status, "error": row.error}


def _verdict(row: PageData) -> PageData:
    figures = {name: rounded(row[name]) for name in _VERDICT_FIGURES}
    return {**_labels(row), **figures, **{name: row[name] for name in _VERDICT_FACTS}}
