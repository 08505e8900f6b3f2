"""How far a job has got, and how long it and its backfill may still take.

It reads only job folders: loading the store would disturb a benchmark on this machine.
"""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.folders import RunFolder
from scalewatch.model.revision import INSTALLED
from scalewatch.model.wording import short
from scalewatch.probe.description import JobDescription
from scalewatch.probe.results import RESULTS_FOLDER
from scalewatch.workflow.jobs.budget import seconds_of
from scalewatch.workflow.jobs.orders import read_order

_RECENT_RUNS = 20
_RECENT_JOBS = 5
_MOST_NAMED = 3


@dataclass(frozen=True)
class Progress:
    done: int | None
    """Builds and launches. None where the job works on a copy of its folder."""
    total: int
    seconds: float | None
    """Since the job started."""
    seconds_left: float | None
    """None without a basis, and once the job has outlasted the estimate."""

    def __str__(self) -> str:
        parts = [f"{self.done} of {self.total} done"] if self.done is not None else []
        parts += [f"{roughly(self.seconds)} so far"] if self.seconds else []
        left = self.seconds_left
        return ", ".join([*parts, f"about {roughly(left)} left" if left else "no estimate yet"])


class Estimator:
    """Goes by the job's own pace, and until it has one by that of the study's similar jobs."""

    def __init__(self, job: Job) -> None:
        self.job, self.total = job, _size(job)

    def progress(self, status: JobStatus) -> Progress:
        begun = list((self.job.folder / RESULTS_FOLDER).glob("*/"))
        done = len(begun) if status.state == "completed" else max(0, len(begun) - 1)
        if status.ended:
            return Progress(done, self.total, None, None)
        started_at = status.started_at if status.state == "running" else None
        seconds = (datetime.now(UTC) - started_at).total_seconds() if started_at else None
        pace = self._usual_pace
        if done and started_at:
            # A folder last changes when its work ends, and the newest one is still at work.
            ended = sorted(folder.stat().st_mtime for folder in begun)[-2]
            pace = (ended - started_at.timestamp()) / done
        left = pace * self.total - (seconds or 0) if pace else 0
        is_unseen = status.state == "running" and not begun
        return Progress(None if is_unseen else done, self.total, seconds, max(0, left) or None)

    @cached_property
    def _usual_pace(self) -> float | None:
        runs = list(self.job.files.run.path.parent.glob("[!.]*/"))
        runs = sorted(runs, key=lambda path: -path.stat().st_mtime)[:_RECENT_RUNS]
        jobs = (
            folder for run in runs for folder in RunFolder(run).jobs() if folder.ending.exists()
        )
        paces = (self._pace_if_similar(Job.load(folder.path)) for folder in jobs)
        try:
            recent = list(islice(filter(None, paces), _RECENT_JOBS))
        except (OSError, ValueError):  # Pruned meanwhile.
            return None
        return statistics.median(recent) if recent else None

    def _pace_if_similar(self, other: Job) -> float | None:
        ending = other.ending()
        if other.placement != self.job.placement or not ending or ending.state != "completed":
            return None
        return seconds_of(other) / _size(other) if _work(other) == _work(self.job) else None


@dataclass(frozen=True)
class BackfillProgress:
    """Of the planned launches. The confirmation of changes comes on top."""

    done: int
    total: int
    seconds_left: float
    """Without the time in the queue."""

    @classmethod
    def of(cls, run: RunFolder) -> "BackfillProgress | None":
        """Scales the plan by how long its finished jobs took, their builds included."""
        if not run.backfill_plan.exists():
            return None
        planned = _planned_jobs(run.backfill_plan)
        ended = [_ended_job(folder.path) for folder in run.jobs() if folder.ending.exists()]
        names = {name for name, _ in ended}
        left = [job for number, job in enumerate(planned) if str(number) not in names]
        if not left:
            return None
        expected, to_come = (sum(seconds for _, seconds in jobs) for jobs in (planned, left))
        spent = sum(seconds for _, seconds in ended)
        pace = spent / (expected - to_come) if to_come < expected else 1
        total, remaining = (sum(launches for launches, _ in jobs) for jobs in (planned, left))
        return cls(total - remaining, total, to_come * pace)

    def __str__(self) -> str:
        left = roughly(self.seconds_left)
        return f"{self.done:,} of {self.total:,} launches done, about {left} of jobs left"


# Each of a backfill's hundreds of jobs asks about all others. Neither file changes once written.
@lru_cache(maxsize=4)
def _planned_jobs(file: Path) -> list[tuple[int, float]]:
    """Returns each job's launches and seconds."""
    from scalewatch.workflow.backfill.stages import Backfill  # Its command has loaded it.

    jobs = Backfill.model_validate_json(file.read_bytes()).jobs
    return [(len(job.launches), job.seconds) for job in jobs]


@lru_cache(maxsize=10_000)
def _ended_job(folder: Path) -> tuple[str | None, float]:
    """Returns its order's name, if it is one of the plan, and its seconds."""
    order = read_order(folder)
    return order.name if order.purpose == "history" else None, seconds_of(Job.load(folder))


def title_of(job: Job) -> str:
    purpose = read_order(job.folder).purpose
    if purpose == "build":
        return f"build {job.placement.variant}".rstrip()
    doing = {"history": "measure", "pull_request": "compare"}.get(purpose, purpose)
    return f"{doing} {job.placement.label}"


def subject_of(job: Job) -> str:
    """Says which commits and cases a job is about, and why it is needed."""
    order = read_order(job.folder)
    own, others = (
        _listed(
            short(each.commit) for each in order.launches if each.commit and each.reference is side
        )
        for side in (False, True)
    )
    words = [
        _listed(short(name) for name in order.builds if name != INSTALLED),
        _listed(case.label for each in order.launches for case in each.cases),
        f"at {own}" if own else "",
        f"against {others}" if others else "",
        f"({order.reason})" if order.reason else "",
    ]
    return " ".join(filter(None, words))


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _MOST_NAMED:,} more" if len(distinct) > _MOST_NAMED else ""
    return ", ".join(distinct[:_MOST_NAMED]) + more


def roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _size(job: Job) -> int:
    description = JobDescription.read(job.folder)
    return max(1, len(description.builds) + len(description.launches))


def _work(job: Job) -> set[str]:
    """Names the job's cases. That of a build has none."""
    return {case.to_json() for each in read_order(job.folder).launches for case in each.cases}
