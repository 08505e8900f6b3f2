"""What all processes of one home know about their jobs on one cluster.

A job's last status lies in its own folder. The index only lists the jobs, a small file for each
in one of its folders, so that counting them is one directory listing.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scalewatch.clusters.scheduler import Submitted
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.folders import JobFolder, RunFolder
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.probe.files import write_atomically

# A held job that nobody has polled for this long keeps no other job waiting.
_ABANDONED_SECONDS = 120
_LONGEST_GAP_SECONDS = 60
_SAME_SETBACK_SECONDS = 600


def state_folder(home: Home, scheduler: str, *address: object) -> Path:
    """Returns a scheduler's state folder. `address` is what decides which one a call reaches."""
    # A copy of a home starts afresh: the queue and the processes noted there are the original's.
    return home.clusters / f"{scheduler}-{digest(*address, *home.ids[1:])}"


def last_status(job: Job) -> JobStatus:
    try:
        return JobStatus.model_validate_json(job.files.status.read_bytes())
    except (FileNotFoundError, ValueError):
        return JobStatus(state="held")


@dataclass(frozen=True)
class Setback:
    """Trouble with the cluster that one process has met, so that the others need not."""

    file: Path

    def note(self, reason: str, *, afresh: bool = False) -> None:
        began_at = time.time() - (0 if afresh else self.lasted())
        write_atomically(self.file, json.dumps([began_at, time.time(), reason]))

    def end(self) -> None:
        self.file.unlink(missing_ok=True)

    def reason(self, within: float = _SAME_SETBACK_SECONDS) -> str | None:
        """Says what the trouble is, if it was met in the last `within` seconds."""
        _, seen_at, reason = self._read()
        return reason if 0 <= time.time() - seen_at < within else None

    def lasted(self) -> float:
        return time.time() - self._read()[0] if self.reason() else 0

    def _read(self) -> tuple[float, float, str]:
        try:
            began_at, seen_at, reason = json.loads(self.file.read_bytes())
        except (FileNotFoundError, ValueError):
            return 0, 0, ""
        return began_at, seen_at, reason


class QueueIndex:
    """Lists a cluster's queued, held and unwanted jobs. Hold `lock` to change anything."""

    def __init__(self, folder: Path) -> None:
        self._home = Home(folder.parents[1])
        self.lock = folder / "lock"
        self.outage = Setback(folder / "outage.json")
        self.full_queue = Setback(folder / "full-queue.json")
        self._queued = folder / "queued"
        self._held = folder / "held"
        self._turns = folder / "turns"
        self._unwanted = folder / "unwanted"

    def record(self, job: Job, status: JobStatus) -> None:
        queued = status.state in ("pending", "running")
        if queued and not (self._queued / job.name).exists():
            write_atomically(self._queued / job.name, job.files.reference)
        if status != last_status(job):
            write_atomically(job.files.status, status.model_dump_json())
        if status.state == "held":
            self.claim_turn(job)
        else:
            (self._held / job.name).unlink(missing_ok=True)
        if not queued:
            (self._queued / job.name).unlink(missing_ok=True)

    def submitted(self) -> list[Submitted]:
        found = []
        for name in _names(self._queued):
            entry = self._queued / name
            try:
                job = Job.load(JobFolder.at(self._home, entry.read_text()).path)
            except (FileNotFoundError, ValueError):
                entry.unlink()
                continue
            status = last_status(job)
            if status.state in ("pending", "running"):
                found.append(Submitted(job, status))
            else:
                entry.unlink()
        return found

    def claim_turn(self, job: Job) -> None:
        """Keeps background jobs behind this held one for a while. It needs no lock."""
        if not job.background:
            _touch(self._held / job.name)

    def keep_turn(self, job: Job) -> None:
        """Keeps background jobs out of the gaps between the jobs of this job's run."""
        entry = self._turns / digest(job.files.run.reference)
        try:
            os.utime(entry)
        except FileNotFoundError:
            write_atomically(entry, job.files.run.reference)

    def is_turn_kept(self) -> bool:
        for entry in (self._turns / name for name in _names(self._turns)):
            with suppress(FileNotFoundError):
                finished = RunFolder.at(self._home, entry.read_text()).finished.exists()
                if not finished and time.time() - entry.stat().st_mtime < _LONGEST_GAP_SECONDS:
                    return True
                entry.unlink()
        return False

    def has_room(self, job: Job, capacity: int) -> bool:
        free = capacity - len(set(_names(self._queued)) - {job.name})
        return free > 0 and (not job.background or free > self._claims())

    def _claims(self) -> int:
        count = 0
        for name in _names(self._held):
            with suppress(FileNotFoundError):
                if time.time() - (self._held / name).stat().st_mtime < _ABANDONED_SECONDS:
                    count += 1
                else:
                    (self._held / name).unlink()
        return count

    def note_unwanted(self, name: str) -> None:
        """Notes that the job is to be cancelled as soon as the cluster answers."""
        _touch(self._unwanted / name)

    def unwanted(self) -> list[str]:
        return _names(self._unwanted)

    def forget_unwanted(self, name: str) -> None:
        (self._unwanted / name).unlink(missing_ok=True)


def _names(folder: Path) -> list[str]:
    try:
        return [entry.name for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except FileNotFoundError:
        return []


def _touch(file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
