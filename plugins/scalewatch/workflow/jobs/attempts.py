"""Carries out an order: one job, and further ones for what a passing fault left undone."""

import math
from collections.abc import Container, Set
from dataclasses import dataclass, replace

from scalewatch.clusters.submission import PASSING_FAULTS, Job
from scalewatch.model.errors import ClusterError
from scalewatch.model.identities import JobName
from scalewatch.probe.description import JobDescription
from scalewatch.probe.results import FAULT_EXIT_CODE
from scalewatch.workflow.jobs.budget import seconds_left
from scalewatch.workflow.jobs.job_folder import describe, write_folder
from scalewatch.workflow.jobs.orders import Order, Work, read_order
from scalewatch.workflow.runs.run import Run

MAX_FAULTS = 3


@dataclass(frozen=True)
class _Left:
    """What an order still needs. It is false once the order is finished."""

    launches: Set[int] = frozenset()
    builds: Set[str] = frozenset()
    faults: int = 0
    """How many of its jobs have met a passing fault."""

    def __len__(self) -> int:
        return len(self.launches) + len(self.builds)

    def after(self, run: Run, order: Order, job: Job) -> "_Left":
        """Takes off what an ended job did. A benchmark's own failure is a result, and is done."""
        ending = job.ending()
        assert ending
        faulted_launches = order.faulted_launches(run, job)
        faulted_builds = order.faulted_builds(job)
        launched = order.finished_launches(run, job) - faulted_launches
        left = _Left(
            self.launches - launched - order.launch_out_of_memory(run, job),
            self.builds - (order.finished_builds(job) - faulted_builds),
            self.faults,
        )
        may_go_on = ending.state in ("completed", "out_of_memory")
        if (
            ending.state in PASSING_FAULTS
            or ending.exit_code == FAULT_EXIT_CODE
            or (may_go_on and (faulted_launches or faulted_builds))
        ):
            faults = self.faults + 1
            return replace(left, faults=faults) if faults < MAX_FAULTS else _Left()
        has_progressed = may_go_on and len(left) < len(self)
        return left if has_progressed or job.files.interrupted.exists() else _Left()


def carry_out(run: Run, order: Order, without: Container[int] = ()) -> Work:
    """Yields the order's jobs, leaving out the launches whose index is in `without`."""
    order = order.as_first_made(run)
    left = _Left({index for index in order.indexes if index not in without}, set(order.builds))
    attempt = 0
    while left:
        attempt += 1
        job = _find_or_make(run, order, attempt, left)
        while job.ending() is None:
            yield job
        left = left.after(run, order, job)


def finishes_its_order(job: Job) -> bool:
    """Tells whether `carry_out` makes no further job after this one, which has ended."""
    name, order = JobName.parse(job.name), read_order(job.folder)
    assert name
    run = Run.load(job.files.run.path).at_generation(name.generation)
    attempts = order.attempts(run)[: name.attempt]
    given = {launch.id for launch in JobDescription.read(attempts[0].folder).launches}
    left = _Left(
        {at for at in order.indexes if order.launch_id(run, at) in given}, set(order.builds)
    )
    for each in attempts:
        left = left.after(run, order, each)
    return not left


def mark_interrupted(job: Job) -> None:
    """Notes that we cancel the job ourselves, so that resuming the run finishes its work."""
    job.files.interrupted.touch()


def _find_or_make(run: Run, order: Order, attempt: int, left: _Left) -> Job:
    folder = order.job_folder(run, attempt)
    if not folder.exists():
        if reason := run.study.cluster_of(order.placement.variant).why_unavailable:
            raise ClusterError(reason)
        stop_after = seconds_left(run, order)
        if run.traits.is_background and order.budget_share:
            stop_after = min(stop_after or math.inf, run.study.backfill_job_time)
        commits = [commit for commit in order.builds if commit in left.builds]
        write_folder(
            run, order, *describe(run, order, attempt, sorted(left.launches), commits, stop_after)
        )
    return Job.load(folder)
