"""Defines an order: what the workflow wants from one allocation. Each attempt at it is a job."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from scalewatch.clusters.submission import PASSING_FAULTS, Job
from scalewatch.model.folders import JobFolder
from scalewatch.model.identities import JobName, LaunchId
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
from scalewatch.probe.results import (
    build_folder,
    launch_folder,
    read_build,
    read_cases,
    read_launch,
)
from scalewatch.workflow.runs.plan import PlannedLaunch
from scalewatch.workflow.runs.run import Run

Work = Iterator[Job]
"""Yields each job that must run, and goes on once it has ended.

It can be restarted from the top at any time: jobs that have ended are passed over.
"""


class Order(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    """Unique within its run and purpose."""
    purpose: str
    placement: Placement
    launches: tuple[PlannedLaunch, ...] = ()
    builds: tuple[str, ...] = ()
    """The names of revisions."""
    kept_packages: tuple[str, ...] = ()
    """The prefixes of the sets that the cluster has, and that need not be sent."""
    edition: str = ""
    """Ends the names of builds that are made again, beside the kept ones."""
    witness: str | None = None
    """One of `builds`, made afresh and thrown away, only to show that building works today."""
    budget_share: float | None = None
    """The part of the remaining budget that it may spend. None is exempt."""
    reason: str = ""
    """Why it is needed, for whoever watches the run."""

    def job_name(self, run: Run, attempt: int) -> JobName:
        """Names an attempt. One that a copied home has inherited keeps its name."""
        *inherited, own = (
            JobName(home, self.purpose, self.fingerprint(run), run.generation, attempt)
            for home in run.home.ids
        )
        return next((name for name in inherited if run.files.job(name).path.exists()), own)

    def job_folder(self, run: Run, attempt: int) -> Path:
        return run.files.job(self.job_name(run, attempt)).path

    def launch_id(self, run: Run, index: int) -> str:
        return str(LaunchId(self.fingerprint(run), run.generation, index))

    def attempts(self, run: Run) -> list[Job]:
        """Loads the jobs made for it so far."""
        jobs: list[Job] = []
        while (folder := self.job_folder(run, len(jobs) + 1)).exists():
            jobs.append(Job.load(folder))
        return jobs

    def as_first_made(self, run: Run) -> "Order":
        """Returns what was asked of the first job, whatever a restarted stage would ask."""
        folder = self.job_folder(run, 1)
        return read_order(folder) if folder.exists() else self

    def latest_generation(self, run: Run) -> Run:
        own = self.fingerprint(run)
        found = (name.generation for name in job_names(run) if name.order == own)
        return run.at_generation(max(found, default=run.generation))

    def finished_launches(self, run: Run, job: Job) -> set[int]:
        folders = (launch_folder(job.folder, self.launch_id(run, at)) for at in self.indexes)
        ended = [(index, folder) for index, folder in enumerate(folders) if _has_ended(folder)]
        # A scheduler that ends a job kills the ranks first, which looks like their own failure.
        while was_cut_off(job) and ended and _has_failed(ended[-1][1]):
            ended.pop()
        return {index for index, _ in ended}

    def finished_builds(self, job: Job) -> set[str]:
        results = {commit: read_build(build_folder(job.folder, commit)) for commit in self.builds}
        # As with launches, a failure may be the scheduler's kill.
        return {
            commit
            for commit, result in results.items()
            if result and (result.status != "failed" or not was_cut_off(job))
        }

    def faulted_launches(self, run: Run, job: Job) -> set[int]:
        """Finds the launches in which a case met a fault of the cluster that may pass."""
        return {
            index
            for index in self.indexes
            if _met_a_fault(launch_folder(job.folder, self.launch_id(run, index)))
        }

    def faulted_builds(self, job: Job) -> set[str]:
        results = {commit: read_build(build_folder(job.folder, commit)) for commit in self.builds}
        return {commit for commit, each in results.items() if each and each.cause == "cluster"}

    def launch_out_of_memory(self, run: Run, job: Job) -> set[int]:
        """Finds the launch, if any, that had its job to itself until that was killed for memory.

        A later launch is not blamed: the kill may have been meant for the one before it.
        """
        ending = job.ending()
        if ending is None or ending.state != "out_of_memory":
            return set()
        folders = {at: launch_folder(job.folder, self.launch_id(run, at)) for at in self.indexes}
        begun = [index for index, folder in folders.items() if folder.exists()]
        return {index for index in begun[:1] if not _has_ended(folders[index])}

    @property
    def indexes(self) -> range:
        return range(len(self.launches))

    def fingerprint(self, run: Run) -> str:
        return _fingerprint(run.home.ids[0], run.study.name, run.id, self.purpose, self.name)


@lru_cache(maxsize=64)  # Each launch's id begins with it.
def _fingerprint(*names: str) -> str:
    return digest(*names, length=12)


def read_order(job_folder: Path) -> Order:
    return Order.model_validate_json(JobFolder(job_folder).order.read_bytes())


def was_cut_off(job: Job) -> bool:
    ending = job.ending()
    return ending is None or ending.state in {*PASSING_FAULTS, "cancelled", "timeout"}


def job_names(run: Run) -> list[JobName]:
    return [name for path in run.folder.glob("*") if (name := JobName.parse(path.name))]


def _has_ended(folder: Path) -> bool:
    try:
        return read_launch(folder) is not None
    except ValueError:
        return True  # Collecting it reports the damage.


def _met_a_fault(folder: Path) -> bool:
    try:
        return any(case.passing for case in read_cases(folder))
    except ValueError:
        return False


def _has_failed(folder: Path) -> bool:
    try:
        return any(case.status == "failed" for case in read_cases(folder))
    except ValueError:
        return True
