"""Storing a run's results against its plan, so that no planned case goes missing."""

from scalewatch.clusters.jobs import cancel
from scalewatch.model.records import Measurement
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.results import Results, read_results
from scalewatch.workflow.measure import measuring_order
from scalewatch.workflow.plan import PlannedJob, plan
from scalewatch.workflow.run import Run


def collect(run: Run) -> None:
    planned = plan(run)
    for job in planned:
        order = measuring_order(run, job)
        for attempt in order.attempts(order.latest_generation(run)):
            if attempt.ending() is None:  # Its task failed, and nobody waits for it any more.
                cancel(attempt)
    record(run, [results_of(run, job) for job in planned])


def results_of(run: Run, job: PlannedJob) -> Results:
    order = measuring_order(run, job)
    return read_results(order.latest_generation(run), order)


def measured(run: Run) -> list[Measurement]:
    """The outcome of every planned case."""
    return [row for job in plan(run) for row in results_of(run, job).measurements]
