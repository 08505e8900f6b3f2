"""The runs under way, their jobs, and what each study has spent."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from scalewatch.clusters.jobs import poll
from scalewatch.clusters.queue_index import last_status
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.results.hiding import shown_studies
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.budget import jobs_of, spent_by, spent_this_week
from scalewatch.workflow.jobs.orders import read_order
from scalewatch.workflow.runs.plan import plan
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.see.progress import BackfillProgress, Estimator, Progress, title_of


@dataclass(frozen=True)
class ActiveJob:
    name: str
    title: str
    scheduler_id: str | None
    state: str
    reason: str
    """Why it waits."""
    progress: Progress


@dataclass(frozen=True)
class UnfinishedRun:
    study: str
    run_id: str
    kind: str
    commit: str | None
    started_at: datetime
    jobs: list[ActiveJob]
    jobs_ended: int
    not_started: list[str]
    """The planned placements that have no job yet."""
    backfill: BackfillProgress | None
    node_hours: float
    """Of its ended jobs."""
    per_run: float | None


@dataclass(frozen=True)
class StudyState:
    study: str
    open_findings: int
    node_hours_this_week: float
    per_week: float | None


@dataclass(frozen=True)
class HomeStatus:
    runs: list[UnfinishedRun]
    studies: list[StudyState]


def status_of(home: Home, study: Study | None = None) -> HomeStatus:
    """Asks the schedulers about the jobs that they have. It submits none."""
    runs = [run for run in _unfinished(home) if not study or study.name == run.study.name]
    submitted = [j for run in runs for j in jobs_of(run) if last_status(j).state != "held"]
    poll(submitted)
    store = Store(home)
    latest: dict[str, Study | str] = {name: name for name in shown_studies(store)}
    latest |= {run.study.name: run.study for run in runs}
    studies = [_study_state(store, each, runs) for each in ([study] if study else latest.values())]
    return HomeStatus([*map(_described, runs)], studies)


def _unfinished(home: Home) -> list[Run]:
    runs = []
    for folder in RunFolder.all_in(home):
        with suppress(FileNotFoundError):  # It is just being opened, or pruned.
            runs += [] if folder.finished.exists() else [Run.load(folder.path)]
    return sorted(runs, key=lambda run: run.started_at)


def _described(run: Run) -> UnfinishedRun:
    jobs = jobs_of(run)
    active = [job for job in jobs if not job.ending()]
    begun = {job.placement for job in jobs if read_order(job.folder).purpose != "build"}
    planned = plan(run) if run.traits.follows_plan else []
    return UnfinishedRun(
        study=run.study.name,
        run_id=run.id,
        kind=run.traits.stored_as if run.traits.is_stored else run.kind,
        commit=run.commit,
        started_at=run.started_at,
        jobs=[*map(_active, active)],
        jobs_ended=len(jobs) - len(active),
        not_started=[job.label for job in planned if job.placement not in begun],
        backfill=BackfillProgress.of(run.files),
        node_hours=spent_by(run),
        per_run=run.study.budget.per_run,
    )


def _active(job: Job) -> ActiveJob:
    status = last_status(job)
    progress = Estimator(job).progress(status)
    return ActiveJob(
        job.name, title_of(job), status.scheduler_id, status.state, status.reason, progress
    )


def _study_state(store: Store, study: Study | str, runs: list[Run]) -> StudyState:
    results = StudyResults(store, study)
    own = [run for run in runs if run.study.name == results.name]
    return StudyState(
        study=results.name,
        open_findings=len(results.open_findings),
        node_hours_this_week=spent_this_week(store.home, results.name, own),
        per_week=results.study.budget.per_week,
    )
