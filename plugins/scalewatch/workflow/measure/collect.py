"""Stores a run's results against its plan, so that no planned case goes missing."""

from scalewatch.clusters.jobs import cancel
from scalewatch.model.errors import UnreachableError
from scalewatch.workflow import sharing
from scalewatch.workflow.jobs.budget import jobs_of, why_stopped
from scalewatch.workflow.jobs.orders import job_names, read_order
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.results import Results, read_results
from scalewatch.workflow.measure.stages import measuring_order
from scalewatch.workflow.runs.plan import PlannedJob, plan
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.runs.spending import charge


def fetch_and_collect(run: Run) -> None:
    sharing.fetch(run.home, run.study)  # Other homes may have measured while the jobs waited.
    collect(run)


def collect(run: Run) -> None:
    planned = plan(run)
    ended = [job for job in planned if _end(run, job)]
    record(run, [results_of(run, job) for job in ended])
    if len(ended) < len(planned):
        raise UnreachableError(
            f"cluster {run.study.cluster.name} has results that cannot be fetched"
        )


def _end(run: Run, job: PlannedJob) -> bool:
    """Ends a planned job's attempts, and says whether all that they measured is here."""
    order = measuring_order(run, job)
    attempts = order.attempts(order.latest_generation(run))
    for attempt in attempts:
        cancel(attempt)  # If it is still active, its task failed and nobody waits for it.
    return all(attempt.ending() for attempt in attempts)


def results_of(run: Run, job: PlannedJob) -> Results:
    order = measuring_order(run, job)
    return read_results(order.latest_generation(run), order, why_stopped(run))


def wind_up(run: Run) -> None:
    """Cancels the jobs of a run that was stopped for good, and stores the cases that they did."""
    jobs = jobs_of(run)
    for job in jobs:
        cancel(job)
    salvage(run, for_good=all(job.ending() for job in jobs))


def salvage(run: Run, *, for_good: bool = False) -> None:
    """Stores the launches that an abandoned run finished, and what its jobs cost.

    `for_good` adds the finished cases of a launch that was cut short.
    """
    found = []
    for name in sorted(job_names(run), key=str):
        if name.attempt > 1 or not run.files.job(name).ending.exists():
            continue
        order = read_order(run.files.job(name).path)
        results = read_results(run.at_generation(name.generation), order)
        # Should the run be resumed after all, the other launches can still get their rows.
        spoilt = {row.launch_id for row in results.measurements if row.cause == "cluster"}
        if not for_good:
            results.launches = [each for each in results.launches if each.launch_id not in spoilt]
        finished = {each.launch_id for each in results.launches}
        results.measurements = [
            row
            for row in results.measurements
            if row.launch_id in finished or (for_good and row.status == "ok")
        ]
        found.append(results)
    record(run, found)
    charge(run)
