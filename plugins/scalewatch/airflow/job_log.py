"""A job's progress and output, as lines of a task's log."""

import time
from typing import Any

from scalewatch.clusters import jobs
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.study.secrets import mask_of
from scalewatch.workflow.jobs.logins import tell_of_denied_login
from scalewatch.workflow.see.errors import state_of

MAX_BYTES = 5 * 10**6
# Over SSH each read is a call to the login node, so reads grow rarer as the job goes on.
_FIRST_PAUSE_SECONDS = 3.0
_LONGEST_PAUSE_SECONDS = 300.0


def describe(job: Job, status: JobStatus) -> str:
    """Words a job's state: `Job sw-... (id 12, 2 nodes, 2 ranks, cpu) is pending: Priority`."""
    known_as = f"id {status.scheduler_id}, " if status.scheduler_id else ""
    state = state_of(job, status).replace("_", " ")
    text = f"Job {job.name} ({known_as}{job.placement.label}) "
    text += f"ended: {state}" if status.ended else f"is {state}"
    if status.exit_code and "exit code" not in status.reason:
        text += f", exit code {status.exit_code}"
    return f"{text}: {status.reason}" if status.reason else text


class JobLog:
    def __init__(self, job: Job, log: Any) -> None:
        self._job = job
        self._log = log
        self._mask = mask_of(job.cluster.model_dump(mode="json"))
        self._offset = 0
        self._last_status: JobStatus | None = None
        self._last_note = ""
        self._pause = _FIRST_PAUSE_SECONDS
        self._next_read = time.monotonic() + self._pause

    def follow(self, status: JobStatus) -> None:
        """Logs a job's new state and output. Call it at each poll while the job is active."""
        self._note(status)
        if self._read_is_due(status):
            self._copy_output(ended=False)
            self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
            self._next_read = time.monotonic() + self._pause

    def has_news(self, status: JobStatus) -> bool:
        """Whether `follow` would do anything. Unlike it, this never blocks."""
        return status != self._last_status or self._read_is_due(status)

    def close(self, status: JobStatus) -> None:
        self._copy_output(ended=True)
        self._note(status)

    def _read_is_due(self, status: JobStatus) -> bool:
        return status.state == "running" and time.monotonic() >= self._next_read

    def _note(self, status: JobStatus) -> None:
        """Says each state once."""
        self._last_status = status
        if (text := describe(self._job, status)) != self._last_note:
            self._last_note = text
            bad = status.ended and state_of(self._job, status) != "completed"
            (self._log.error if bad else self._log.info)("%s", text)
            tell_of_denied_login(self._job)

    def _copy_output(self, *, ended: bool) -> None:
        """Logs the lines that are new. An unfinished line waits until the job has ended."""
        if self._offset >= MAX_BYTES:
            return
        output = jobs.read_output(self._job, self._offset)[: MAX_BYTES - self._offset]
        full = self._offset + len(output) >= MAX_BYTES
        if not (ended or full):
            output = output[: output.rfind(b"\n") + 1]
        self._offset += len(output)
        for line in self._mask(output.decode(errors="replace")).splitlines():
            self._log.info("%s", line)
        if full:
            self._log.warning("The output goes on in %s", self._job.files.output)
