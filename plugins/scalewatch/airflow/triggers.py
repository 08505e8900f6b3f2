"""Waiting for a job in the triggerer, without holding a worker."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any, Literal
from weakref import WeakKeyDictionary

from airflow.triggers.base import BaseTrigger, TaskFailedEvent, TaskSuccessEvent, TriggerEvent

from scalewatch.airflow import internals
from scalewatch.airflow.job_log import JobLog
from scalewatch.clusters import jobs
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.folders import JobFolder
from scalewatch.model.home import Home
from scalewatch.workflow.jobs.attempts import finishes_its_order

Then = Literal["resume", "succeed", "judge"]
"""Once the job has ended: resume the task; let it succeed, unless the job's order needs another
job; or let it succeed or fail with the job."""

_SHORTEST_PAUSE = 0.5
_LONGEST_PAUSE = 10.0


class SharedPoll:
    """Answers all who wait for jobs of one cluster with a single `poll`, off the event loop."""

    def __init__(self) -> None:
        self._asked: list[tuple[Job, asyncio.Future[JobStatus]]] = []
        self._round: asyncio.Task[None] | None = None
        self._pause = _SHORTEST_PAUSE

    async def status(self, job: Job) -> JobStatus:
        answer = asyncio.get_running_loop().create_future()
        self._asked.append((job, answer))
        if self._round is None or self._round.done():
            self._round = asyncio.create_task(self._answer_all())
        status: JobStatus = await answer
        return status

    async def _answer_all(self) -> None:
        while self._asked:
            await asyncio.sleep(self._pause)
            # One whose task was cleared meanwhile must not be submitted by this poll.
            asked, self._asked = [entry for entry in self._asked if not entry[1].done()], []
            began = time.process_time()
            outcomes = await asyncio.to_thread(_poll_each, [job for job, _ in asked])
            # However many jobs wait, polling takes about a tenth of a core at most.
            spent = time.process_time() - began
            self._pause = min(max(_SHORTEST_PAUSE, 9 * spent), _LONGEST_PAUSE)
            for job, answer in asked:
                if answer.done():
                    continue
                if isinstance(outcome := outcomes[job.name], Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)


def _poll_each(batch: list[Job]) -> dict[str, JobStatus | Exception]:
    """Polls a batch, and halves one that raises, so that a damaged job fails one task only."""
    try:
        return dict(jobs.poll(batch))
    except Exception as error:
        if len(batch) <= 1:
            return {job.name: error for job in batch}
        middle = len(batch) // 2
        return _poll_each(batch[:middle]) | _poll_each(batch[middle:])


# By cluster, so that one which does not answer holds up no other. dag.test() has many loops.
_polls: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str, SharedPoll]] = WeakKeyDictionary()


def _shared_poll(job: Job) -> SharedPoll:
    by_cluster = _polls.setdefault(asyncio.get_running_loop(), {})
    return by_cluster.setdefault(job.cluster.name, SharedPoll())


class JobTrigger(BaseTrigger):
    """Fires when the job in `folder` has ended, and copies its output to the task's log.

    Where it can, it ends the task itself: that saves a worker's start, and a task resumed at
    once can race the scheduler. The triggerer must see the same SCALEWATCH_HOME as the workers.

    :param folder: The job's folder, as STUDY/RUN/JOB within the home's `jobs`.
    :param deadline: Epoch seconds. Airflow ignores `execution_timeout` while a task is deferred.
    """

    def __init__(self, *, folder: str, then: Then, deadline: float | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.folder = folder
        self.then = then
        self.deadline = deadline

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"folder": self.folder, "then": self.then, "deadline": self.deadline}
        return "scalewatch.airflow.triggers.JobTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        job = await asyncio.to_thread(self._load)
        job_log = JobLog(job, self.log)
        while not (status := await _shared_poll(job).status(job)).ended:
            if job_log.has_news(status):
                await asyncio.to_thread(job_log.follow, status)
            if self.deadline is not None and time.time() > self.deadline:
                self.log.error("The task's execution_timeout has passed: cancelling the job")
                await asyncio.to_thread(jobs.cancel, job)
                await internals.drain_trigger_log()
                yield TaskFailedEvent()
                return
        await asyncio.to_thread(job_log.close, status)
        await internals.drain_trigger_log()
        yield await asyncio.to_thread(self._event, job, status)

    def _load(self) -> Job:
        return Job.load(JobFolder.at(Home.find(), self.folder).path)

    def _event(self, job: Job, status: JobStatus) -> TriggerEvent:
        if self.then == "judge":
            return TaskSuccessEvent() if status.state == "completed" else TaskFailedEvent()
        if self.then == "succeed" and finishes_its_order(job):
            return TaskSuccessEvent()
        return TriggerEvent({"folder": self.folder})

    async def on_kill(self) -> None:
        """Cancels the job of a cleared or marked task. `cleanup` would do so on restarts too."""
        job = await asyncio.to_thread(self._load)
        await asyncio.to_thread(jobs.cancel, job)
        self.log.info("Cancelled job %s", job.name)
        await internals.drain_trigger_log()
