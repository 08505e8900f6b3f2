"""Reads an order's jobs back as rows. Every launch that was asked for gets its rows."""

import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import cast

from scalewatch.clusters.submission import Job
from scalewatch.model.full_disk import with_cure
from scalewatch.model.records import Cause, LaunchRecord, Measurement, Purpose, Status
from scalewatch.model.series import Case, declared_name, labelled_scaling, params_json
from scalewatch.model.units import BUILT_IN
from scalewatch.probe.results import (
    LOG_FILE,
    CaseResult,
    LaunchResult,
    launch_folder,
    read_cases,
    read_launch,
)
from scalewatch.results.case_keys import CaseKeys
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.build import build_failure
from scalewatch.workflow.jobs.causes import cause_of_ending
from scalewatch.workflow.jobs.figures import measurements_of
from scalewatch.workflow.jobs.logs import describe_ending, log_tail
from scalewatch.workflow.jobs.orders import Order
from scalewatch.workflow.jobs.package_facts import with_package_facts
from scalewatch.workflow.runs.run import Run

_LAUNCH_LOG_BYTES = 8000


@dataclass
class Results:
    measurements: list[Measurement] = field(default_factory=list)
    launches: list[LaunchRecord] = field(default_factory=list)


@dataclass
class _Stored:
    """What the study's earlier rows say about the keys of new ones. It is read only if needed."""

    run: Run

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(Store(self.run.home), self.run.study)

    @cached_property
    def case_keys(self) -> CaseKeys:
        return CaseKeys(self.timeline)


def read_results(run: Run, order: Order, stopped: str | None = None) -> Results:
    """Reads an order's rows. `stopped` says why we made no further job, where that is so."""
    order = order.as_first_made(run)
    jobs = order.attempts(run)
    finished_in = {index: job for job in jobs for index in order.finished_launches(run, job)}
    killed_in = {index: job for job in jobs for index in order.launch_out_of_memory(run, job)}
    finished_in = {index: job for index, job in finished_in.items() if index not in killed_in}
    results, stored = Results(), _Stored(run)
    status: Status
    cause: Cause
    for index, planned in enumerate(order.launches):
        blanks = [_blank(run, order, index, case) for case in planned.cases]
        job = killed_in.get(index) or finished_in.get(index) or next(reversed(jobs), None)
        try:
            rows = _read_launch(stored, job, blanks, results, index in finished_in) if job else {}
        except ValueError as damage:
            rows, status, cause, error = {}, "failed", "cluster", str(damage)
        else:
            if index in finished_in and len(rows) == len(blanks):
                results.measurements += [row for call in sorted(rows) for row in rows[call]]
                continue
            status, cause, error = _why_undone(run, job, blanks[0], stopped)
        undone = [replace(blank, status=status, cause=cause, error=error) for blank in blanks]
        if job is None:
            # A task that never ran keeps its generation when cleared, and will need these ids.
            undone = [replace(row, launch_id=f"{row.launch_id}-unmade") for row in undone]
        if index in killed_in:
            call = min(set(range(len(blanks))) - rows.keys(), default=len(blanks) - 1)
            error = describe_ending(killed_in[index])
            undone[call] = replace(undone[call], status="failed", cause="benchmark", error=error)
        for call, row in enumerate(undone):
            # A suite that was cut short has results, and also tests that never ran.
            cut_short = index not in finished_in and any(
                done.benchmark != row.benchmark for done in rows.get(call, ())
            )
            results.measurements += rows.get(call, [row]) + ([row] if cut_short else [])
    results.measurements = [
        _with_cure(row) if row.metric in BUILT_IN else stored.timeline.units.set_apart(row)
        for row in (_labelled(run, each) for each in results.measurements)
    ]
    mask = run.study.mask()
    return Results(
        [replace(row, error=mask(row.error)) if row.error else row for row in results.measurements],
        [replace(row, log=mask(row.log)) if row.log else row for row in results.launches],
    )


def _labelled(run: Run, row: Measurement) -> Measurement:
    """Gives a script's or a suite's function the kind of scaling that the study names for it."""
    if "::" not in row.benchmark or not row.case:
        return row
    labels = run.study.benchmark(declared_name(row.benchmark)).scaling
    return replace(row, scaling=labelled_scaling(labels, row.benchmark) or row.scaling)


def _with_cure(row: Measurement) -> Measurement:
    return replace(row, error=with_cure(row.error)) if row.cause == "cluster" and row.error else row


def _blank(run: Run, order: Order, index: int, case: Case) -> Measurement:
    planned = order.launches[index]
    placement = planned.placed(order.placement)
    return Measurement(
        study=run.study.name,
        benchmark=case.benchmark,
        version=run.study.benchmark(case.benchmark).version,
        params=params_json(case.params),
        scaling=case.scaling,
        nodes=placement.nodes,
        ranks=placement.ranks,
        threads=placement.threads,
        device=placement.device,
        devices_per_node=placement.devices_per_node,
        copies=placement.copies,
        variant=placement.variant,
        cluster=run.study.cluster_of(placement.variant).name,
        testbed=None,
        metric="time",
        commit=planned.commit,
        run_id=run.id,
        launch_id=order.launch_id(run, index),
        purpose=cast(Purpose, order.purpose),
        measured_at=run.started_at,
        value=None,
        unit="s",
        reference=planned.reference,
        case=case.to_json(),
    )


def _why_undone(
    run: Run, job: Job | None, row: Measurement, stopped: str | None
) -> tuple[Status, Cause, str]:
    if failure := build_failure(run, row.commit, row.variant):
        return "failed", failure.cause, failure.error
    if stopped:
        return "skipped", "budget", f"not launched: {stopped}"
    if job is None:
        error = "not launched: its job was never made; see the failed task's log"
        return "failed", "cancelled", error
    ending = job.ending()
    statuses: dict[str, Status] = {"timeout": "timeout", "no_device": "skipped"}
    status = statuses.get(ending.state if ending else "", "failed")
    return status, cause_of_ending(job), describe_ending(job)


def _read_launch(
    stored: _Stored, job: Job, blanks: list[Measurement], results: Results, finished: bool
) -> dict[int, list[Measurement]]:
    """Returns the rows of each call that has any, and adds the launch's record to `results`."""
    folder = launch_folder(job.folder, blanks[0].launch_id)
    launch, cases = read_launch(folder), read_cases(folder)
    cases = [case for case in cases if finished or case.status != "failed"]
    is_pytest = stored.run.study.benchmark(blanks[0].benchmark).pytest
    if is_pytest and any(case.selector for case in cases):
        cases = stored.case_keys.settle(blanks[0].benchmark, cases)
    hardware = launch or _any_launch(job)
    if launch:
        results.launches.append(_launch_record(stored.run, job, folder, blanks[0], launch))
    rows: dict[int, list[Measurement]] = {}
    for case in cases:
        blank = blanks[case.call]
        knows_testbed = (hardware or case.cpu) and case.cause in (None, "benchmark")
        ended_at = launch.ended_at if launch else max(case.window, default=None)
        blank = replace(
            blank,
            testbed=_testbed(blank.cluster, hardware or case) if knows_testbed else None,
            measured_at=datetime.fromtimestamp(ended_at, UTC) if ended_at else blank.measured_at,
        )
        rows.setdefault(case.call, []).extend(
            measurements_of(stored.run.study, blank, case, folder)
        )
    return rows


def _any_launch(job: Job) -> LaunchResult | None:
    folders = launch_folder(job.folder, "").glob("*")
    return next(filter(None, map(read_launch, folders)), None)


def _testbed(cluster: str, result: LaunchResult | CaseResult) -> str:
    models = ", ".join(model for model in (result.cpu, result.gpu) if model)
    return f"{cluster}: {models}" if models else cluster


def _launch_record(
    run: Run, job: Job, folder: Path, row: Measurement, launch: LaunchResult
) -> LaunchRecord:
    return LaunchRecord(
        study=row.study,
        run_id=row.run_id,
        launch_id=row.launch_id,
        job=job.name,
        commit=row.commit,
        started_at=datetime.fromtimestamp(launch.started_at, UTC),
        seconds=launch.ended_at - launch.started_at,
        environment=json.dumps(with_package_facts(run, row, launch.environment), sort_keys=True),
        log=log_tail(folder / LOG_FILE, _LAUNCH_LOG_BYTES),
    )
