"""The `cluster` section for jobs within an allocation."""

from typing import Self

from pydantic import model_validator

from scalewatch.clusters.allocation.discovery import find_allocation
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.slurm.settings import SlurmCluster


class AllocationCluster(Cluster):
    title = "an allocation"
    other_launchers = SlurmCluster.other_launchers

    @model_validator(mode="after")
    def _is_here(self) -> Self:
        if self.ssh:
            raise ValueError("scalewatch must itself run inside the allocation; leave ssh out")
        return self

    @property
    def default_launcher(self) -> str:  # type: ignore[override]
        found = find_allocation()
        return found.launcher if found else Cluster.default_launcher

    @property
    def named_hosts(self) -> tuple[str, ...]:
        found = find_allocation()
        return found.hosts if found else ()

    @property
    def why_unavailable(self) -> str | None:
        if find_allocation():
            return None
        return (
            "`scheduler: allocation` needs a job of Slurm, PBS, LSF or Flux around it, and there "
            "is none; start this command with salloc or in a batch script, or use "
            "`scheduler: local` for this machine alone"
        )
