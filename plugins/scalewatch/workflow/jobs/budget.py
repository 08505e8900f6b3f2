"""Caps node-hours. A capped job is told how long it has, and starts nothing after that."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.home import Home
from scalewatch.model.records import JobRecord
from scalewatch.probe.files import write_atomically
from scalewatch.study.study import BUDGET_WEEK
from scalewatch.workflow.jobs.orders import Order
from scalewatch.workflow.runs.run import Run


class BudgetReachedError(ScalewatchError):
    """Stops a stage once the study's node-hours are spent."""


@contextmanager
def stopping_at_the_budget(run: Run) -> Iterator[None]:
    """Ends the stage quietly, and leaves the reason for `why_stopped`."""
    try:
        yield
    except BudgetReachedError as stop:
        write_atomically(run.files.stopped, str(stop))


def why_stopped(run: Run) -> str | None:
    file = run.files.stopped
    return file.read_text() if file.exists() else None


def jobs_of(run: Run) -> list[Job]:
    return [Job.load(folder.path) for folder in run.files.jobs()]


def seconds_of(job: Job) -> float:
    ending = job.ending()
    return (ending.seconds if ending else None) or 0.0


def node_hours(job: Job) -> float:
    return job.placement.nodes * seconds_of(job) / 3600


def spent_by(run: Run) -> float:
    return sum(map(node_hours, jobs_of(run)))


def seconds_left(run: Run, order: Order) -> float | None:
    """Returns how long the order's next job may take, or None without a cap."""
    budget = run.study.budget
    if order.budget_share is None or not (budget.per_run or budget.per_week):
        return None
    own = spent_by(run)
    left = []
    for period, cap in (("run", budget.per_run), ("week", budget.per_week)):
        if cap is not None:
            spent = own
            if period == "week":
                spent += _spent_this_week_by_others(run.home, run.study.name, [run.id])
            if spent >= cap:
                raise BudgetReachedError(
                    f"stopped at the budget of {cap:g} node-hours per {period}: "
                    f"{spent:.3g} are spent"
                )
            left.append(cap - spent)
    return min(left) * order.budget_share * 3600 / order.placement.nodes


def spent_this_week(home: Home, study: str, unfinished: Sequence[Run]) -> float:
    """Adds up the stored jobs of other runs, and the ended jobs of these."""
    ids = [run.id for run in unfinished]
    own = (job for run in unfinished for job in jobs_of(run) if _is_recent(job))
    return _spent_this_week_by_others(home, study, ids) + sum(map(node_hours, own))


def _is_recent(job: Job) -> bool:
    ending = job.ending()
    return bool(ending and ending.ended_at and ending.ended_at > datetime.now(UTC) - BUDGET_WEEK)


def _spent_this_week_by_others(home: Home, study: str, run_ids: Sequence[str]) -> float:
    from scalewatch.store.store import Store  # Studies without this cap submit sooner.

    jobs = Store(home).frame(JobRecord, study, columns=["run_id", "ended_at", "node_hours"])
    recent = jobs["ended_at"] > datetime.now(UTC) - BUDGET_WEEK
    return float(jobs["node_hours"][recent & ~jobs["run_id"].isin(run_ids)].sum())
