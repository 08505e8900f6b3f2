"""Measures old commits, several to a job and one job at a time."""

import math
from collections.abc import Iterator

from pydantic import BaseModel

from scalewatch.analysis.paired import FEWEST_PAIRS, LOOKS
from scalewatch.analysis.survey import coarse_grid
from scalewatch.history.selection import select
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement, counted
from scalewatch.model.wording import short
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked
from scalewatch.store.store import Store
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.workflow.backfill.changes import confirm_changes, seek_changes
from scalewatch.workflow.backfill.flukes import launch_failures_again
from scalewatch.workflow.backfill.kind import BackfillRequest
from scalewatch.workflow.jobs.budget import stopping_at_the_budget
from scalewatch.workflow.jobs.commits import record_releases
from scalewatch.workflow.jobs.launches import is_recorded, launch
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.turns import most_commits_per_job
from scalewatch.workflow.measure.coverage import Coverage
from scalewatch.workflow.runs.ending import Line, Table
from scalewatch.workflow.runs.plan import PlannedLaunch, launches_of, plan_study, with_companions
from scalewatch.workflow.runs.run import Run, mirror_of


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


def plan_backfill(home: Home, study: Study, request: BackfillRequest) -> Backfill:
    """Plans the jobs of a resolved request, for what the store lacks."""
    mirror = mirror_of(home, study)
    commits = select(mirror, request.selection)
    searched = []
    if request.adaptive:
        # A change at the range's first commit shows only beside the commit before it.
        searched = [*filter(None, [mirror.parent(commits[0])]), *commits]
        commits = [searched[at] for at in coarse_grid(len(searched))]
    names = list(request.benchmarks)
    coverage = Coverage(home, study, retry_failed=request.retry_failed, names=names)
    planned = plan_study(study, names, variants=request.variants)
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


def keep_plan(run: Run) -> list[Line]:
    """Plans the run once, and says what it will cost."""
    with locked(run.files.lock):  # Of two commands that open it at once, both follow the first.
        if not run.files.backfill_plan.exists():
            planned = plan_backfill(run.home, run.study, BackfillRequest.of(run))
            if BackfillRequest.of(run).selection.tags:
                record_releases(Store(run.home), run, planned.searched or planned.commits)
            write_atomically(run.files.backfill_plan, planned.model_dump_json())
    planned = Backfill.of(run)
    return [*_cost(planned, run.study), *([planned.outlook] if planned.searched else [])]


def dry_run(home: Home, study_file: StudyFile, request: BackfillRequest) -> list[Line]:
    """Lists the jobs and their cost, without opening a run."""
    planned = plan_backfill(home, study_file.study, request.resolved(home, study_file))
    jobs = [
        (
            f"{short(job.commits[0])} to {short(job.commits[-1])} ({len(job.commits)})",
            job.placement.label,
            str(len(job.launches)),
            f"{job.seconds / 60:.1f}",
        )
        for job in planned.jobs
    ]
    table = Table(["Commits", "Placement", "Launches", "Minutes"], jobs)
    return [table, *_cost(planned, study_file.study), planned.outlook]


def _cost(planned: Backfill, study: Study) -> Iterator[str]:
    left = {commit for job in planned.jobs for commit in job.commits}
    done = len(planned.commits) - len(left)
    yield f"{counted(len(planned.commits), 'commit')}, of which {done:,} measured already."
    if left:
        builds = ", besides the builds" if any(map(study.build_of, study.variant_names)) else ""
        guess = " That is a guess: some cases have never been launched." if planned.guessed else ""
        jobs = counted(len(planned.jobs), "job")
        yield f"{jobs} and about {planned.node_hours:.2g} node-hours{builds}.{guess}"


def backfill(run: Run) -> Work:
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
