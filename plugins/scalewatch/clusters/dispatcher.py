"""Moves one cluster's jobs from held to submitted to ended, sparing its scheduler."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from scalewatch.clusters.backends import scheduler_of
from scalewatch.clusters.denials import Denial
from scalewatch.clusters.folders import needs_the_homes_path, read_from
from scalewatch.clusters.marks import Marks
from scalewatch.clusters.pace import Pace
from scalewatch.clusters.queue_index import QueueIndex, last_status
from scalewatch.clusters.scheduler import Scheduler, Submitted
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.errors import ClusterError, LoginDeniedError, UnreachableError
from scalewatch.model.home import Home
from scalewatch.model.placement import counted
from scalewatch.probe.files import write_atomically
from scalewatch.probe.locks import locked

# How long a job waits to be submitted to a cluster that does not answer.
PATIENCE_SECONDS = 1800
# The same, where the verdicts on other clusters' results wait for it.
SHORT_PATIENCE_SECONDS = 60


class Dispatcher:
    """Submits, polls and cancels the jobs of one cluster.

    It keeps nothing itself, so any process can go on where another was killed.
    """

    def __init__(self, home: Home, cluster: Cluster) -> None:
        self.scheduler: Scheduler = scheduler_of(home, cluster)
        self._index = QueueIndex(self.scheduler.folder)
        self._denial = cluster.ssh and Denial.of(home, cluster.ssh)

    def allow_login(self) -> None:
        """Lets a denied login be tried once more, because somebody asks for it."""
        if self._denial and self._denial.read():
            self._denial.lift()
            self._index.outage.end()

    def write_off_if_stranded(self, job: Job) -> None:
        """Ends a job that a move or a copy of the home has cut off, and keeps what it finished."""
        status = last_status(job)
        if not job.is_ours:
            reason = "it belongs to the home that this one was copied from"
        elif job.home_moves != job.home.moves and needs_the_homes_path(job):
            reason = "the home was moved"
            with locked(self._index.lock):
                if not status.ended:
                    self._stop(job)
        else:
            return
        marks = Marks.parse(read_from(job.files.marks).decode(errors="replace"))
        # Any other exit may be the doing of the move.
        ending = marks.status(status, "lost", reason)
        if marks.exit_code == 0:
            ending = marks.status(status, "completed")
        with locked(job.files.fetch_lock):
            if not job.ending():
                _write_ending(job, ending)

    def submit(self, job: Job) -> None:
        with locked(self._index.lock):
            self._submit(job)

    def submit_if_held(self, job: Job) -> None:
        """Submits a held job if it may go now. It never waits for another process."""
        status = last_status(job)
        if status.state != "held":
            return
        self._index.claim_turn(job)
        if self._obstacle(job) == status:
            return
        with locked(self._index.lock, wait=False) as got:
            if got:
                self._submit(job)

    def _submit(self, job: Job) -> None:
        if last_status(job).state != "held":
            return
        if reason := self.scheduler.refusal(job.cluster, job.placement):
            status = JobStatus(state="refused", reason=f"the job {reason}")
        else:
            status = self._obstacle(job) or self._try(job)
        self._index.record(job, status)

    def _obstacle(self, job: Job) -> JobStatus | None:
        if outage := self._outage():
            return self._wait_or_give_up(job, outage)
        reason = self._index.full_queue.reason(self.scheduler.pace.period)
        if job.background and not _was_tried(job) and self._index.is_turn_kept():
            reason = "waiting for a run that goes first"
        capacity = self.scheduler.capacity
        # A job that may be in the queue already has its place.
        if not (reason or _was_tried(job) or self._index.has_room(job, capacity)):
            reason = f"waiting for room in the queue, which is capped at {capacity}"
        return JobStatus(state="held", reason=reason) if reason else None

    def _outage(self) -> str | None:
        """Why the cluster is being left alone for a moment."""
        return self._index.outage.reason(self.scheduler.pace.period)

    def _note_outage(self, error: Exception) -> None:
        # Jobs wait for their user to log in for as long as that takes.
        self._index.outage.note(str(error), afresh=isinstance(error, LoginDeniedError))

    def _try(self, job: Job) -> JobStatus:
        try:
            if self._index.outage.reason() and not _was_tried(job):
                # Each submission that fails must be searched for later, so check first.
                self.scheduler.active_names()
            status = self._hand_over(job)
        except (UnreachableError, LoginDeniedError) as error:
            self._note_outage(error)
            if job.holds_up_others and isinstance(error, LoginDeniedError):
                return JobStatus(state="refused", reason=str(error))
            return self._wait_or_give_up(job, str(error))
        except ClusterError as error:
            if not job.holds_up_others:
                raise
            return JobStatus(state="refused", reason=str(error))
        self._index.outage.end()
        if status.state == "held":
            self._index.full_queue.note(status.reason)
        elif not status.ended:
            for pace in filter(None, (self.scheduler.pace, self.scheduler.file_pace)):
                pace.hurry()
        return status

    def _hand_over(self, job: Job) -> JobStatus:
        tried, again = job.files.tried, _was_tried(job)
        if not again:
            write_atomically(tried, "")
        try:
            status = self.scheduler.submit(job, again=again)
        except ClusterError:
            if not again:
                tried.unlink()
            raise
        if status.state == "held" and not again:
            tried.unlink()
        return status

    def _wait_or_give_up(self, job: Job, reason: str) -> JobStatus:
        age = time.time() - job.files.submission.stat().st_mtime
        patience = SHORT_PATIENCE_SECONDS if job.holds_up_others else PATIENCE_SECONDS
        if min(age, self._index.outage.lasted()) < patience:
            return JobStatus(state="held", reason=reason)
        if _was_tried(job):
            self._index.note_unwanted(job.name)
        return JobStatus(state="refused", reason=_no_answer(patience, reason))

    def refresh(self, jobs: Sequence[Job]) -> None:
        if self.scheduler.file_pace:
            self._update_all(self.scheduler.file_pace, self.scheduler.status_without_asking)
        else:
            self._update_without_asking(jobs)
        self._update_all(self.scheduler.pace, self._ask)

    def _update_without_asking(self, jobs: Sequence[Job]) -> None:
        known = [Submitted(job, last_status(job)) for job in jobs]
        known = [each for each in known if each.status.state in ("pending", "running")]
        news = self.scheduler.status_without_asking(known)
        if any(news.get(job.name, status) != status for job, status in known):
            with locked(self._index.lock, wait=False) as got:
                if got:
                    self._record(known, news)

    def _update_all(
        self, pace: Pace, look: Callable[[Sequence[Submitted]], dict[str, JobStatus]]
    ) -> None:
        """Updates the jobs of all processes, unless another process is doing so."""
        if not pace.due() or self._outage():
            return
        with locked(self._index.lock, wait=False) as got:
            if not got or not pace.due():
                return
            known = self._index.submitted()
            if not known and not self._index.unwanted():
                return
            pace.spend()
            try:
                self._record(known, look(known))
            except (UnreachableError, ClusterError) as error:
                self._note_outage(error)

    def _ask(self, known: Sequence[Submitted]) -> dict[str, JobStatus]:
        self._cancel_unwanted()
        news = self.scheduler.ask(known) if known else {}
        self._index.outage.end()
        return news

    def _record(self, known: Sequence[Submitted], news: dict[str, JobStatus]) -> None:
        for job, before in known:
            status = news.get(job.name, before)
            if status != before and last_status(job) == before:
                self._index.record(job, status)
                if not status.ended and status.exit_code != before.exit_code:
                    self.scheduler.pace.hurry()

    def cancel(self, job: Job) -> bool:
        with locked(self._index.lock):
            stopped = last_status(job).ended or self._stop(job)
        # One that ended by itself stays open until its results have been fetched.
        if not self.conclude(job).ended and last_status(job).state == "cancelled":
            _write_ending(job, last_status(job))
        return stopped

    def _stop(self, job: Job) -> bool:
        status, stopped = last_status(job), True
        if _was_tried(job):
            self._index.note_unwanted(job.name)
            stopped = not self._outage()
            try:
                if stopped:
                    self._cancel_unwanted()
                    # It may have finished just in time, and its times count towards the budget.
                    status = self.scheduler.status_without_asking([Submitted(job, status)]).get(
                        job.name, status
                    )
            except (UnreachableError, ClusterError) as error:
                self._note_outage(error)
                stopped = False
        if status.state != "completed":
            ended_at = status.ended_at or (status.started_at and datetime.now(UTC))
            cancelled = {"state": "cancelled", "reason": "", "ended_at": ended_at}
            status = status.model_copy(update=cancelled)
        self._index.record(job, status)
        return stopped

    def _cancel_unwanted(self) -> None:
        if names := self._index.unwanted():
            self.scheduler.cancel(names)
            for name in names:
                self._index.forget_unwanted(name)

    def conclude(self, job: Job) -> JobStatus:
        """Fetches an ended job's results and records its ending.

        A job counts as running until its results are here.
        """
        status = last_status(job)
        if job.keeps_turn and self.scheduler.one_at_a_time:
            self._index.keep_turn(job)
        if job.holds_up_others and status.state != "held":
            status = self._given_up_in_a_long_outage(job) or status
        if status.state in ("pending", "running") and (outage := self._index.outage.reason()):
            return status.model_copy(update={"reason": f"no news: {outage}"})
        if not status.ended:
            return status
        with locked(job.files.fetch_lock):
            if not job.ending() and self._fetch(job, status):
                _write_ending(job, status)
        return job.ending() or status.model_copy(
            update={"state": "running", "reason": "it has ended; fetching its results"}
        )

    def _given_up_in_a_long_outage(self, job: Job) -> JobStatus | None:
        """Ends a submitted job of which nothing can be heard. It is cancelled once that can be."""
        outage = self._index.outage
        if job.ending() or not (reason := outage.reason()) or outage.lasted() < PATIENCE_SECONDS:
            return None
        if last_status(job).ended and self._fetch(job, last_status(job)):
            return None
        with locked(self._index.lock):
            ending = JobStatus(state="failed", reason=_no_answer(PATIENCE_SECONDS, reason))
            self._index.note_unwanted(job.name)
            self._index.record(job, ending)
        _write_ending(job, ending)
        return ending

    def _fetch(self, job: Job, status: JobStatus) -> bool:
        if status.scheduler_id is None:
            return True
        if job.cluster.ssh and self._outage():
            return False
        try:
            self.scheduler.files.fetch(job)
        except (UnreachableError, ClusterError) as error:
            self._note_outage(error)
            return False
        return True


def _no_answer(seconds: int, reason: str) -> str:
    return f"no answer for {counted(seconds // 60, 'minute')}: {reason}"


def _was_tried(job: Job) -> bool:
    return job.files.tried.exists()


def _write_ending(job: Job, status: JobStatus) -> None:
    write_atomically(job.files.ending, status.model_dump_json(indent=1))
