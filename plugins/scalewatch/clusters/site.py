"""Where things are on a cluster."""

import sys
from collections.abc import Collection

from scalewatch.clusters.backends import scheduler_of
from scalewatch.clusters.settings import Cluster
from scalewatch.model.home import Home


def python_of(cluster: Cluster) -> str:
    return sys.executable if cluster.uses_own_python else cluster.python or "python3"


def builds_folder(home: Home, cluster: Cluster) -> str:
    """Returns where the cluster keeps builds. Over SSH it may start with `~/`."""
    return scheduler_of(home, cluster).files.builds_folder()


def existing_builds(home: Home, cluster: Cluster, prefixes: Collection[str]) -> set[str]:
    """Returns the builds that are complete. They count as just used, and so are evicted last."""
    return scheduler_of(home, cluster).files.existing_builds(prefixes)
