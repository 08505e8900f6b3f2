"""Jobs as Kubernetes Jobs of the same name."""

import json
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

import yaml

from scalewatch.clusters.kubernetes import admission, bundle, devices, manifests
from scalewatch.clusters.kubernetes.api import Api, RefusedError, Resource, default_kubeconfig
from scalewatch.clusters.kubernetes.files import PodFiles
from scalewatch.clusters.kubernetes.harvest import harvest
from scalewatch.clusters.kubernetes.layouts import Layouts
from scalewatch.clusters.kubernetes.objects import KubeJob, list_jobs, moment
from scalewatch.clusters.kubernetes.remains import Remains
from scalewatch.clusters.kubernetes.settings import KubernetesCluster, settings_of
from scalewatch.clusters.kubernetes.states import DELETED, Evidence, Reading, unless_overdue
from scalewatch.clusters.pace import Pace
from scalewatch.clusters.queue_index import QueueIndex, state_folder
from scalewatch.clusters.scheduler import Submitted
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.errors import ClusterError, UnreachableError
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.probe.files import write_atomically
from scalewatch.probe.pods.log import PodLog

_STRATEGY_LABEL = "nvidia.com/mig.strategy"


class KubernetesScheduler:
    def __init__(self, home: Home, cluster: KubernetesCluster) -> None:
        self._home, self._cluster = home, cluster
        self._api = Api(cluster)
        credentials = cluster.connection or cluster.kubeconfig or default_kubeconfig()
        self.folder = state_folder(
            home, "kubernetes", credentials, cluster.context, cluster.namespace
        )
        self.files = PodFiles(self._api, self.folder)
        # Each look is two calls, for Jobs and for pods, and one for each running job's log.
        self.pace = Pace(self.folder / "pace.json", period=12)
        self.file_pace = None
        self.capacity = cluster.max_queued_jobs
        self.one_at_a_time = False
        self._just_cancelled: dict[str, JobStatus] = {}

    @staticmethod
    def refusal(cluster: KubernetesCluster, placement: Placement) -> str | None:
        return devices.refusal(cluster, placement)

    def live_refusal(self, placement: Placement) -> str | None:
        """Refuses nothing, since an autoscaler may add the nodes that a pod asks for."""
        return None

    def trial_refusal(self, job: Job) -> str | None:
        return None

    def script(self, job: Job) -> str:
        job = job.model_copy(update={"commit": job.commit or "COMMIT"})
        manifest = manifests.job_manifest(job, bundle.stages_of(job), bundle.FEWEST_PARTS)
        # Through JSON, or YAML would write the labels once and refer to them.
        shown = yaml.safe_dump(json.loads(json.dumps(manifest)), sort_keys=False)
        return f"{bundle.script_of(job)}\n# The Job whose first pod runs that script:\n---\n{shown}"

    def submit(self, job: Job, *, again: bool) -> JobStatus:
        pending = JobStatus(state="pending", scheduler_id=job.name)
        if remains := Remains.load(job):
            return remains.status
        write_atomically(job.files.script, bundle.script_of(job), mode=0o777)
        try:
            stages, parts = bundle.stages_of(job), bundle.parts_of(job)
        except ClusterError as error:
            return JobStatus(state="refused", reason=str(error))
        try:
            manifest = manifests.job_manifest(self._as_offered(job), stages, len(parts))
            self._create(job, manifest, parts)
        except RefusedError as error:
            full = "exceeded quota" in str(error)
            if error.code in (401, 403, 404) and not full:
                raise
            self._api.delete("jobs", job.name)
            return JobStatus(state="held" if full else "refused", reason=str(error))
        return pending

    def _as_offered(self, job: Job) -> Job:
        """Asks for a slice by the single strategy where the nodes say that they know no other."""
        if not devices.is_slice(job.placement.device) or self._cluster.mig_strategy == "single":
            return job
        try:
            nodes = self._api.list("nodes", self._cluster.node_selector)
        except RefusedError:  # A namespace's role does not cover nodes.
            return job
        said = {node["metadata"].get("labels", {}).get(_STRATEGY_LABEL) for node in nodes}
        if "single" not in said or "mixed" in said:
            return job
        single = job.cluster.overridden({"mig_strategy": "single"})
        return job.model_copy(update={"cluster": single})

    def _create(self, job: Job, manifest: Resource, parts: list[dict[str, bytes]]) -> None:
        """Creates the Job and its Secrets, going on from wherever an earlier try stopped."""
        owner = self._api.create("jobs", manifest)
        if owner is None:
            earlier = self._api.list("jobs", {manifests.JOB_LABEL: job.name})
            if not earlier:
                raise UnreachableError(f"an earlier Job {job.name} is being deleted")
            owner = earlier[0]
        found = KubeJob(owner, [])
        if found.shipped:
            return
        for number, files in enumerate(parts):
            self._api.create("secrets", manifests.secret_manifest(owner, number, files))
        if found.size > 1:
            self._api.create("services", manifests.service_manifest(owner))
        shipped = {
            "metadata": {"annotations": {manifests.SHIPPED_ANNOTATION: "true"}},
            "spec": {"suspend": admission.takes_turns(found)},
        }
        self._api.patch("jobs", job.name, shipped)

    def status_without_asking(self, submitted: Sequence[Submitted]) -> dict[str, JobStatus]:
        """Reports jobs just cancelled. Other endings wait for `ask`, which also tidies up."""
        return self._just_cancelled

    def ask(self, submitted: Sequence[Submitted]) -> dict[str, JobStatus]:
        found, pods = list_jobs(self._api, self._home)
        news = {job.name: self._look(job, known, found.get(job.name)) for job, known in submitted}
        jobs = {job.name: job for job, _ in submitted if not news[job.name].ended}
        live = [
            each
            for name, each in found.items()
            if name in jobs or (name not in news and each.active)
        ]
        for name, reading in admission.admit(self._api, self._layouts, jobs, live, pods).items():
            news[name] = self._note(jobs[name], news[name], reading, found[name], [])
        ended = {name for name, status in news.items() if status.ended}
        for name in ended & found.keys():
            self._api.delete("jobs", name)
        live = [each for each in live if each.name not in ended]
        admission.restore_if_done(self._api, self._home, self._layouts, live)
        return news

    def _look(self, job: Job, known: JobStatus, found: KubeJob | None) -> JobStatus:
        if remains := Remains.load(job):
            return remains.status
        if found is None:
            return self._note(job, known, Reading("cancelled", DELETED), None, [])
        if found.suspended and found.shipped:
            return known  # It is up to `admit`.
        try:
            logs = harvest(self._api, job, found)
        except UnreachableError as error:
            return self._without_a_log(job, known, found, str(error))
        latest = next((log for log in reversed(logs) if log.started_at or log.ended_at), PodLog())
        reading = self._read(job, found, latest)
        if reading.state == "completed" and not logs[-1].ended_at:
            return self._without_a_log(job, known, found, "its end is missing")
        return self._note(job, known, reading, found, logs)

    def _without_a_log(self, job: Job, known: JobStatus, found: KubeJob, cause: str) -> JobStatus:
        """Returns the status of a job whose log cannot be read.

        The log comes from the node, which can be out of reach while the API server is not.
        """
        reading = self._read(job, found, PodLog())
        if found.leader and found.leader.exit and reading.state in ("completed", "failed"):
            waited = time.time() - moment(found.leader.exit["finishedAt"])
            late = waited > settings_of(job).start_timeout
            reason = f"the log that holds its results cannot be read: {cause}"
            reading = Reading("lost" if late else "running", reason)
        return self._note(job, known, reading, found, [])

    def _read(self, job: Job, found: KubeJob, log: PodLog) -> Reading:
        busy = job.files.nodes_busy
        last_busy = busy.stat().st_mtime if busy.exists() else 0
        evidence = Evidence(job, found, log, self._warning, time.time(), last_busy)
        if evidence.finds_nodes_busy():
            busy.touch()
        return evidence.reading()

    def _note(
        self,
        job: Job,
        known: JobStatus,
        reading: Reading,
        found: KubeJob | None,
        logs: Sequence[PodLog],
    ) -> JobStatus:
        reading = unless_overdue(reading, job, found) if found else reading
        started_at = _datetime(logs[0].started_at if logs else None) or known.started_at
        status = JobStatus(**reading._asdict(), scheduler_id=job.name, started_at=started_at)
        if not status.ended:
            return status
        if started_at:
            ended_at = logs[-1].ended_at if logs else None
            status = status.model_copy(update={"ended_at": _datetime(ended_at or time.time())})
        Remains(
            status=status,
            namespace=self._api.namespace,
            pods=[pod.name for pod in found.pods] if found else [],
        ).save(job)
        return status

    def _warning(self, name: str) -> str:
        about = (each for each in self._warnings if each["involvedObject"].get("name") == name)
        latest = max(about, key=lambda each: each.get("lastTimestamp") or "", default=None)
        return f"{latest['reason']}: {latest['message']}" if latest else ""

    @cached_property
    def _warnings(self) -> list[Resource]:
        events = self._api.list("events", {}, fieldSelector="type=Warning")
        return [each for each in events if each["reason"] != "FailedScheduling"]

    @cached_property
    def _layouts(self) -> Layouts:
        return Layouts(self._api, f"{self._home.id}-{self.folder.name[-10:]}", self.folder)

    def cancel(self, names: Collection[str]) -> None:
        found, _ = list_jobs(self._api, self._home)
        for job, known in QueueIndex(self.folder).submitted():
            if job.name in names and job.name in found:
                self._keep_what_is_finished(job, known, found[job.name])
        for name in found.keys() & names:
            self._api.delete("jobs", name)
        live = [each for name, each in found.items() if name not in names and each.active]
        admission.restore_if_done(self._api, self._home, self._layouts, live)

    def _keep_what_is_finished(self, job: Job, known: JobStatus, found: KubeJob) -> None:
        logs = []
        with suppress(ClusterError, UnreachableError):
            known = self._look(job, known, found)
            if not known.ended:
                logs = harvest(self._api, job, found, delete=True)
        if not known.ended:
            known = self._note(job, known, Reading("cancelled"), found, logs)
        self._just_cancelled[job.name] = known

    def active_names(self) -> set[str]:
        listed = self._api.list("jobs", manifests.labels_of(self._home))
        return {each.name for each in (KubeJob(raw, []) for raw in listed) if each.active}


def _datetime(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
