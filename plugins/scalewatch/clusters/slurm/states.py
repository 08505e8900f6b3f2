"""Slurm's words about a job, turned into ours."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from scalewatch.clusters.marks import Marks
from scalewatch.clusters.submission import JobStatus, State
from scalewatch.probe.faults import SLURM_DAEMON

# The name comes last, as other jobs' names can hold anything. Times are seconds since 1970.
SQUEUE_FORMAT = "%i|%T|%e|%r|%j"
SACCT_FORMAT = "JobIDRaw,State,End,ConsumedEnergyRaw,JobName"
_ROW = re.compile(r"^(\d+)\|([A-Z_]+[^|\n]*)\|([^|\n]*)\|([^|\n]*)\|(.*)$", re.MULTILINE)

# Any other state counts as active, including one that a later Slurm adds. The exit code does not
# help: it is 0:0 for TIMEOUT, NODE_FAIL and CANCELLED.
_ENDINGS: dict[str, State] = {
    "COMPLETED": "completed",
    "FAILED": "failed",
    "CANCELLED": "cancelled",
    "TIMEOUT": "timeout",
    "DEADLINE": "timeout",
    "OUT_OF_MEMORY": "out_of_memory",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
    "PREEMPTED": "preempted",
}
# Slurm accepts these jobs and lets them wait for ever. ReqNodeNotAvail often passes, and some
# releases show InvalidAccount for jobs that then start.
_HOPELESS = re.compile(
    r"Partition(NodeLimit|TimeLimit|Config)|BadConstraints|DependencyNeverSatisfied|InvalidQOS"
    r"|(Account|QOS)NotAllowed|(QOS|Assoc)Max\w*Per(Job|Node)\w*|QOSMin\w+|MaxMemPerLimit"
)
_BROKEN_NODE = re.compile(r"(launch|user env retrieval).failed.requeued.held")
# What slurmstepd writes to a job's output as it ends the job.
_LAST_WORDS: dict[str, State] = {
    r"Exceeded job memory limit|Detected \d+ oom.kill event": "out_of_memory",
    r"CANCELLED AT \S+ DUE TO TIME LIMIT": "timeout",
    r"CANCELLED AT \S+ DUE TO PREEMPTION": "preempted",
    r"CANCELLED AT \S+ DUE TO NODE FAILURE": "node_failure",
}
# Slurm's "not set" values for 32 and 64 bits.
_NO_ENERGY = {0, 2**32 - 2, 2**32 - 1, 2**64 - 2, 2**64 - 1}


@dataclass(frozen=True)
class SlurmJob:
    id: str
    name: str
    state: str
    end: int | None = None
    reason: str = ""
    energy: float | None = None

    @property
    def ending(self) -> State | None:
        """Our name for how the job ended, if it has. sacct writes `CANCELLED by 0`."""
        return _ENDINGS.get(self.state.split()[0])

    def stuck(self, known: JobStatus) -> State | None:
        """How a job that will wait for ever is to end."""
        # Slurm says PartitionConfig at first, and often something more exact a moment later.
        if self.state != "PENDING" or known.reason != self.reason == "PartitionConfig":
            return None
        if _BROKEN_NODE.match(self.reason):
            return "node_failure"
        return "refused" if _HOPELESS.fullmatch(self.reason) else None

    def status(self, known: JobStatus, marks: Marks) -> JobStatus:
        known = known.model_copy(update={"scheduler_id": self.id})
        if stuck := self.stuck(known):
            return marks.status(known, stuck, f"Slurm will never start it: {self.reason}")
        if self.state == "PENDING" and not marks.started_at:
            return marks.status(known, "pending", self.reason)
        if not self.ending:
            return marks.status(known, "running")
        status = marks.status(known, self.ending, self._words(marks))
        # A job that was killed outright could not mark its end.
        ended_at = marks.ended_at or (marks.started_at and _time(self.end))
        return status.model_copy(update={"ended_at": ended_at, "energy": self.energy})

    def _words(self, marks: Marks) -> str:
        if self.ending == "completed":
            return ""
        if self.ending == "failed" and marks.exit_code:
            return f"exit code {marks.exit_code}"
        words = f"{self.state} ({self.reason})" if self.reason else self.state
        if self.ending == "failed" and not marks.started_at:
            return (
                f"{words}, before its script began; if the nodes cannot write to the job's folder, "
                "set cluster.workdir to one on a shared file system"
            )
        return words


def explained(status: JobStatus, output: str) -> JobStatus:
    """Sharpens a vague ending with the job's output.

    Without cgroups, a job that ran out of memory is only FAILED. A purged one has no state.
    """
    for words, state in _LAST_WORDS.items():
        if said := re.search(rf"^{SLURM_DAEMON}.*?({words})", output, re.MULTILINE):
            return status.model_copy(update={"state": state, "reason": said[1]})
    return status


def parse_squeue(text: str) -> list[SlurmJob]:
    return [replace(job, reason="" if reason == "None" else reason) for job, reason in _rows(text)]


def parse_sacct(text: str) -> list[SlurmJob]:
    """Reads sacct's rows.

    Rows of steps, such as `7.0`, are left out: they repeat their job's energy.
    """
    return [replace(job, energy=_joules(energy)) for job, energy in _rows(text)]


def parse_job_id(text: str) -> str | None:
    """Reads the id from `sbatch --parsable`: `2` or `3;cluster`, maybe after a site's banner."""
    ids = re.findall(r"^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?\s*$", text, re.M)
    return ids[-1] if ids else None


def _rows(text: str) -> list[tuple[SlurmJob, str]]:
    return [
        (SlurmJob(number, name, state, _seconds(end)), extra)
        for number, state, end, extra, name in _ROW.findall(text)
    ]


def _seconds(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _joules(text: str) -> float | None:
    return float(text) if text.isdecimal() and int(text) not in _NO_ENERGY else None


def _time(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
