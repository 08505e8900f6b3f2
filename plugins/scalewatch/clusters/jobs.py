"""Starting, watching and stopping jobs. Every call can be repeated, from any process."""

import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from scalewatch.clusters.backends import scheduler_of
from scalewatch.clusters.folders import read_from
from scalewatch.clusters.ledger import Ledger, last_status, locked
from scalewatch.clusters.pace import Pace
from scalewatch.clusters.scheduler import Scheduler, Submitted
from scalewatch.model.cluster import Cluster
from scalewatch.model.errors import ClusterError, UnreachableError
from scalewatch.model.home import Home
from scalewatch.model.job import ENDING_FILE, OUTPUT_FILE, SUBMISSION_FILE, Job, JobStatus
from scalewatch.probe.files import write_atomically

# How long a job waits to be submitted to a cluster that does not answer.
PATIENCE_SECONDS = 1800
_TRIED_FILE = ".tried"
_FETCH_LOCK = ".fetch.lock"


def batch_script(job: Job) -> str:
    return scheduler_of(job.home, job.cluster).script(job)


def start(job: Job) -> None:
    """Submit the job, or find it again. At the cap, or in an outage, `poll` submits it later.

    A scheduler's refusal becomes the job's ending. ClusterError means that the set-up is wrong,
    such as a login that is denied; then nothing is recorded, and the job can be started again.
    """
    if job.ending():
        return
    if not (job.folder / SUBMISSION_FILE).exists():
        job.save()
    queue = _Queue(job.home, job.cluster)
    with locked(queue.ledger.lock):
        queue.submit(job)
    queue.conclude(job)


def poll(jobs: Iterable[Job]) -> dict[str, JobStatus]:
    """Each job's status by name. One that has ended has its results in its folder."""
    statuses = {}
    waiting: dict[Path, list[tuple[_Queue, Job]]] = defaultdict(list)
    for job in jobs:
        if ending := job.ending():
            statuses[job.name] = ending
        else:
            queue = _Queue(job.home, job.cluster)
            waiting[queue.scheduler.folder].append((queue, job))
    for group in waiting.values():
        group[0][0].refresh([job for _, job in group])
        for queue, job in sorted(group, key=lambda pair: pair[1].background):
            queue.submit_if_held(job)
            statuses[job.name] = queue.conclude(job)
    return statuses


def cancel(job: Job) -> bool:
    """End the job and keep what it finished.

    False means that the cluster did not answer. The next poll of any job there tries again.
    """
    if job.ending() or not job.folder.exists():
        return True
    queue = _Queue(job.home, job.cluster)
    with locked(queue.ledger.lock):
        stopped = queue.cancel(job)
    if not queue.conclude(job).ended:
        write_atomically(job.folder / ENDING_FILE, last_status(job).model_dump_json(indent=1))
    return stopped


def read_output(job: Job, offset: int) -> bytes:
    """What the job has printed after that many bytes. It is complete once the job has ended."""
    if job.ending():
        return read_from(job.folder / OUTPUT_FILE, offset)
    if last_status(job).state != "running":
        return b""
    try:
        return scheduler_of(job.home, job.cluster).files.read_output(job, offset)
    except (UnreachableError, ClusterError):
        return b""


def active_job_names(home: Home, cluster: Cluster) -> set[str]:
    """Of this home's jobs that the scheduler has queued or running. Raises UnreachableError."""
    return scheduler_of(home, cluster).active_names()


def cancel_by_name(home: Home, cluster: Cluster, names: Collection[str]) -> None:
    """For jobs that have lost their folder, or that live on in spite of a recorded ending."""
    if ours := [name for name in names if name.startswith(home.job_prefix)]:
        scheduler_of(home, cluster).cancel(ours)


def remove(job: Job) -> None:
    """Delete the job's folder, on the cluster first. Raises UnreachableError."""
    cancel(job)
    if (job.folder / _TRIED_FILE).exists():
        scheduler_of(job.home, job.cluster).files.remove(job)
    shutil.rmtree(job.folder, ignore_errors=True)


class _Queue:
    """One cluster's scheduler, together with what all processes know about it."""

    def __init__(self, home: Home, cluster: Cluster) -> None:
        self.scheduler: Scheduler = scheduler_of(home, cluster)
        self.ledger = Ledger(self.scheduler.folder)

    def submit(self, job: Job) -> None:
        """Needs the lock."""
        if last_status(job).state != "held":
            return
        self.ledger.claim_turn(job)
        if reason := self.scheduler.refusal(job.cluster, job.placement):
            status = JobStatus(state="refused", reason=reason)
        else:
            status = self._obstacle(job) or self._try(job)
        self.ledger.record(job, status)

    def submit_if_held(self, job: Job) -> None:
        status = last_status(job)
        if status.state != "held":
            return
        self.ledger.claim_turn(job)
        if self._obstacle(job) == status:
            return
        with locked(self.ledger.lock, wait=False) as got:
            if got:
                try:
                    self.submit(job)
                except ClusterError as error:
                    self.ledger.record(job, JobStatus(state="refused", reason=str(error)))

    def _obstacle(self, job: Job) -> JobStatus | None:
        if reason := self._pause():
            return JobStatus(state="held", reason=reason)
        if not self.ledger.has_room(job, self.scheduler.capacity):
            reason = f"waiting for one of {self.scheduler.capacity} places in the queue"
            return JobStatus(state="held", reason=reason)
        return None

    def _pause(self) -> str | None:
        """Why the cluster is being left alone for a moment."""
        outage = self.ledger.outage()
        recent = outage and time.time() - outage.seen_at < self.scheduler.pace.period
        return outage.reason if outage and recent else None

    def _try(self, job: Job) -> JobStatus:
        tried = job.folder / _TRIED_FILE
        again = tried.exists()
        if not again:
            write_atomically(tried, "")
        try:
            status = self.scheduler.submit(job, again=again)
        except UnreachableError as error:
            self.ledger.note_outage(str(error))
            return self._wait_or_give_up(job, str(error))
        self.ledger.end_outage()
        if status.state == "held":
            self.ledger.note_outage(status.reason)
        self._hurry()
        return status

    def _wait_or_give_up(self, job: Job, reason: str) -> JobStatus:
        outage = self.ledger.outage()
        made_at = (job.folder / _TRIED_FILE).stat().st_mtime
        if outage and time.time() - max(outage.began_at, made_at) > PATIENCE_SECONDS:
            self.ledger.note_unwanted(job.name)  # One of the tries may have got through.
            minutes = PATIENCE_SECONDS // 60
            return JobStatus(state="refused", reason=f"no answer for {minutes} minutes: {reason}")
        return JobStatus(state="held", reason=reason)

    def _hurry(self) -> None:
        self.scheduler.pace.hurry()
        if self.scheduler.glance_pace:
            self.scheduler.glance_pace.hurry()

    def refresh(self, jobs: Sequence[Job]) -> None:
        if self.scheduler.glance_pace:
            self._update_all(self.scheduler.glance_pace, self.scheduler.glance)
        else:
            self._glance_at(jobs)
        self._update_all(self.scheduler.pace, self._ask)

    def _glance_at(self, jobs: Sequence[Job]) -> None:
        known = [Submitted(job, last_status(job)) for job in jobs]
        known = [each for each in known if each.status.state in ("pending", "running")]
        news = self.scheduler.glance(known)
        if any(news.get(job.name, status) != status for job, status in known):
            with locked(self.ledger.lock, wait=False) as got:
                if got:
                    self._record(known, news)

    def _update_all(
        self, pace: Pace, look: Callable[[Sequence[Submitted]], dict[str, JobStatus]]
    ) -> None:
        """Whoever comes first looks at the jobs of all processes."""
        if not pace.due():
            return
        with locked(self.ledger.lock, wait=False) as got:
            if not got or not pace.due() or self._pause():
                return
            known = self.ledger.submitted()
            if not known and not self.ledger.unwanted():
                return
            pace.spend()
            try:
                self._record(known, look(known))
            except (UnreachableError, ClusterError) as error:
                self.ledger.note_outage(str(error))

    def _ask(self, known: Sequence[Submitted]) -> dict[str, JobStatus]:
        self._cancel_unwanted()
        return self.scheduler.ask(known) if known else {}

    def _record(self, known: Sequence[Submitted], news: dict[str, JobStatus]) -> None:
        for job, before in known:
            status = news.get(job.name, before)
            if status != before and last_status(job) == before:
                self.ledger.record(job, status)
                if not status.ended and status.exit_code != before.exit_code:
                    self.scheduler.pace.hurry()

    def cancel(self, job: Job) -> bool:
        """Needs the lock."""
        status = last_status(job)
        if status.ended:
            return True
        stopped = True
        if (job.folder / _TRIED_FILE).exists():
            self.ledger.note_unwanted(job.name)
            stopped = not self._pause()
            try:
                if stopped:
                    self._cancel_unwanted()
                    status = self._last_glance(job, status)
            except (UnreachableError, ClusterError) as error:
                self.ledger.note_outage(str(error))
                stopped = False
        if status.state != "completed":
            status = status.model_copy(update={"state": "cancelled", "reason": ""})
        self.ledger.record(job, status)
        return stopped

    def _last_glance(self, job: Job, status: JobStatus) -> JobStatus:
        """The job may have finished just in time, and its times count towards the budget."""
        return self.scheduler.glance([Submitted(job, status)]).get(job.name, status)

    def _cancel_unwanted(self) -> None:
        if names := self.ledger.unwanted():
            self.scheduler.cancel(names)
            for name in names:
                self.ledger.forget_unwanted(name)

    def conclude(self, job: Job) -> JobStatus:
        """A job counts as running until its results are here."""
        status = last_status(job)
        if not status.ended:
            return status
        with locked(job.folder / _FETCH_LOCK):
            if not job.ending() and self._fetch(job, status):
                write_atomically(job.folder / ENDING_FILE, status.model_dump_json(indent=1))
        return job.ending() or status.model_copy(
            update={"state": "running", "reason": "it has ended; fetching its results"}
        )

    def _fetch(self, job: Job, status: JobStatus) -> bool:
        if status.scheduler_id is None:
            return True
        if self.scheduler.glance_pace and self._pause():
            return False
        try:
            self.scheduler.files.fetch(job)
        except (UnreachableError, ClusterError) as error:
            with suppress(OSError):
                self.ledger.note_outage(str(error))
            return False
        return True
