"""Puts a run, its commits and its jobs' results into the store, each exactly once."""

import json
from collections.abc import Sequence

import pyarrow.compute as pc

from scalewatch.clusters.submission import Job
from scalewatch.model.names import digest
from scalewatch.model.records import (
    JobRecord,
    LaunchRecord,
    Measurement,
    RunRecord,
)
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.budget import node_hours
from scalewatch.workflow.jobs.commits import record_commits
from scalewatch.workflow.jobs.job_folder import drop_copy
from scalewatch.workflow.jobs.logs import log_tail
from scalewatch.workflow.jobs.orders import read_order
from scalewatch.workflow.jobs.results import Results
from scalewatch.workflow.runs.fingerprints import fingerprints_of
from scalewatch.workflow.runs.run import Run


def record(run: Run, results: Sequence[Results] = ()) -> None:
    """Stores the run, its ended jobs and these results, except what is there already."""
    store, study = Store(run.rows_home), run.study.name
    # Profiling disturbs a launch, so its figures must reach no history and no verdict.
    results = [r for r in results if all(row.purpose != "explain" for row in r.measurements)]
    with store.lock(study):
        if not store.has(RunRecord, study, run.id):
            if run.study.source and run.traits.is_stored:
                record_commits(store, run)
            store.append(study, run.id, [_run_record(run)])
        stored = _stored(store, run, JobRecord, "job")
        jobs = [Job.load(each.path) for each in run.files.jobs() if each.path.name not in stored]
        jobs = [job for job in jobs if job.ending()]
        store.append(study, digest([job.name for job in jobs]), [_job_record(run, j) for j in jobs])
        _append_new(store, run, [row for each in results for row in each.launches])
        _append_new(store, run, [row for each in results for row in each.measurements])
    for job in jobs:
        drop_copy(job)


def is_recorded(run: Run) -> bool:
    """Tells whether the store has the run and each of its jobs."""
    store = Store(run.rows_home)
    names = {each.path.name for each in run.files.jobs()}
    has_run = store.has(RunRecord, run.study.name, run.id)
    return has_run and names <= _stored(store, run, JobRecord, "job")


def _append_new(store: Store, run: Run, rows: Sequence[LaunchRecord | Measurement]) -> None:
    if rows:
        stored = _stored(store, run, type(rows[0]), "launch_id")
        new = [row for row in rows if row.launch_id not in stored]
        store.append(run.study.name, digest([row.launch_id for row in new], length=16), new)


def _stored(store: Store, run: Run, kind: type, column: str) -> set[str]:
    own = pc.field("run_id") == run.id
    return set(store.table(kind, run.study.name, columns=[column], filter=own)[column].to_pylist())


def _run_record(run: Run) -> RunRecord:
    return RunRecord(
        study=run.study.name,
        run_id=run.id,
        kind=run.traits.stored_as,
        commit=run.commit,
        base=run.base,
        compared_variants=(run.base_variant, *run.variants) if run.base_variant else (),
        asv_cases=tuple(run.study.asv_cases(run.benchmarks)),
        pull_request=run.pull_request,
        pull_request_head=run.pull_request_head,
        occasion=run.occasion,
        started_at=run.started_at,
        definition=run.study.without_secrets(),
        fingerprints=json.dumps(fingerprints_of(run)),
    )


def _job_record(run: Run, job: Job) -> JobRecord:
    ending = job.ending()
    assert ending
    mask = run.study.mask()
    return JobRecord(
        study=run.study.name,
        run_id=run.id,
        job=job.name,
        purpose=read_order(job.folder).purpose,
        cluster=job.cluster.name,
        placement=job.placement.label,
        nodes=job.placement.nodes,
        scheduler_id=ending.scheduler_id,
        state=ending.state,
        reason=mask(ending.reason),
        started_at=ending.started_at,
        ended_at=ending.ended_at,
        node_hours=node_hours(job),
        energy=ending.energy,
        log=mask(log_tail(job.files.output)),
    )
