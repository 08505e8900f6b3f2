"""Starts the jobs that stages yield and waits for them, as Airflow does for its tasks."""

import time
from collections.abc import Callable, Iterable, Mapping

from scalewatch.clusters.jobs import cancel, poll, start
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.errors import ScalewatchError
from scalewatch.workflow.jobs.attempts import mark_interrupted
from scalewatch.workflow.jobs.logins import tell_of_denied_login
from scalewatch.workflow.jobs.orders import Work

_PAUSE_SECONDS = 0.05

Watcher = Callable[[list[Job], Mapping[str, JobStatus]], None]


def drive(all_work: Iterable[Work], watch: Watcher | None = None) -> None:
    """Drives each piece of work beside the others. After a kill, they reattach.

    Ctrl-C cancels their jobs, and its exception names those that could not be reached.
    """
    waiting: dict[Work, Job] = {}
    earlier: Mapping[str, JobStatus] = {}

    def advance(work: Work) -> None:
        waiting.pop(work, None)
        if job := next(work, None):
            waiting[work] = job
            start(job)

    try:
        for work in all_work:
            advance(work)
        while jobs := list({job.name: job for job in waiting.values()}.values()):
            statuses = poll(jobs)
            if watch:
                watch(jobs, statuses)
            for job in jobs:
                if statuses[job.name] != earlier.get(job.name):
                    tell_of_denied_login(job)
            earlier = statuses
            ended = [work for work, job in waiting.items() if statuses[job.name].ended]
            for work in ended:
                advance(work)
            if not ended:
                time.sleep(_PAUSE_SECONDS)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(*(job.name for job in waiting.values() if not _stop(job))) from None


def _stop(job: Job) -> bool:
    mark_interrupted(job)
    try:
        return cancel(job)
    except ScalewatchError:
        return False
