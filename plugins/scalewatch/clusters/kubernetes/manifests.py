"""The objects that make up a job: a Job, its Secrets, and a Service that names its pods."""

import base64
from collections.abc import Sequence

from scalewatch.clusters.kubernetes import devices
from scalewatch.clusters.kubernetes.api import Resource
from scalewatch.clusters.kubernetes.bundle import Stage
from scalewatch.clusters.kubernetes.settings import settings_of
from scalewatch.clusters.script import time_limit
from scalewatch.clusters.submission import Job
from scalewatch.model.home import Home
from scalewatch.probe.zipapp import ARCHIVE_FILE

JOB_LABEL = "scalewatch/job"
LAYOUT_ANNOTATION = "scalewatch/mig-layout"
"""On a Job for which nodes are to be given that layout."""
SHIPPED_ANNOTATION = "scalewatch/shipped"
"""On a Job whose Secrets are all there."""

_OURS = {"app.kubernetes.io/managed-by": "scalewatch"}
_GIVEN, _WORK = "/scalewatch/given", "/scalewatch/work"
_PULL_SECONDS = 3600
_KEPT_SECONDS = 7 * 86400


def labels_of(home: Home) -> dict[str, str]:
    return {**_OURS, "scalewatch/home": home.id}


def job_manifest(job: Job, stages: Sequence[Stage], parts: int) -> Resource:
    """Builds the Job. It starts suspended, since the Secrets need their owner to exist."""
    layout = devices.layout_of(job.placement.device) if settings_of(job).mig_reconfigure else None
    labels = {**labels_of(job.home), JOB_LABEL: job.name}
    disrupted = {"type": "DisruptionTarget", "status": "True"}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": job.name,
            "labels": labels,
            "annotations": {LAYOUT_ANNOTATION: layout} if layout else {},
        },
        "spec": {
            "suspend": True,
            "completionMode": "Indexed",
            "completions": job.placement.nodes,
            "parallelism": job.placement.nodes,
            # Per index, or one pod's failure would delete the first, whose log holds the results.
            "backoffLimitPerIndex": 0,
            # An evicted pod vanishes, and this rule leaves the cause in the Job's status.
            "podFailurePolicy": {"rules": [{"action": "FailJob", "onPodConditions": [disrupted]}]},
            "ttlSecondsAfterFinished": _KEPT_SECONDS,
            "template": {"metadata": {"labels": labels}, "spec": _pod(job, stages, parts)},
        },
    }


def secret_manifest(owner: Resource, number: int, files: dict[str, bytes]) -> Resource:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": _owned_by(owner, f"{owner['metadata']['name']}-{number}"),
        "immutable": True,
        "data": {name: base64.b64encode(content).decode() for name, content in files.items()},
    }


def service_manifest(owner: Resource) -> Resource:
    name = owner["metadata"]["name"]
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": _owned_by(owner, name),
        "spec": {
            "clusterIP": "None",
            "selector": {JOB_LABEL: name},
            "publishNotReadyAddresses": True,
        },
    }


def _owned_by(owner: Resource, name: str) -> Resource:
    known = owner["metadata"]
    reference = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "name": known["name"],
        "uid": known["uid"],
    }
    return {"name": name, "labels": known["labels"], "ownerReferences": [reference]}


def _pod(job: Job, stages: Sequence[Stage], parts: int) -> Resource:
    cluster = settings_of(job)
    containers = [_container(job, number, stage) for number, stage in enumerate(stages)]
    secrets = [{"secret": {"name": f"{job.name}-{number}"}} for number in range(parts)]
    claims = dict.fromkeys(volume.claim for volume in cluster.volumes)
    pod = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": _last_resort_seconds(job),
        "subdomain": job.name if job.placement.nodes > 1 else None,
        "serviceAccountName": cluster.service_account,
        # The measured code has no business with the API server.
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "runtimeClassName": cluster.runtime_class,
        "imagePullSecrets": [{"name": name} for name in cluster.image_pull_secrets],
        "securityContext": {
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
            **({"runAsUser": cluster.run_as_user} if cluster.run_as_user else {}),
        },
        "nodeSelector": cluster.node_selector,
        "tolerations": _tolerations(job),
        "affinity": _node_affinity(job) | _pod_anti_affinity(job),
        "initContainers": containers[:-1],
        "containers": containers[-1:],
        "volumes": [
            {"name": "given", "projected": {"sources": secrets}},
            {"name": "work", "emptyDir": {}},
            # A container's own 64 MB are too little for NCCL and torch's data loaders.
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
            *(
                {"name": f"claim-{number}", "persistentVolumeClaim": {"claimName": claim}}
                for number, claim in enumerate(claims)
            ),
        ],
    }
    return {key: value for key, value in pod.items() if value not in (None, [], {})}


def _last_resort_seconds(job: Job) -> int | None:
    """Returns the Job's deadline.

    The pod keeps the time limit itself, which leaves it time to send its results.
    """
    if (limit := time_limit(job)) is None:
        return None
    for_the_others = settings_of(job).queue_timeout if job.placement.nodes > 1 else 0
    return round(limit + _PULL_SECONDS + for_the_others)


def _container(job: Job, number: int, stage: Stage) -> Resource:
    cluster = settings_of(job)
    claims = [*dict.fromkeys(volume.claim for volume in cluster.volumes)]
    peers = [f"{job.name}-{index}.{job.name}" for index in range(1, job.placement.nodes)]
    fields = {"SCALEWATCH_NODE": "spec.nodeName", "SCALEWATCH_POD_IP": "status.podIP"}
    return {
        "name": f"stage-{number}",
        "image": stage.image,
        "command": [cluster.python or "python3", f"{_GIVEN}/{ARCHIVE_FILE}"],
        "args": ["pods", "entry", _GIVEN, _WORK, str(number)],
        "env": [
            {"name": "SCALEWATCH_JOB_ID", "value": job.name},
            {"name": "SCALEWATCH_PEERS", "value": " ".join(peers)},
            *({"name": k, "valueFrom": {"fieldRef": {"fieldPath": v}}} for k, v in fields.items()),
        ],
        "resources": _resources(job),
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "given", "mountPath": _GIVEN, "readOnly": True},
            {"name": "work", "mountPath": _WORK},
            {"name": "shm", "mountPath": "/dev/shm"},
            *(
                {
                    "name": f"claim-{claims.index(volume.claim)}",
                    "mountPath": volume.path,
                    "readOnly": volume.read_only,
                }
                for volume in cluster.volumes
            ),
        ],
    }


def _resources(job: Job) -> Resource:
    placement = job.placement
    limits = dict(settings_of(job).resources)
    if count := devices.devices_in_pod(placement):
        limits[devices.resource_name(settings_of(job), placement.device)] = str(count)
    # Cores are reserved but not capped, because throttling would show in the timings.
    cores = placement.ranks_per_node * placement.threads * placement.copies
    return {"requests": {"cpu": str(cores), **limits}, "limits": limits}


def _tolerations(job: Job) -> list[Resource]:
    """Lists the tolerations, with that of GPU nodes, whose lack looks like a missing device."""
    given = [each.model_dump(exclude_none=True) for each in settings_of(job).tolerations]
    if job.placement.device == "cpu":
        return given
    key = "amd.com/gpu" if job.placement.device == "rocm" else "nvidia.com/gpu"
    return [*given, {"key": key, "operator": "Exists", "effect": "NoSchedule"}]


def _node_affinity(job: Job) -> Resource:
    """Selects nodes by their MIG layout.

    Under the single strategy every device is `nvidia.com/gpu`, so the layout says which.
    """
    layout = devices.layout_of(job.placement.device)
    if not layout or not (
        settings_of(job).mig_strategy == "single" or settings_of(job).mig_reconfigure
    ):
        return {}
    choices: list[Resource] = [{"key": devices.LAYOUT_LABEL, "operator": "In", "values": [layout]}]
    if layout == devices.WHOLE_GPUS:
        choices.append({"key": devices.LAYOUT_LABEL, "operator": "DoesNotExist"})
    terms = {"nodeSelectorTerms": [{"matchExpressions": [choice]} for choice in choices]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def _pod_anti_affinity(job: Job) -> Resource:
    if job.placement.nodes == 1 and not job.cluster.exclusive:
        return {}
    avoided = _OURS if job.cluster.exclusive else {JOB_LABEL: job.name}
    term = {"labelSelector": {"matchLabels": avoided}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
