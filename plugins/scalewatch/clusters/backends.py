"""The schedulers that a study can name."""

from importlib import import_module

from scalewatch.clusters.scheduler import Scheduler
from scalewatch.clusters.settings import Cluster
from scalewatch.model.home import Home

# Imported on first use, as some need a large or optional client library.
BACKENDS = {
    "local": "scalewatch.clusters.local.scheduler:Local",
    "slurm": "scalewatch.clusters.slurm.scheduler:Slurm",
    "kubernetes": "scalewatch.clusters.kubernetes.scheduler:KubernetesScheduler",
}


def backend_of(cluster: Cluster) -> type[Scheduler]:
    module, name = BACKENDS[cluster.scheduler].split(":")
    backend: type[Scheduler] = getattr(import_module(module), name)
    return backend


def scheduler_of(home: Home, cluster: Cluster) -> Scheduler:
    return backend_of(cluster)(home, cluster)
