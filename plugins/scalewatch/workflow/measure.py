"""The measuring step: a run's job at one placement. It stores nothing, and so stays light."""

from scalewatch.workflow.budget import stopping_at_the_budget
from scalewatch.workflow.build import build_error
from scalewatch.workflow.jobs.attempts import carry_out
from scalewatch.workflow.orders import Order, Steps
from scalewatch.workflow.plan import PlannedJob, interleave, launches_of, planned_job
from scalewatch.workflow.run import Run


def measure(run: Run, key: str) -> Steps:
    return measure_job(run, planned_job(run, key))


def measure_job(run: Run, job: PlannedJob) -> Steps:
    with stopping_at_the_budget(run):
        yield from launch_built(run, measuring_order(run, job))


def measuring_order(run: Run, job: PlannedJob) -> Order:
    launches = launches_of(run.study, run.commit, job.cases)
    if run.base:
        from scalewatch.analysis.paired import LOOKS  # Only comparisons pay for numpy.

        launches = interleave(launches, run.base, LOOKS[0])
    return Order(
        name=job.key,
        purpose=run.purpose,
        placement=job.placement,
        launches=tuple(launches),
        budget_share=1.0 if run.kind == "backfill" else None,
    )


def launch_built(run: Run, order: Order) -> Steps:
    """Carry out the launches whose commits were built."""
    commits = {launch.commit for launch in order.launches}
    unbuilt = {commit for commit in commits if build_error(run, commit)}
    return carry_out(run, order, without=unbuilt)
