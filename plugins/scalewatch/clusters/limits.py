"""Why a cluster cannot run a placement. Each answer starts with "asks for"."""

from scalewatch.clusters.backends import backend_of, scheduler_of
from scalewatch.clusters.launchers import launcher_refusal
from scalewatch.clusters.settings import Cluster
from scalewatch.model.errors import ClusterError, UnreachableError
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement


def refusal(cluster: Cluster, placement: Placement) -> str | None:
    """What this kind of scheduler cannot do. Nothing is called."""
    own = cluster.for_job(placement)
    return backend_of(cluster).refusal(own, placement) or launcher_refusal(own, placement)


def live_refusal(home: Home, cluster: Cluster, placement: Placement) -> str | None:
    """What the scheduler says is too much. None also where it cannot be asked.

    A missing device is no refusal: its job ends as `no_device`, and its cases are skipped.
    """
    try:
        return scheduler_of(home, cluster.for_job(placement)).live_refusal(placement)
    except (UnreachableError, ClusterError):
        return None
