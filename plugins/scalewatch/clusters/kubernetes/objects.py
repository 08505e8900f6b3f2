"""Jobs and pods as the API server reports them, reduced to what we ask of them."""

from dataclasses import dataclass
from datetime import datetime

from scalewatch.clusters.kubernetes.api import Api, Resource
from scalewatch.clusters.kubernetes.manifests import (
    JOB_LABEL,
    LAYOUT_ANNOTATION,
    SHIPPED_ANNOTATION,
    labels_of,
)
from scalewatch.model.home import Home


def moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def condition(resource: Resource, kind: str, status: str = "True") -> Resource | None:
    conditions = resource.get("status", {}).get("conditions") or []
    return next((c for c in conditions if c["type"] == kind and c["status"] == status), None)


@dataclass(frozen=True)
class KubePod:
    raw: Resource

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def job_name(self) -> str:
        return str(self.raw["metadata"]["labels"][JOB_LABEL])

    @property
    def index(self) -> int:
        return int(self.raw["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"])

    @property
    def scheduled(self) -> bool:
        return "nodeName" in self.raw["spec"]

    @property
    def ended(self) -> bool:
        return self.raw["status"]["phase"] in ("Succeeded", "Failed")

    @property
    def stages(self) -> list[Resource]:
        """The statuses of its containers, in the order in which they run."""
        status = self.raw["status"]
        return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]

    @property
    def begun_stages(self) -> list[str]:
        return [s["name"] for s in self.stages if s["state"].keys() & {"running", "terminated"}]

    @property
    def exit(self) -> Resource | None:
        """How the stage ended that failed, or else the last one."""
        exits = [stage["state"].get("terminated") for stage in self.stages]
        last = exits[-1] if self.raw["status"].get("containerStatuses") else None
        return next((each for each in exits if each and each["exitCode"]), last)


@dataclass(frozen=True)
class KubeJob:
    raw: Resource
    pods: list[KubePod]
    """By index."""

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def created_at(self) -> float:
        return moment(self.raw["metadata"]["creationTimestamp"])

    @property
    def size(self) -> int:
        return int(self.raw["spec"]["completions"])

    @property
    def suspended(self) -> bool:
        return bool(self.raw["spec"].get("suspend"))

    @property
    def shipped(self) -> bool:
        return SHIPPED_ANNOTATION in self.raw["metadata"].get("annotations", {})

    @property
    def layout(self) -> str | None:
        layout: str | None = self.raw["metadata"].get("annotations", {}).get(LAYOUT_ANNOTATION)
        return layout

    @property
    def failure(self) -> Resource | None:
        return condition(self.raw, "FailureTarget") or condition(self.raw, "Failed")

    @property
    def active(self) -> bool:
        deleted = "deletionTimestamp" in self.raw["metadata"]
        return not (deleted or self.failure or condition(self.raw, "Complete"))

    @property
    def leader(self) -> KubePod | None:
        return next((pod for pod in self.pods if pod.index == 0), None)


def list_pods(api: Api, home: Home) -> list[KubePod]:
    return [KubePod(raw) for raw in api.list("pods", labels_of(home))]


def list_jobs(api: Api, home: Home) -> tuple[dict[str, KubeJob], list[KubePod]]:
    """This home's Jobs by name, and all of its pods, which can outlast their Jobs."""
    # A copy of our manifest, which someone runs under a name of their own, has our labels too.
    labelled = (KubeJob(raw, []) for raw in api.list("jobs", labels_of(home)))
    jobs = {job.name: job for job in labelled if home.made_job(job.name)}
    pods = sorted(list_pods(api, home), key=lambda pod: pod.index)
    for pod in pods:
        if job := jobs.get(pod.job_name):
            job.pods.append(pod)
    return jobs, pods
