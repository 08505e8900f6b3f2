"""The `cluster` section of Kubernetes."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job
from scalewatch.model.fields import AnyCase, Duration, Many, Section, StudyPath


class Toleration(Section):
    """As in a pod's spec. A plain string tolerates every taint with that key."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_key(cls, value: Any) -> Any:
        return {"key": value, "operator": "Exists"} if isinstance(value, str) else value


class Volume(Section):
    """A PersistentVolumeClaim, such as a data set."""

    claim: str
    path: str
    """Where the pods see it."""
    read_only: bool = True

    @field_validator("path")
    @classmethod
    def _is_absolute(cls, path: str) -> str:
        if not path.startswith("/"):
            raise ValueError(f'"{path}" is a place in the pod, so it must start with "/"')
        return path


class Prometheus(Section):
    """Where the DCGM exporter's metrics are kept. A plain string stands for `url`."""

    url: str
    interval: Duration = 30
    """The longer of the exporter's collection interval and the scrape interval."""
    token_env: str | None = None
    """The environment variable that holds a bearer token."""
    connection: str | None = None
    """An Airflow connection whose password is a bearer token."""
    ca_file: StudyPath | None = None
    """The authority that signed its certificate."""

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", url):
            raise ValueError("give an http or https address without credentials")
        return url.rstrip("/")


class KubernetesCluster(Cluster):
    title = "Kubernetes"
    default_launcher = "podrun"
    runs_in_folders = False
    build_refusal = (
        "pods share no folder for builds; build an image per commit and put {commit} "
        "in cluster.image"
    )

    image: str | None = None
    """The pods' image. `{commit}` stands for the commit, where an image is built for each."""
    kubeconfig: StudyPath | None = None
    """Default: KUBECONFIG or ~/.kube/config, else the credentials of the pod that we run in."""
    context: str | None = None
    """Of the kubeconfig. Default: its current one."""
    connection: str | None = None
    """An Airflow connection of type `kubernetes`, instead of a kubeconfig."""
    namespace: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,62}$")] | None = None
    """Default: that of the credentials."""
    service_account: str | None = None
    """Of the pods."""
    image_pull_secrets: Many[str] = ()
    runtime_class: str | None = None
    run_as_user: Annotated[int, Field(ge=1)] | None = None
    """For an image whose user is root. Leave it out on OpenShift, which picks one."""
    node_selector: dict[str, str] = {}
    tolerations: Many[Toleration] = ()
    volumes: Many[Volume] = ()
    resources: dict[str, str] = {}
    """Of each pod, besides its devices, such as {cpu: 16, memory: 64Gi}."""
    mig_strategy: Annotated[Literal["mixed", "single"], AnyCase] = "mixed"
    """How the NVIDIA device plugin offers slices."""
    mig_profiles: Many[str] = ()
    """Profiles of GPUs that scalewatch does not know, such as 1g.16gb."""
    mig_reconfigure: bool = False
    """Change the selected nodes' MIG layout for each job, and restore it afterwards."""
    start_timeout: Duration = 600
    """How long to put up with what may be a fault: a pod that fits no node, a failing pull."""
    queue_timeout: Duration = 86400
    """How long a job may wait for busy nodes."""
    prometheus: Prometheus | None = None
    """Gives GPU energy where the pods cannot read it themselves."""

    @field_validator("node_selector", mode="before")
    @classmethod
    def _labels_are_text(cls, labels: Any) -> Any:
        # YAML reads the value of `nvidia.com/gpu.present: true` as a boolean.
        if not isinstance(labels, dict):
            return labels
        return {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in labels.items()
        }

    @field_validator("image")
    @classmethod
    def _has_no_other_placeholder(cls, image: str | None) -> str | None:
        if image and re.search(r"[{}\s]", image.replace("{commit}", "")):
            raise ValueError(f'"{image}" is not an image; the only placeholder is {{commit}}')
        return image

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.connection and self.kubeconfig:
            raise ValueError("give either kubeconfig or connection")
        if self.mig_reconfigure and not self.node_selector:
            raise ValueError("mig_reconfigure needs a node_selector for the nodes it may change")
        if not self.image:
            raise ValueError("`scheduler: kubernetes` needs an `image` that has Python and bash")
        if self.ssh:
            raise ValueError("Kubernetes is reached through its API, not SSH; leave ssh out")
        return self

    @property
    def uses_own_python(self) -> bool:
        return False

    @property
    def has_whole_nodes(self) -> bool:
        return False  # `exclusive` keeps only our own pods off the node.

    @property
    def has_image_per_commit(self) -> bool:
        return "{commit}" in (self.image or "")


def settings_of(job: Job) -> KubernetesCluster:
    assert isinstance(job.cluster, KubernetesCluster)
    return job.cluster
