"""Checks that a study's cluster can run it, and says how to mend what cannot."""

import re
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from scalewatch.clusters import jobs
from scalewatch.clusters.backends import scheduler_of
from scalewatch.clusters.folders import shell_of
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.limits import live_refusal, refusal
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement, counted
from scalewatch.probe.energy.totals import NO_SENSOR
from scalewatch.probe.inventory import Inventory
from scalewatch.study.expansion import expand_study
from scalewatch.study.study import Study
from scalewatch.workflow.doctor import trial

OLDEST_PYTHON = (3, 9)


@dataclass(frozen=True)
class Check:
    subject: str
    outcome: Literal["ok", "warning", "failed"]
    finding: str
    remedy: str = ""


def examine(
    home: Home, study: Study, *, patience: float, on_wait: Callable[[Job, JobStatus], None]
) -> Iterator[Check]:
    """Yields each check as it is done. `patience` is the seconds that trial jobs may queue."""
    source, commit = _source(home, study)
    yield from source
    cluster = study.cluster
    for check in _access(home, cluster):
        yield check
        if check.outcome == "failed":
            return
    placements = sorted({placement for placement, _ in expand_study(study)})
    limits = {placement: _limit(home, cluster, placement) for placement in placements}
    for cause in dict.fromkeys(filter(None, limits.values())):
        yield Check("limits", "failed", f"the study {cause}", "change the matrix or the cluster")
    if not any(limits.values()):
        yield Check("limits", "ok", f"{counted(len(placements), 'placement')} within the limits")

    possible = [placement for placement in placements if not limits[placement]] or [Placement()]
    trials = [trial.make_trial(home, study, small, commit) for small in _small(possible)]
    try:
        _run(trials, patience, on_wait)
        checks = (check for job in trials for check in _judge(study, job))
        yield from dict.fromkeys(checks)
    finally:
        for job in trials:
            with suppress(ScalewatchError):  # Housekeeping prunes it when the cluster is back.
                jobs.remove(job)
                shutil.rmtree(job.folder.parent)


def _source(home: Home, study: Study) -> tuple[list[Check], str | None]:
    if study.source is None:
        return [], None
    try:
        mirror = Mirror(home, study.source)
        mirror.update()
        head = mirror.head()
    except ScalewatchError as error:
        remedy = "`git clone` must work here for this user, without a prompt"
        return [Check("source", "failed", str(error), remedy)], None
    return [Check("source", "ok", f"{mirror.branch} is at {head[:10]}")], head


def _access(home: Home, cluster: Cluster) -> Iterator[Check]:
    if cluster.ssh:
        try:
            login = shell_of(cluster).run('echo "$(id -un) on $(uname -n)"')
        except ScalewatchError as error:
            remedy = "`ssh HOST true` must work here for this user, without a prompt"
            yield Check("connection", "failed", str(error), remedy)
        else:
            if login.code:
                remedy = "the login node needs bash, and a login shell that can start it"
                yield Check("connection", "failed", login.complaint, remedy)
            yield Check("connection", "ok", f"logged in as {login.text.strip()}")
    try:
        active = jobs.active_job_names(home, cluster)
    except ScalewatchError as error:
        remedy = "check cluster.scheduler; if the cluster is down, try again later"
        yield Check("scheduler", "failed", str(error), remedy)
    else:
        queued = counted(len(active), "job")
        yield Check("scheduler", "ok", f"{cluster.scheduler} answers, and has {queued} of ours")


def _limit(home: Home, cluster: Cluster, placement: Placement) -> str | None:
    cause = refusal(cluster, placement) or live_refusal(home, cluster, placement)
    return cause or scheduler_of(home, cluster).trial_refusal(placement)


def _small(placements: Sequence[Placement]) -> list[Placement]:
    """Picks a placement for each device: two ranks at most, on two nodes if the study has them."""
    chosen = []
    for device in dict.fromkeys(placement.device for placement in placements):
        largest = max(placement for placement in placements if placement.device == device)
        nodes = min(largest.nodes, 2)
        ranks = 1 if nodes > 1 else min(largest.ranks_per_node, 2)
        chosen.append(Placement(nodes, ranks, device=device, devices_per_node=int(device != "cpu")))
    return chosen


def _run(trials: list[Job], patience: float, on_wait: Callable[[Job, JobStatus], None]) -> None:
    deadline = time.monotonic() + patience
    for job in trials:
        jobs.start(job)
    while True:
        statuses = jobs.poll(trials)
        late = time.monotonic() > deadline
        awaited = [
            job
            for job in trials
            if statuses[job.name].state == "running" or not (late or statuses[job.name].ended)
        ]
        if not awaited:
            return
        on_wait(awaited[0], statuses[awaited[0].name])
        time.sleep(0.1)


def _judge(study: Study, job: Job) -> Iterator[Check]:
    status = jobs.poll([job])[job.name]
    if status.state == "no_device":
        yield _missing_device(study, job.placement.device, status.reason)
    elif status.state != "completed":
        yield _unfinished(job, status)
    else:
        yield (python := _python(job))
        if python.outcome == "ok":
            yield _launch(study, job)
            yield from _hardware(study, job)


def _unfinished(job: Job, status: JobStatus) -> Check:
    what = f"a job on {job.placement.label}"
    if not status.ended:
        finding = f"{what} is still {status.state} ({status.reason or 'no reason given'})"
        return Check("job", "failed", finding, "nothing on the nodes was checked; raise --wait")
    lines = jobs.read_output(job, 0).decode(errors="replace").strip().splitlines()[-8:]
    finding = "\n".join([f"{what} ended as {status.state}: {status.reason}", *lines])
    if status.state == "failed" and status.exit_code and not trial.got_past_setup(job):
        return Check("set-up", "failed", "\n".join(lines), "mend that line of cluster.setup")
    return Check("job", "failed", finding, "see what is submitted: scalewatch plan --scripts STUDY")


def _python(job: Job) -> Check:
    said = trial.read_python(job)
    version = re.search(r"^(\d+)\.(\d+)\S* (.*)", said, re.MULTILINE)
    remedy = "load Python 3.9 or later in cluster.setup, or give its path as cluster.python"
    if not version:
        return Check("python", "failed", re.sub(r"^\S+: line \d+: ", "", said), remedy)
    if (int(version[1]), int(version[2])) < OLDEST_PYTHON:
        return Check("python", "failed", f"{version[0]} is too old", remedy)
    return Check("python", "ok", version[0])


def _launch(study: Study, job: Job) -> Check:
    own, *others = trial.read_attempts(job)
    placement = job.placement
    launcher = f"`{own.launcher or shlex.quote(launcher_arguments(job.cluster, placement)[0])}`"
    ranks = counted(placement.ranks, "rank")
    if not own.is_one_world(placement):
        if len(own.greetings) > 1 and all(each.size == 1 for each in own.greetings):
            finding = f"{launcher} starts {len(own.greetings)} worlds of size 1, not one of {ranks}"
        else:
            finding = f"{launcher} did not start {ranks}: {own.complaint}"
        working = [each.launcher for each in others if each.is_one_world(placement)]
        remedy = (
            f"set `launcher: {working[0]}` under cluster; it worked in this job"
            if working
            else "in cluster.setup, load the MPI that mpi4py was built with, and name its launcher "
            "in cluster.launcher; on a laptop, pip install 'scalewatch[local]'"
        )
        return Check("launch", "failed", finding, remedy)
    nodes = len({each.node for each in own.greetings})
    finding = f"{launcher} starts {ranks} on {counted(nodes, 'node')}"
    if nodes != placement.nodes:
        remedy = "check cluster.hosts, and any placement flags in cluster.launcher"
        return Check("launch", "failed", f"{finding}, not on {placement.nodes}", remedy)
    first = own.greetings[0]
    if first.error and placement.ranks > 1 and not all(each.command for each in study.benchmarks):
        cause, _, remedy = first.error.partition("). ")
        return Check("launch", "failed", f"{finding}, but {cause})", remedy)
    return Check("launch", "ok", f"{finding}, with {first.mpi}" if first.mpi else finding)


def _hardware(study: Study, job: Job) -> Iterator[Check]:
    inventory = trial.read_inventory(job)
    if inventory is None:
        output = jobs.read_output(job, 0).decode(errors="replace").strip()
        remedy = "run `scalewatch devices` on a node, and report what it prints"
        yield Check("devices", "failed", f"the node's devices cannot be listed: {output}", remedy)
        return
    yield _device(study, job.placement.device, inventory)
    if readable := [f"{s.component} ({s.source})" for s in inventory.sensors if not s.problem]:
        yield Check("sensors", "ok", ", ".join(dict.fromkeys(readable)))
    for problem in dict.fromkeys(sensor.problem for sensor in inventory.sensors):
        if problem:
            remedy = "its energy is stored as null; ask the site for read access"
            yield Check("sensors", "warning", problem, remedy)
    if not inventory.sensors:
        remedy = "timings are kept; the energy of the CPU is stored as null"
        yield Check("sensors", "warning", NO_SENSOR, remedy)


def _device(study: Study, device: str, inventory: Inventory) -> Check:
    if device == "cpu":
        return Check("devices", "ok", f"cpu: {inventory.cpu}")
    platform = inventory.platforms["rocm" if device == "rocm" else "cuda"]
    profile = device.removeprefix("mig-") if device.startswith("mig-") else None
    models = [
        each.model
        for each in platform.devices
        if not profile or (each.profile or "").removeprefix("mig-") == profile
    ]
    if not models:
        return _missing_device(study, device, platform.reason or "the node has no such slice")
    return Check("devices", "ok", f"{device}: {models[0]}, driver {platform.driver}")


def _missing_device(study: Study, device: str, reason: str) -> Check:
    required = device in study.required_devices
    effect = "the study requires it" if required else "its cases will be skipped"
    remedy = f"{effect}; choose nodes that have it, or take it out of matrix.device"
    return Check("devices", "failed" if required else "warning", f"{device}: {reason}", remedy)
