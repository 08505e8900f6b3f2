"""Carries out an order: one job, and further ones for what a passing fault left undone."""

import math
from collections.abc import Container

from scalewatch.clusters.submission import PASSING_FAULTS, Job
from scalewatch.model.errors import ClusterError
from scalewatch.probe.results import FAULT_EXIT_CODE
from scalewatch.workflow.jobs.budget import seconds_left
from scalewatch.workflow.jobs.job_folder import describe, write_folder
from scalewatch.workflow.jobs.orders import Order, Steps
from scalewatch.workflow.runs.run import Run

MAX_FAULTS = 3


def carry_out(run: Run, order: Order, without: Container[int] = ()) -> Steps:
    """Yields the order's jobs, leaving out the launches whose index is in `without`.

    A benchmark's own failure is a result, and is never tried again.
    """
    order = order.as_first_made(run)
    launches = {index for index in order.indexes if index not in without}
    builds = set(order.builds)
    attempt = faults = 0
    while (launches or builds) and faults < MAX_FAULTS:
        attempt += 1
        job = _find_or_make(run, order, attempt, launches, builds)
        while (ending := job.ending()) is None:
            yield job
        left = len(launches) + len(builds)
        faulted_launches = order.faulted_launches(run, job)
        faulted_builds = order.faulted_builds(job)
        launches -= order.finished_launches(run, job) - faulted_launches
        launches -= order.launch_out_of_memory(run, job)
        builds -= order.finished_builds(job) - faulted_builds
        may_go_on = ending.state in ("completed", "out_of_memory")
        progressed = len(launches) + len(builds) < left
        if (
            ending.state in PASSING_FAULTS
            or ending.exit_code == FAULT_EXIT_CODE
            or (may_go_on and (faulted_launches or faulted_builds))
        ):
            faults += 1
        elif not (may_go_on and progressed) and not job.files.interrupted.exists():
            return


def mark_interrupted(job: Job) -> None:
    """Notes that we cancel the job ourselves, so that resuming the run finishes its work."""
    job.files.interrupted.touch()


def _find_or_make(
    run: Run, order: Order, attempt: int, launches: set[int], builds: set[str]
) -> Job:
    folder = order.job_folder(run, attempt)
    if not folder.exists():
        if reason := run.study.cluster_of(order.placement.variant).why_unavailable:
            raise ClusterError(reason)
        stop_after = seconds_left(run, order)
        if run.kind == "backfill" and order.budget_share:
            stop_after = min(stop_after or math.inf, run.study.backfill_job_time)
        commits = [commit for commit in order.builds if commit in builds]
        write_folder(
            run, order, *describe(run, order, attempt, sorted(launches), commits, stop_after)
        )
    return Job.load(folder)
