"""What a Job and its pods say about a job. Kubernetes itself would wait for ever on most faults."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scalewatch.clusters.kubernetes.api import Resource
from scalewatch.clusters.kubernetes.devices import resource_name
from scalewatch.clusters.kubernetes.objects import KubeJob, KubePod, condition, moment
from scalewatch.clusters.kubernetes.settings import settings_of
from scalewatch.clusters.submission import Job, State
from scalewatch.probe.pods.log import PodLog

_WAITS_NORMALLY = ("ContainerCreating", "PodInitializing")
_HOPELESS = ("InvalidImageName", "ErrImageNeverPull")
_BUSY = re.compile(r"Insufficient|Too many pods|anti-affinity")
_EVENT_SECONDS = 3
_OTHER_STRATEGY = "if the GPU Operator has its default strategy, set `mig_strategy: single`"

DELETED = "its Kubernetes Job was deleted"


class Reading(NamedTuple):
    state: State
    reason: str = ""
    exit_code: int | None = None


@dataclass(frozen=True)
class Evidence:
    job: Job
    found: KubeJob
    log: PodLog
    """Of the first pod's latest stage."""
    warning: Callable[[str], str]
    """The latest warning event about an object of that name. It costs a call."""
    now: float
    last_busy: float
    """When it last merely waited for busy nodes. A short outage after a long wait is no fault."""

    def reading(self) -> Reading:
        found, leader = self.found, self.found.leader
        if leader and leader.exit and leader.exit["exitCode"] == 0:
            return Reading("completed", exit_code=0)
        if "deletionTimestamp" in found.raw["metadata"]:
            return Reading("cancelled", DELETED)
        faults = (_pod_fault(pod) or self._failed_exit(pod) for pod in found.pods)
        if fault := next(filter(None, faults), None) or self._job_fault():
            return fault
        waits = [wait for pod in found.pods if (wait := self._wait(pod))]
        if len(found.pods) < found.size and not self.log.started_at:
            waits.append(self._wait_for_pods())
        if given_up := next((wait for wait in waits if wait.state != "pending"), None):
            return given_up
        if self.log.started_at or not waits:
            return Reading("running")
        return waits[0]

    def _failed_exit(self, pod: KubePod) -> Reading | None:
        if not pod.exit or not (code := pod.exit["exitCode"]):
            return None
        if pod.index:
            return Reading("failed", f"pod {pod.name} ended with exit code {code}", code)
        if self.log.stopped_for == "timeout":
            return Reading("timeout", "it reached its time limit")
        if self.log.stopped_for == "signal":
            return Reading("preempted", f"pod {pod.name} was told to stop")
        if self.log.stopped_for == "peer":
            # The other pod's own status will say more, unless its node has fallen silent.
            return self._after_a_while(
                moment(pod.exit["finishedAt"]), Reading("node_failure", "it lost one of its pods")
            )
        return Reading("failed", f"exit code {code}", code)

    def _job_fault(self) -> Reading | None:
        if not (failure := self.found.failure):
            return None
        if failure["reason"] == "PodFailurePolicy":
            return Reading("preempted", f"its pod was evicted: {failure['message']}")
        return Reading("lost", f"its pod was deleted: {failure['message']}")

    def _wait(self, pod: KubePod) -> Reading | None:
        if not pod.scheduled:
            return self._wait_for_a_node(pod)
        scheduled = condition(pod.raw, "PodScheduled") or {}
        since = scheduled.get("lastTransitionTime") or pod.raw["metadata"]["creationTimestamp"]
        for stage in pod.stages:
            if "running" in stage["state"]:
                return None
            if "terminated" not in stage["state"]:
                return self._wait_for_a_start(pod, stage["state"].get("waiting", {}), moment(since))
            since = stage["state"]["terminated"]["finishedAt"]
        return None if pod.stages else self._wait_for_a_start(pod, {}, moment(since))

    def _wait_for_a_node(self, pod: KubePod) -> Reading:
        verdict = condition(pod.raw, "PodScheduled", "False")
        if not verdict:
            return Reading("pending", "waiting for the scheduler")
        message = verdict.get("message", "")
        reason = f"{verdict.get('reason')}: {message}"
        if self._is_busy(message):
            return Reading("pending", reason)
        device = resource_name(settings_of(self.job), self.job.placement.device)
        lacking = set(re.findall(r"Insufficient ([\w./-]*\w)", message)) == {device}
        absent = lacking and not _suitable_nodes(message)
        if absent and device.startswith("nvidia.com/mig-"):
            reason = f"no node offers {device}; {_OTHER_STRATEGY} ({reason})"
        since = max(moment(verdict["lastTransitionTime"]), self.last_busy)
        return self._wait_then(since, Reading("no_device" if absent else "refused", reason))

    def finds_nodes_busy(self) -> bool:
        verdicts = (condition(pod.raw, "PodScheduled", "False") for pod in self.found.pods)
        return any(self._is_busy(each.get("message", "")) for each in verdicts if each)

    def _is_busy(self, message: str) -> bool:
        suitable = _suitable_nodes(message)
        return bool(_BUSY.search(message)) and (suitable is None or suitable >= self.found.size)

    def _wait_for_a_start(self, pod: KubePod, waiting: Resource, since: float) -> Reading:
        cause = waiting.get("reason", _WAITS_NORMALLY[0])
        if cause in _WAITS_NORMALLY:
            # A large image takes long without any fault, and a failed mount shows only in events.
            late = self.now - since > settings_of(self.job).start_timeout
            warning = late and self.warning(pod.name)
            return Reading("refused", warning) if warning else Reading("pending", cause)
        reason = f"{cause}: {waiting.get('message', '')}"
        if "runAsNonRoot" in reason:
            return Reading("refused", f"{reason}; set cluster.run_as_user")
        refused = Reading("refused", reason)
        # The image of a commit that has just been merged may still be being built.
        return refused if cause in _HOPELESS else self._wait_then(since, refused)

    def _wait_for_pods(self) -> Reading:
        since = self.found.raw.get("status", {}).get("startTime")
        waited = since and not self.found.suspended and self.now - moment(since) > _EVENT_SECONDS
        if not (warning := waited and self.warning(self.found.name)):
            return Reading("pending", "waiting for its pods to be made")
        if "exceeded quota" in warning:
            return Reading("pending", warning)
        return self._wait_then(moment(since), Reading("refused", warning))

    def _wait_then(self, since: float, ending: Reading) -> Reading:
        return self._after_a_while(since, ending) or Reading("pending", ending.reason)

    def _after_a_while(self, since: float, ending: Reading) -> Reading | None:
        return ending if self.now - since > settings_of(self.job).start_timeout else None


def unless_overdue(reading: Reading, job: Job, found: KubeJob) -> Reading:
    if (
        reading.state == "pending"
        and time.time() - found.created_at > settings_of(job).queue_timeout
    ):
        return Reading("refused", f"it waited past cluster.queue_timeout: {reading.reason}")
    return reading


def _suitable_nodes(message: str) -> int | None:
    """How many nodes would take the pod if they were empty, where the scheduler says."""
    if not (nodes := re.search(r"preemption: 0/(\d+) nodes", message)):
        return None
    hopeless = re.search(r"(\d+) Preemption is not helpful", message)
    return int(nodes[1]) - (int(hopeless[1]) if hopeless else 0)


def _pod_fault(pod: KubePod) -> Reading | None:
    """What Kubernetes did to the pod, as opposed to what its command did."""
    status, ended = pod.raw["status"], pod.exit or {}
    told = f"{status.get('reason')}: {status.get('message', '')}"
    if ended.get("reason") == "OOMKilled" and ended["exitCode"]:
        return Reading("out_of_memory", f"OOMKilled: pod {pod.name} ran out of memory", 137)
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return Reading("refused", f"{ended.get('message')}; is cluster.python in the image?")
    if status.get("reason") == "DeadlineExceeded":
        return Reading("timeout", told)
    if status.get("reason") == "Evicted":
        return Reading("preempted", told)
    if disruption := condition(pod.raw, "DisruptionTarget"):
        cause = disruption.get("reason", "")
        state: State = "node_failure" if cause.startswith("Deletion") else "preempted"
        return Reading(state, f"{cause}: {disruption.get('message', '')}")
    if status["phase"] == "Failed" and status.get("reason"):
        return Reading("node_failure", told)  # The kubelet turned it away, or is shutting down.
    return None
