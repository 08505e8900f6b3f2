"""Measures a run at one placement. It stores nothing, and so stays light."""

from scalewatch.workflow.jobs.budget import stopping_at_the_budget
from scalewatch.workflow.jobs.build import launch_built
from scalewatch.workflow.jobs.orders import Order, Work
from scalewatch.workflow.runs.plan import PlannedJob, interleave, launches_of, planned_job
from scalewatch.workflow.runs.run import Run


def measure(run: Run, key: str) -> Work:
    with stopping_at_the_budget(run):
        yield from launch_built(run, measuring_order(run, planned_job(run, key)))


def measuring_order(run: Run, job: PlannedJob) -> Order:
    launches = launches_of(run.study, run.commit, job.cases)
    if run.base:
        from scalewatch.analysis.paired import COMPARISON_LOOKS, FEWEST_PAIRS  # It loads numpy.

        pairs = FEWEST_PAIRS if run.traits.starts_small else COMPARISON_LOOKS[0]
        launches = interleave(launches, run.base, pairs)
    return Order(
        name=job.key,
        purpose=run.traits.purpose,
        placement=job.placement,
        launches=tuple(launches),
        budget_share=1.0 if run.traits.is_background else None,
    )
