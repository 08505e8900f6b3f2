"""Measures old commits, several to a job and one job at a time."""

from collections.abc import Sequence

from pydantic import BaseModel

from scalewatch.history.selection import Selection, select
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.backfill.coverage import Coverage
from scalewatch.workflow.jobs.budget import stopping_at_the_budget
from scalewatch.workflow.jobs.launches import is_recorded, launch
from scalewatch.workflow.jobs.orders import Steps
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.runs.plan import PlannedLaunch, launches_of, plan_study, with_companions
from scalewatch.workflow.runs.run import Run, mirror_of, open_run

# Their builds must all fit in the cache at once, or their sources in the job's folder.
MAX_COMMITS_PER_JOB = 10


class BackfillJob(BaseModel):
    placement: Placement
    launches: list[PlannedLaunch]
    seconds: float

    @property
    def commits(self) -> list[str]:
        return list(dict.fromkeys(each.commit for each in self.launches if each.commit))


class Backfill(BaseModel):
    commits: list[str]
    """All that were selected, measured already or not."""
    jobs: list[BackfillJob]
    guessed: bool
    """Some case has never been launched, so its time is a guess."""

    @classmethod
    def of(cls, run: Run) -> "Backfill":
        return cls.model_validate_json(run.files.backfill_plan.read_bytes())

    @property
    def node_hours(self) -> float:
        return sum(job.seconds * job.placement.nodes for job in self.jobs) / 3600


def plan_backfill(
    home: Home,
    study: Study,
    selection: Selection,
    benchmarks: Sequence[str] = (),
    variants: Sequence[str] = (),
    *,
    retry_failed: bool = False,
) -> Backfill:
    mirror = mirror_of(home, study)
    mirror.update()
    commits = select(mirror, selection)
    coverage = Coverage(home, study, retry_failed=retry_failed)
    planned = plan_study(
        study, [study.benchmark(name).name for name in benchmarks], variants=variants
    )
    jobs: list[BackfillJob] = []
    filling: dict[Placement, BackfillJob] = {}
    for commit in commits:
        for job in planned:
            cases = [case for case in job.cases if not coverage.has(commit, job.placement, case)]
            launches = launches_of(study, commit, with_companions(study, job, cases))
            if not launches:
                continue
            seconds = sum(coverage.seconds(job.placement, each.cases) for each in launches)
            last = filling.get(job.placement)
            if not last or not _has_room(last, seconds, study):
                last = BackfillJob(placement=job.placement, launches=[], seconds=0)
                filling[job.placement] = last
                jobs.append(last)
            last.launches += launches
            last.seconds += seconds
    return Backfill(commits=commits, jobs=jobs, guessed=coverage.guessed)


def open_backfill(
    home: Home,
    study_file: StudyFile,
    run_id: str,
    selection: Selection,
    benchmarks: Sequence[str] = (),
    *,
    retry_failed: bool = False,
) -> Run:
    study = study_file.study
    folder = RunFolder.of(home, study.name, run_id)
    if not folder.backfill_plan.exists():
        planned = plan_backfill(
            home, study, selection, benchmarks, study_file.only_variants, retry_failed=retry_failed
        )
        newest = planned.commits[-1]
        open_run(home, study_file, run_id, kind="backfill", commit=newest, fetch=False)
        with locked(folder.lock):  # Of two commands that planned at once, both follow the first.
            if not folder.backfill_plan.exists():
                write_atomically(folder.backfill_plan, planned.model_dump_json())
    return Run.load(folder.path)


def backfill(run: Run) -> Steps:
    """Runs the planned jobs one at a time, so that a merge waits for no more than one."""
    with stopping_at_the_budget(run):
        for number, job in enumerate(Backfill.of(run).jobs):
            if not is_recorded(run, str(number), job.placement, "history"):
                yield from launch(run, str(number), job.placement, job.launches, "history")
    record(run)


def _has_room(job: BackfillJob, seconds: float, study: Study) -> bool:
    fits = job.seconds + seconds <= study.backfill_job_time
    # An image that is missing ends its whole job, which must not cost the other commits.
    one_each = study.cluster_of(job.placement.variant).has_image_per_commit
    return fits and len(job.commits) < MAX_COMMITS_PER_JOB and not one_each
