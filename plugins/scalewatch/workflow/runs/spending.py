"""Counts for `budget.per_week` the runs whose rows lie outside the study's store.

A trial's or a working tree's lie in its folder, and a pull request's in CI in a passing home. With
that budget, the store gets their jobs' rows, without the logs.
"""

import logging
from dataclasses import replace
from datetime import UTC, datetime

from scalewatch.model.errors import ScalewatchError
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.model.records import JobRecord
from scalewatch.store.store import Store
from scalewatch.study.file import load_study
from scalewatch.study.study import BUDGET_WEEK
from scalewatch.workflow import sharing
from scalewatch.workflow.pull_request_homes import usual_home
from scalewatch.workflow.runs.run import Run

log = logging.getLogger(__name__)


def charge(run: Run) -> None:
    """Gives the study's store the jobs that a run has recorded elsewhere."""
    payer = usual_home(run.home)
    if run.study.budget.per_week and payer != run.rows_home:
        jobs = Store(run.rows_home).records(JobRecord, run.study.name, run_id=run.id)
        # A pull request that is measured again has the same id, in another home.
        run_id = run.id if payer == run.home else f"{run.id}-{run.home.id}"
        _add(payer, run.study.name, [replace(job, run_id=run_id) for job in jobs])


def learn_what_is_spent(run: Run) -> None:
    """Gives a passing home the week's jobs, of the usual home and of the study's branch."""
    usual = usual_home(run.home)
    if not run.study.budget.per_week or usual == run.home:
        return
    # The run's study has no branch, so that nothing is pushed. Nor may what a pull request's file
    # names reach the usual home.
    fetched = Home(run.home.cache / "branch")
    try:
        sharing.fetch(fetched, load_study(run.study_path).study)
    except ScalewatchError as error:
        log.warning("The budget lacks what other runners have spent: %s", error)
    since = datetime.now(UTC) - BUDGET_WEEK
    for home in (usual, fetched):
        jobs = Store(home).records(JobRecord, run.study.name)
        _add(run.home, run.study.name, [j for j in jobs if j.ended_at and j.ended_at > since])


def _add(home: Home, study: str, jobs: list[JobRecord]) -> None:
    store = Store(home)
    with store.lock(study):
        known = set(store.table(JobRecord, study, columns=["job"])["job"].to_pylist())
        new = [replace(job, log="", reason="") for job in jobs if job.job not in known]
        store.append(study, digest([job.job for job in new]), new)
