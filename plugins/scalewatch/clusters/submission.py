"""One allocation from a scheduler. Its folder holds all that is known about it."""

import json
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from scalewatch.clusters.settings import Cluster
from scalewatch.model.folders import JobFolder
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.probe.files import write_atomically

State = Literal[
    "held",  # by us: not submitted yet
    "pending",
    "running",
    "completed",
    "failed",
    "cancelled",
    "timeout",
    "out_of_memory",
    "refused",  # it could never start
    "no_device",  # the cluster has no such device
    "node_failure",
    "preempted",
    "lost",  # the scheduler has forgotten it, and it left no exit code
]
ACTIVE_STATES = frozenset({"held", "pending", "running"})
PASSING_FAULTS = frozenset({"node_failure", "preempted", "lost"})


class JobStatus(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    state: State
    reason: str = ""
    """In the scheduler's own words."""
    scheduler_id: str | None = None
    exit_code: int | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    """Both are taken inside the job where it ran, since accounting counts outages too."""
    energy: float | None = None
    """Joules of the whole job, by the scheduler's accounting."""

    @property
    def ended(self) -> bool:
        return self.state not in ACTIVE_STATES

    @property
    def seconds(self) -> float | None:
        """How long the job ran, if it did."""
        if not (self.started_at and self.ended_at):
            return None
        return (self.ended_at - self.started_at).total_seconds()


class Turn(BaseModel):
    """One of several commands of a job, each of which has variables and set-up of its own."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    cluster: Cluster
    command: tuple[str, ...]


class Job(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    """Starts with the home's job prefix. At most 52 characters of a-z, 0-9 and hyphens."""
    home: Home = Field(exclude=True)
    folder: Path = Field(exclude=True)
    """Here, under the home. A cluster without this file system works on a copy."""
    cluster: Cluster
    placement: Placement
    command: tuple[str, ...]
    """Run once, in the job's folder, after the cluster's set-up lines."""
    turns: tuple[Turn, ...] = ()
    """Run one after another instead of `command`, each in a shell of its own."""
    expected_seconds: float | None = None
    """The longest that the command can take, if known. It sizes the default time limit."""
    background: bool = False
    """Yields to other jobs when the cluster's cap is reached."""
    keeps_turn: bool = False
    """Background jobs also wait for the further jobs of its run."""
    holds_up_others: bool = False
    """Its run has jobs on other clusters, so it gives up where its own cannot be used."""
    output_files: tuple[str, ...] = ()
    """Globs within its folder, whose files come back from a copy on the cluster."""
    commit: str | None = None
    secret_names: tuple[str, ...] = ()
    """Environment variables that the study names as secrets, which the job must not see."""
    home_moves: int = Field(default_factory=lambda data: data["home"].moves)
    """How often the home had moved when the job was made."""

    @property
    def files(self) -> JobFolder:
        return JobFolder(self.folder)

    @property
    def is_ours(self) -> bool:
        """Says whether this home made the job, and not one that it was copied from."""
        return self.home.made_job(self.name)

    def save(self) -> None:
        write_atomically(self.files.submission, self.model_dump_json(indent=1))

    @classmethod
    def load(cls, folder: Path) -> "Job":
        """Reads the job in a folder, which also decides its home."""
        files = JobFolder(folder.absolute())
        stored = {"home_moves": 0} | json.loads(files.submission.read_bytes())
        place = {"home": {"path": str(files.run.home.path)}, "folder": str(files.path)}
        return cls.model_validate_json(json.dumps(stored | place))

    def ending(self) -> JobStatus | None:
        """How the job ended, once its results are in the folder."""
        file = self.files.ending
        return JobStatus.model_validate_json(file.read_bytes()) if file.exists() else None
