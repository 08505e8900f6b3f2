"""The study file's `cluster` section."""

from typing import Annotated, Any, Literal

from pydantic import model_validator

from scalewatch.model.fields import AnyCase, Count, Duration, Many, Section, Size
from scalewatch.model.kubernetes import Kubernetes


class Ssh(Section):
    """How to reach the login node. A plain string stands for `host`."""

    host: str | None = None
    """A host from your SSH configuration."""
    connection: str | None = None
    """An Airflow connection."""

    @model_validator(mode="before")
    @classmethod
    def _from_host(cls, value: Any) -> Any:
        return {"host": value} if isinstance(value, str) else value


class Cluster(Kubernetes):
    """Where jobs run."""

    name: str = "local"
    """Part of the testbed, so changing it starts new series. Default: the scheduler's name."""
    scheduler: Annotated[Literal["local", "slurm", "kubernetes"], AnyCase] = "local"
    ssh: Ssh | None = None
    workdir: str | None = None
    """The folder on the cluster for job folders and builds."""
    python: str | None = None
    """Default: scalewatch's own interpreter, and python3 over SSH or in a pod."""
    launcher: str | None = None
    """Default: mpiexec, and srun for Slurm. Rank and node flags are added."""
    hosts: Many[str] = ()
    """The machines that mpiexec spreads over, for several nodes without Slurm."""
    setup: Many[str] = ()
    """Shell lines run before each build and job."""
    env: dict[str, str] = {}
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    time_limit: Duration | None = None
    """Of each job. Default: what its launches may take, within the partition's limit."""
    exclusive: bool = False
    """Ask for whole nodes."""
    sbatch_options: Many[str] = ()
    max_queued_jobs: Count = 200
    """Across all studies that name this cluster."""
    max_builds_size: Size = 20 * 10**9
    """Past this, the builds used longest ago are evicted."""

    @model_validator(mode="before")
    @classmethod
    def _named_after_scheduler(cls, value: Any) -> Any:
        if isinstance(value, dict) and "name" not in value:
            return {"name": str(value.get("scheduler", "local")).lower(), **value}
        return value
