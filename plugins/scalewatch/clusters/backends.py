"""The schedulers that a study can name."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from scalewatch.model.home import Home

if TYPE_CHECKING:
    from scalewatch.clusters.scheduler import Scheduler
    from scalewatch.clusters.settings import Cluster


class Backend(NamedTuple):
    """A scheduler's two classes, by import path, since some need a large library."""

    settings: str
    scheduler: str


BACKENDS = {
    "local": Backend(
        "scalewatch.clusters.local.settings:LocalCluster",
        "scalewatch.clusters.local.scheduler:Local",
    ),
    "slurm": Backend(
        "scalewatch.clusters.slurm.settings:SlurmCluster",
        "scalewatch.clusters.slurm.scheduler:Slurm",
    ),
    "allocation": Backend(
        "scalewatch.clusters.allocation.settings:AllocationCluster",
        "scalewatch.clusters.allocation.scheduler:WithinAllocation",
    ),
    "kubernetes": Backend(
        "scalewatch.clusters.kubernetes.settings:KubernetesCluster",
        "scalewatch.clusters.kubernetes.scheduler:KubernetesScheduler",
    ),
}


def settings_class(scheduler: str) -> "type[Cluster]":
    found: type[Cluster] = resolve_name(BACKENDS[scheduler].settings)
    return found


def backend_of(cluster: "Cluster") -> "type[Scheduler]":
    found: type[Scheduler] = resolve_name(BACKENDS[cluster.scheduler].scheduler)
    return found


def scheduler_of(home: Home, cluster: "Cluster") -> "Scheduler":
    return backend_of(cluster)(home, cluster)
