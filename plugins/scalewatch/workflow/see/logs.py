"""Finds the output of a case or a build by its benchmark and commit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc

from scalewatch.model.errors import InputError
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.records import BuildRecord, LaunchRecord, Measurement
from scalewatch.model.wording import short
from scalewatch.probe.results import LOG_FILE, build_folder, launch_folder
from scalewatch.results.study import StudyResults
from scalewatch.store.schemas import from_table
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from scalewatch.workflow.runs.run import Run, resolve_commits


@dataclass(frozen=True)
class LogChoice:
    commit: str | None = None
    run: str | None = None
    benchmarks: Sequence[str] = ()
    nodes: Sequence[int] = ()
    variants: Sequence[str] = ()
    build: bool = False


@dataclass(frozen=True)
class Log:
    title: str
    run_id: str
    commit: str | None
    status: str
    error: str | None
    file: str | None
    """Null once the job's folder is gone. `text` is then the end that the store keeps."""
    text: str


def find_logs(home: Home, study: Study, wanted: LogChoice) -> list[Log]:
    """Returns the logs of the last run that has any such. A failed build stands for its cases."""
    for name in wanted.variants:
        study.variant(name)
    stored = StudyResults(Store(home), study)
    for run in _tries(home, stored, wanted.run):
        with suppress(InputError):
            return _found(home, StudyResults(Store(run.rows_home), study), wanted)
    return _found(home, stored, wanted)


def _tries(home: Home, stored: StudyResults, run_id: str | None) -> Iterator[Run]:
    """Yields the runs that keep their rows to themselves, back to the last one that was stored."""
    own = RunFolder.of(home, stored.name, "run").path.parent
    folders = (each for each in RunFolder.all_in(home) if each.path.parent == own)
    runs = [Run.load(each.path) for each in folders if each.trial.exists()]
    last = max((each.started_at for each in stored.runs.values()), default=None)
    for run in sorted(runs, key=lambda run: run.started_at, reverse=True):
        if run.id == run_id if run_id else not last or run.started_at > last:
            yield run


def _found(home: Home, results: StudyResults, wanted: LogChoice) -> list[Log]:
    study = results.study
    keep = pc.field("run_id") == results.run(wanted.run).run_id if wanted.run else pc.scalar(True)
    if commit := wanted.commit and resolve_commits(home, study, wanted.commit, None)[0]:
        keep &= pc.field("commit") == commit
    at = f" at {short(commit)}" if commit else ""
    if wanted.build:
        if logs := _of_builds(home, results, keep, wanted.variants):
            return logs
        raise InputError(f"study {study.name} has no such build{at}")
    rows = _last_rows(results, keep, wanted)
    if not rows:
        known = results.timeline.measurements(["benchmark"], keep)["benchmark"].unique()
        names = (
            ", ".join(dict.fromkeys(map(results.study.declared_name, known.to_pylist()))) or "none"
        )
        raise InputError(f"study {study.name} has no such launch{at}; it has launched {names}")
    own = pc.field("run_id") == rows[0].run_id
    unbuilt = {(row.commit, row.variant) for row in rows if row.cause == "build"}
    builds = [
        log
        for commit, variant in sorted(unbuilt, key=str)
        for log in _of_builds(home, results, own & (pc.field("commit") == commit), [variant])
    ]
    return builds + _of_launches(
        home, results, [r for r in rows if not builds or r.cause != "build"]
    )


def _last_rows(results: StudyResults, keep: pc.Expression, wanted: LogChoice) -> list[Measurement]:
    """Reads the rows of the last run and commit that has launched such a case."""
    timeline, keep = results.timeline, keep & ~pc.field("reference")
    found = timeline.measurements(["run_id", "commit", "benchmark", "nodes", "variant"], keep)

    def matches(benchmark: str, nodes: int, variant: str) -> bool:
        return (
            (
                not wanted.benchmarks
                or bool({benchmark, results.study.declared_name(benchmark)} & {*wanted.benchmarks})
            )
            and (not wanted.nodes or nodes in wanted.nodes)
            and (not wanted.variants or variant in wanted.variants)
        )

    distinct = found.group_by(found.column_names, use_threads=False).aggregate([]).to_pylist()
    chosen = [row for row in distinct if matches(row["benchmark"], row["nodes"], row["variant"])]
    if not chosen:
        return []
    table = timeline.measurements(filter=keep & (pc.field("run_id") == chosen[-1]["run_id"]))
    rows = from_table(Measurement, table.drop_columns("position"))
    rows = [row for row in rows if matches(row.benchmark, row.nodes, row.variant)]
    rows = [row for row in rows if row.commit == rows[-1].commit]
    return [row for row in rows if row.purpose != "confirm"] or rows


def _of_launches(home: Home, results: StudyResults, rows: Sequence[Measurement]) -> list[Log]:
    by_launch: dict[str, list[Measurement]] = {}
    for row in rows:
        if row.cause != "no_sensor":
            by_launch.setdefault(row.launch_id, []).append(row)
    wanted = pc.field("launch_id").isin(list(by_launch) or [""])
    stored = from_table(
        LaunchRecord, results.store.table(LaunchRecord, results.name, filter=wanted)
    )
    launches, logs = {each.launch_id: each for each in stored}, []
    for id, own in by_launch.items():
        row, launch = next((each for each in own if each.error), own[0]), launches.get(id)
        file, text = None, ""
        if launch:
            file, text = _whole(launch_folder(_job_folder(home, results, launch), id), launch.log)
        title = f"{row.case_label} on {row.placement.label}"
        logs.append(Log(title, row.run_id, row.commit, row.status, row.error, file, text))
    return logs


def _of_builds(
    home: Home, results: StudyResults, keep: pc.Expression, variants: Sequence[str]
) -> list[Log]:
    builds = from_table(BuildRecord, results.store.table(BuildRecord, results.name, filter=keep))
    builds = [each for each in builds if not variants or each.variant in variants]
    of_last_run = [each for each in builds if each.run_id == builds[-1].run_id]
    last = max(reversed(of_last_run), key=lambda each: each.status != "ok", default=None)
    latest = {each.variant: each for each in builds if last and each.commit == last.commit}
    return [
        Log(f"build {each.variant}".rstrip(), each.run_id, each.commit, each.status, None, *whole)
        for each in latest.values()
        for whole in [_whole(build_folder(_job_folder(home, results, each), each.commit), each.log)]
    ]


def _job_folder(home: Home, results: StudyResults, row: LaunchRecord | BuildRecord) -> Path:
    return RunFolder.of(home, results.name, row.run_id).job(row.job).path


def _whole(folder: Path, stored: str) -> tuple[str | None, str]:
    try:
        return str(folder / LOG_FILE), (folder / LOG_FILE).read_text(errors="replace")
    except FileNotFoundError:
        return None, stored
