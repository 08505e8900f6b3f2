"""The lines that a job appends to a file in its folder as it starts and ends.

They tell of a job's end without a call to the scheduler, outlive the scheduler's memory, and hold
true times: accounting counts a controller's outage as part of the job.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from scalewatch.clusters.submission import JobStatus, State

# Bash writes its clock with the locale's decimal sign.
_LINE = re.compile(
    r"^(waiting|started|stopping|ended) (\d{1,11}(?:[.,]\d+)?) ?(\S*)\n", re.MULTILINE
)


@dataclass(frozen=True)
class Marks:
    started_at: datetime | None = None
    ended_at: datetime | None = None
    exit_code: int | None = None
    scheduler_id: str | None = None
    stopped_for: str | None = None
    """Why the local scheduler stopped the job."""
    has_waited: bool = False
    """Whether the local scheduler found another home's job running."""

    @classmethod
    def parse(cls, text: str) -> "Marks":
        lines = {
            kind: (datetime.fromtimestamp(float(clock.replace(",", ".")), UTC), detail)
            for kind, clock, detail in reversed(_LINE.findall(text))
        }
        started_at, scheduler_id = lines.get("started", (None, ""))
        ended_at, code = lines.get("ended", (None, ""))
        return cls(
            started_at=started_at,
            ended_at=ended_at,
            exit_code=int(code) if code.isdecimal() else None,
            scheduler_id=scheduler_id or None,
            stopped_for=lines.get("stopping", (None, None))[1],
            has_waited="waiting" in lines,
        )

    def status(self, known: JobStatus, state: State, reason: str = "") -> JobStatus:
        return JobStatus(
            state=state,
            reason=reason,
            scheduler_id=known.scheduler_id,
            exit_code=self.exit_code,
            started_at=self.started_at,
            ended_at=self.ended_at,
        )

    def status_by_exit_code(self, known: JobStatus, lost: str) -> JobStatus:
        """Tells an ended job's status from its exit code, where the scheduler cannot say."""
        if self.exit_code is None:
            return self.status(known, "lost", lost)
        if self.exit_code:
            return self.status(known, "failed", f"exit code {self.exit_code}")
        return self.status(known, "completed")
