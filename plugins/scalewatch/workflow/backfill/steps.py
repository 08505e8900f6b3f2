"""Measures old commits, several to a job and one job at a time."""

import math
from collections.abc import Sequence

from pydantic import BaseModel

from scalewatch.analysis.paired import FEWEST_PAIRS, LOOKS
from scalewatch.analysis.survey import coarse_grid
from scalewatch.history.selection import Selection, select
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.backfill.changes import confirm_changes, seek_changes
from scalewatch.workflow.backfill.flukes import launch_failures_again
from scalewatch.workflow.jobs.budget import stopping_at_the_budget
from scalewatch.workflow.jobs.launches import is_recorded, launch
from scalewatch.workflow.jobs.orders import Steps
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.turns import most_commits_per_job
from scalewatch.workflow.measure.coverage import Coverage
from scalewatch.workflow.runs.plan import PlannedLaunch, launches_of, plan_study, with_companions
from scalewatch.workflow.runs.run import Run, mirror_of, open_run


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
    benchmarks: list[str] = []
    searched: list[str] = []
    """The range of an adaptive backfill, of which `commits` are only the grid."""

    @classmethod
    def of(cls, run: Run) -> "Backfill":
        return cls.model_validate_json(run.files.backfill_plan.read_bytes())

    @property
    def outlook(self) -> str:
        """Says what will follow the planned jobs."""
        if not self.searched:
            return (
                f"Each lasting change that it shows takes {2 * LOOKS[0]} launches or more, "
                "in pairs."
            )
        halvings = math.ceil(math.log2(len(self.searched) / len(self.commits)))
        return (
            f"They are a grid over {len(self.searched):,} commits. Each change takes about "
            f"{halvings} further launches to place, "
            f"and {2 * FEWEST_PAIRS} launches or more to confirm."
        )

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
    adaptive: bool = False,
) -> Backfill:
    mirror = mirror_of(home, study)
    mirror.update()
    commits = select(mirror, selection)
    searched = []
    if adaptive:
        # A change at the range's first commit shows only beside the commit before it.
        searched = [*filter(None, [mirror.parent(commits[0])]), *commits]
        commits = [searched[at] for at in coarse_grid(len(searched))]
    names = [study.benchmark(name).name for name in benchmarks]
    coverage = Coverage(home, study, retry_failed=retry_failed)
    planned = plan_study(study, names, variants=variants)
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
    return Backfill(
        commits=commits, jobs=jobs, guessed=coverage.guessed, benchmarks=names, searched=searched
    )


def open_backfill(
    home: Home,
    study_file: StudyFile,
    run_id: str,
    selection: Selection,
    benchmarks: Sequence[str] = (),
    *,
    retry_failed: bool = False,
    adaptive: bool = False,
) -> Run:
    study = study_file.study
    folder = RunFolder.of(home, study.name, run_id)
    if not folder.backfill_plan.exists():
        planned = plan_backfill(
            home,
            study,
            selection,
            benchmarks,
            study_file.only_variants,
            retry_failed=retry_failed,
            adaptive=adaptive,
        )
        newest = planned.commits[-1]
        open_run(home, study_file, run_id, kind="backfill", commit=newest, fetch=False)
        with locked(folder.lock):  # Of two commands that planned at once, both follow the first.
            if not folder.backfill_plan.exists():
                write_atomically(folder.backfill_plan, planned.model_dump_json())
    return Run.load(folder.path)


def backfill(run: Run) -> Steps:
    """Runs the planned jobs one at a time, so that a merge waits for no more than one."""
    planned = Backfill.of(run)
    with stopping_at_the_budget(run):
        for number, job in enumerate(planned.jobs):
            if not is_recorded(run, str(number), job.placement, "history"):
                yield from launch(run, str(number), job.placement, job.launches, "history")
        record(run)
        yield from launch_failures_again(run)
        examine = seek_changes if planned.searched else confirm_changes
        yield from examine(run, planned.searched or planned.commits, planned.benchmarks)
    record(run)


def _has_room(job: BackfillJob, seconds: float, study: Study) -> bool:
    fits = job.seconds + seconds <= study.backfill_job_time
    return fits and len(job.commits) < most_commits_per_job(study, job.placement)
