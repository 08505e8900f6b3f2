"""Turns what a trial job has left behind into checks."""

import re
import shlex
from collections.abc import Iterator

from scalewatch.clusters import jobs
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.site import builds_folder
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.placement import counted
from scalewatch.probe import lock_trial
from scalewatch.probe.energy.totals import NO_SENSOR
from scalewatch.probe.inventory import Inventory
from scalewatch.study.study import Study
from scalewatch.workflow.doctor import trial
from scalewatch.workflow.doctor.check import Check

OLDEST_PYTHON = (3, 9)


def judge_launches(study: Study, job: Job) -> Iterator[Check]:
    status = jobs.poll([job])[job.name]
    if status.state == "no_device":
        yield _missing_device(study, job.placement.device, status.reason)
    elif status.state != "completed":
        yield _unfinished(job, status, f"a job on {job.placement.label}")
    else:
        yield (python := _python(job))
        if python.outcome == "ok":
            yield _launch(study, job)
            yield from _wrapper(study, job)
            yield from _hardware(study, job)


def judge_build(study: Study, job: Job) -> Iterator[Check]:
    status = jobs.poll([job])[job.name]
    if status.state != "completed":
        yield _unfinished(job, status, "the build's job")
    elif (python := _python(job)).outcome != "ok":
        yield python
    elif failure := trial.read_lock(job).get(lock_trial.FAILED):
        remedy = "choose a cluster.workdir in which the build's node can write and lock"
        yield Check("build", "failed", f"the build's job cannot lock a file: {failure[0]}", remedy)
    else:
        yield Check("build", "ok", "its job starts and can write; the recipe was not run")


def judge_lock(study: Study, job: Job) -> Iterator[Check]:
    """Says whether the lock that the job's first node held kept its ranks out."""
    if not job.cluster.runs_in_folders:
        return
    said = trial.read_lock(job)
    folder = builds_folder(job.home, job.cluster)
    if failure := said.get(lock_trial.FAILED):
        finding = f"a file in {folder} cannot be locked on {failure[0]}"
    elif let_in := said.get(lock_trial.LET_IN):
        finding = f"{let_in[0]} took a lock in {folder} that {said[lock_trial.HELD][0]} held"
    else:
        if nodes := sorted(set(said.get(lock_trial.KEPT_OUT, ()))):
            yield Check("locks", "ok", f"a lock in {folder} holds on {' and '.join(nodes)}")
        return
    remedy = "builds need locks that hold on all nodes; choose another cluster.workdir"
    builds = study.build_of(job.placement.variant)
    yield Check("locks", "failed" if builds else "warning", finding, remedy)


def _unfinished(job: Job, status: JobStatus, what: str) -> Check:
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


def _wrapper(study: Study, job: Job) -> Iterator[Check]:
    if said := trial.read_wrapper_failure(job):
        words = study.variant(job.placement.variant).wrapper
        finding = f"`{shlex.join(words)} true` fails: {'; '.join(said.splitlines()[-3:])}"
        # The study's own files, which it may name, do not travel with a trial.
        if any(re.fullmatch(r"\w[^:=]*[./][^:=]*|\.\.?/.*", word) for word in words):
            yield Check("wrapper", "warning", finding, "mend it, unless it lacks the study's files")
        else:
            yield Check("wrapper", "failed", finding, "mend the variant's wrapper or its setup")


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
