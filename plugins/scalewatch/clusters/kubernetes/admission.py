"""Letting suspended Jobs go, where they must take turns."""

import time
from collections.abc import Collection, Mapping

from scalewatch.clusters.kubernetes.api import Api
from scalewatch.clusters.kubernetes.layouts import Layouts
from scalewatch.clusters.kubernetes.objects import KubeJob, KubePod, list_pods
from scalewatch.clusters.kubernetes.states import Reading
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ClusterError
from scalewatch.model.home import Home

_STOPPING_SECONDS = 60


def takes_turns(found: KubeJob) -> bool:
    return found.size > 1 or found.layout is not None


def admit(
    api: Api,
    layouts: Layouts,
    jobs: Mapping[str, Job],
    live: Collection[KubeJob],
    pods: Collection[KubePod],
) -> dict[str, Reading]:
    """Lets suspended jobs start where they can.

    By name, why a job stays suspended, or why it is refused.
    """
    going = [each for each in live if not each.suspended]
    waiting = [each for each in live if each.suspended and each.shipped and each.name in jobs]
    # Each change of layout takes minutes, so jobs for the present one go first.
    waiting.sort(key=lambda each: (each.layout != layouts.current, each.created_at, each.name))
    # One job at a time has the nodes whose layout we change. It also keeps their energy apart.
    occupied = any(each.layout for each in going) or _still_stopping(live, pods)
    readings = {}
    for found in waiting:
        reason = None
        # Pods are placed one by one, so two Jobs could each get half of what they need.
        if found.size > 1 and any(map(_partly_placed, going)):
            reason = "waiting until the pods of an earlier job have found their nodes"
        elif found.layout and occupied:
            reason = "waiting for its turn on the nodes whose MIG layout is changed"
        elif found.layout:
            try:
                reason = layouts.prepare(jobs[found.name], found.layout)
            except ClusterError as error:
                readings[found.name] = Reading("refused", str(error))
                continue
            occupied = True
        if reason:
            readings[found.name] = Reading("pending", reason)
        else:
            api.patch("jobs", found.name, {"spec": {"suspend": False}})
            going.append(found)
    return readings


def restore_if_done(api: Api, home: Home, layouts: Layouts, live: Collection[KubeJob]) -> None:
    if layouts.current is None or any(each.layout for each in live):
        return
    # The MIG manager fails on a GPU that is still in use.
    deadline = time.monotonic() + _STOPPING_SECONDS
    while _still_stopping(live, list_pods(api, home)) and time.monotonic() < deadline:
        time.sleep(1)
    layouts.restore()


def _partly_placed(found: KubeJob) -> bool:
    return found.size > 1 and sum(pod.scheduled for pod in found.pods) < found.size


def _still_stopping(live: Collection[KubeJob], pods: Collection[KubePod]) -> bool:
    names = {each.name for each in live}
    return any(pod.scheduled and not pod.ended and pod.job_name not in names for pod in pods)
