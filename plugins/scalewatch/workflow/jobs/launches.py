"""Measures on demand, for stages that decide what to launch next from what they have seen."""

from collections import defaultdict
from collections.abc import Generator, Sequence

from scalewatch.clusters.submission import Job
from scalewatch.model.placement import Placement
from scalewatch.model.records import Measurement, Purpose
from scalewatch.model.revision import INSTALLED
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.build import build_commits, launch_built
from scalewatch.workflow.jobs.orders import Order
from scalewatch.workflow.jobs.rebuild import rebuild_outdated
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.results import read_results
from scalewatch.workflow.runs.plan import PlannedLaunch
from scalewatch.workflow.runs.run import Run

Measuring = Generator[Job, None, list[Measurement]]


def is_recorded(run: Run, name: str, placement: Placement, purpose: Purpose) -> bool:
    """Says whether `launch` has stored all its rows under this name, without reading them."""
    order = Order(name=name, purpose=purpose, placement=placement)
    return run.files.recorded(order.job_name(run, 1)).exists()


def launch(
    run: Run,
    name: str,
    placement: Placement,
    launches: Sequence[PlannedLaunch],
    purpose: Purpose,
    *,
    share: float = 1.0,
    reason: str = "",
) -> Measuring:
    """Builds what is needed, runs the launches in one job, then stores and returns their rows.

    `name` must be the same when the stage is restarted. The job may spend `share` of what is
    left of the budget. Raises BudgetReachedError at the cap.
    """
    order = Order(
        name=name,
        purpose=purpose,
        placement=placement,
        launches=tuple(launches),
        budget_share=share,
        reason=reason,
    ).as_first_made(run)
    recorded = run.files.recorded(order.job_name(run, 1))
    commits = defaultdict(list)
    for each in order.launches:
        commits[each.placed(placement).variant].append(each.commit or INSTALLED)
    try:
        for variant, needed in commits.items():
            why = f"to {purpose}" if purpose in ("confirm", "bisect", "explain") else ""
            yield from build_commits(run, needed, variant, budget_share=share, reason=why)
            if any(each.reference for each in order.launches):
                yield from rebuild_outdated(run, needed, variant, budget_share=share)
        yield from launch_built(run, order)
    except BudgetReachedError as stop:
        record(run, [read_results(run, order, str(stop))] if order.attempts(run) else [])
        raise
    results = read_results(run, order)
    if not recorded.exists():  # A restarted stage passes here once for each earlier job.
        record(run, [results])
        recorded.parent.mkdir(exist_ok=True)
        recorded.touch()
    return results.measurements
