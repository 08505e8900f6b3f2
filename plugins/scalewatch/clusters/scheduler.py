"""What a back end provides. `jobs` adds the rest: locks, the cap, the pace and the records."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from scalewatch.clusters.pace import Pace
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement


class Submitted(NamedTuple):
    job: Job
    status: JobStatus
    """The last one known."""


class Files(Protocol):
    """Job folders and builds, where the cluster keeps them."""

    def fetch(self, job: Job) -> None:
        """Bring an ended job's results and output into `job.folder`. It may be repeated."""

    def read_output(self, job: Job, offset: int) -> bytes:
        """What a running job has printed after that many bytes. It may lag behind."""

    def remove(self, job: Job) -> None:
        """Delete what the cluster still holds of the job."""

    def builds_folder(self) -> str: ...

    def existing_builds(self, prefixes: Collection[str]) -> set[str]:
        """Returns the builds that are complete. They count as just used."""


class Scheduler(Protocol):
    """Translates our jobs for one kind of scheduler.

    Made afresh for each call, so making one must be cheap and must not touch the cluster.

    Any method may raise UnreachableError (try again later) or ClusterError (the set-up is wrong).
    `submit`, `ask` and `cancel` are called by one process at a time. `cluster` is of the back end's
    own settings class.
    """

    def __init__(self, home: Home, cluster: Any) -> None: ...

    @property
    def folder(self) -> Path:
        """Its `state_folder`. Clusters with the same one share status calls and the cap."""

    @property
    def files(self) -> Files: ...

    @property
    def pace(self) -> Pace:
        """How often `ask` may be called."""

    @property
    def file_pace(self) -> Pace | None:
        """How often `status_without_asking` may be called, where that crosses the network."""

    @property
    def capacity(self) -> int:
        """How many jobs may be queued or running at once."""

    @property
    def one_at_a_time(self) -> bool:
        """Jobs run one after the other, whatever their size."""

    @staticmethod
    def refusal(cluster: Any, placement: Placement) -> str | None:
        """Why this scheduler can never run the placement, without asking it."""

    def live_refusal(self, placement: Placement) -> str | None:
        """Why this cluster cannot run the placement."""

    def trial_refusal(self, job: Job) -> str | None:
        """Why a trial submission is refused. It may be costly, so only `doctor` asks."""

    def script(self, job: Job) -> str:
        """job.sh and what else is submitted, as far as it is known without asking the cluster."""

    def submit(self, job: Job, *, again: bool) -> JobStatus:
        """Write job.sh, ship the folder and queue the job.

        With `again`, an earlier try may have got through: look for it first. A refusal is an ended
        status, and "held" asks for another try later.
        """

    def status_without_asking(self, submitted: Sequence[Submitted]) -> dict[str, JobStatus]:
        """Returns, by name, the news that costs the scheduler nothing.

        A running job with an exit code has exited, and waits for `ask` to say why.
        """

    def ask(self, submitted: Sequence[Submitted]) -> dict[str, JobStatus]:
        """Asks the scheduler about the jobs.

        By name, from one call for all. A job that can never start is cancelled and refused.
        """

    def cancel(self, names: Collection[str]) -> None:
        """Stop these jobs, whether or not they exist."""

    def active_names(self) -> set[str]:
        """Returns the names of this home's jobs that are queued or running."""
