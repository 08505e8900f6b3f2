"""Checks that a study's cluster can run it, and says how to mend what cannot."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from scalewatch.clusters import jobs
from scalewatch.clusters.backends import scheduler_of
from scalewatch.clusters.dispatcher import Dispatcher
from scalewatch.clusters.folders import shell_of
from scalewatch.clusters.limits import live_refusal, refusal
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model import full_disk
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement, counted
from scalewatch.model.wording import short
from scalewatch.study.study import Study
from scalewatch.workflow.doctor import judging, trial
from scalewatch.workflow.doctor.check import Check
from scalewatch.workflow.measure.preview import building_job, measuring_job
from scalewatch.workflow.runs.plan import plan_study
from scalewatch.workflow.runs.run import mirror_of


class _Trial(NamedTuple):
    job: Job
    judge: Callable[[Study, Job], Iterator[Check]]


def examine(
    home: Home, study: Study, *, patience: float, on_wait: Callable[[Job, JobStatus], None]
) -> Iterator[Check]:
    """Yields each check as it is done. `patience` is the seconds that trial jobs may queue."""
    source, commit = _source(home, study)
    yield from source
    reachable: dict[object, bool] = {}
    trials: list[_Trial] = []
    try:
        for variant in study.variant_names:
            cluster = study.cluster_of(variant)
            place = scheduler_of(home, cluster).folder
            if place not in reachable:
                access = _access(home, cluster)
                yield from (replace(check, variant=variant) for check in access)
                reachable[place] = access[-1].outcome != "failed"
            if reachable[place]:
                limits, own = _prepare(home, study, variant, commit)
                trials += own
                yield from (replace(check, variant=variant) for check in limits)
        _run([each.job for each in trials], patience, on_wait)
        yield from dict.fromkeys(
            replace(check, variant=job.placement.variant)
            for job, judge in trials
            for check in judge(study, job)
        )
    finally:
        for job, _ in trials:
            with suppress(ScalewatchError):  # Housekeeping prunes it when the cluster is back.
                jobs.remove(job)
                shutil.rmtree(job.folder.parent)


def _prepare(
    home: Home, study: Study, variant: str, commit: str | None
) -> tuple[list[Check], list[_Trial]]:
    """Checks a variant's real jobs against the limits, and makes small ones like those that fit."""
    planned = [each for each in plan_study(study) if each.placement.variant == variant]
    causes = {each.placement: _limit(measuring_job(home, study, each)[0]) for each in planned}
    remedy = "change the matrix or the cluster"
    checks = [
        Check("limits", "failed", f"the study {cause}", remedy)
        for cause in dict.fromkeys(filter(None, causes.values()))
    ] or [Check("limits", "ok", f"{counted(len(planned), 'placement')} within the limits")]

    fitting = [placement for placement, cause in causes.items() if not cause]
    small = _small(fitting or [Placement(variant=variant)])
    trials = [_Trial(trial.of_launches(home, study, each, commit), _judge_all) for each in small]
    if build := building_job(home, study, variant):
        if cause := _limit(build):
            remedy = "give builds keys of their own in cluster.for_builds, such as a partition"
            checks.append(Check("build", "failed", f"the build's job {cause}", remedy))
        else:
            trials.append(_Trial(trial.of_build(build, study), judging.judge_build))
        # Jobs of one node each also share a build.
        wide = replace(small[0], nodes=2, ranks_per_node=1)
        narrow = all(each.nodes == 1 for each in small)
        if narrow and not _too_much(home, study.cluster_of(variant), wide):
            trials.append(_Trial(trial.of_launches(home, study, wide, commit), judging.judge_lock))
    return checks, trials


def _judge_all(study: Study, job: Job) -> Iterator[Check]:
    yield from judging.judge_launches(study, job)
    yield from judging.judge_lock(study, job)


def _source(home: Home, study: Study) -> tuple[list[Check], str | None]:
    if study.source is None:
        return [], None
    try:
        mirror = mirror_of(home, study)
        mirror.update()
        head = mirror.head()
    except ScalewatchError as error:
        remedy = "`git clone` must work here for this user, without a prompt"
        if full_disk.is_told_in(str(error)):
            remedy = full_disk.CURE
        return [Check("source", "failed", str(error), remedy)], None
    return [Check("source", "ok", f"{mirror.branch} is at {short(head)}")], head


def _access(home: Home, cluster: Cluster) -> list[Check]:
    """Checks the way to the scheduler, as far as it leads."""
    Dispatcher(home, cluster).allow_login()
    checks = [_connection(cluster)] if cluster.ssh else []
    if checks and checks[0].outcome == "failed":
        return checks
    try:
        queued = counted(len(jobs.active_job_names(home, cluster)), "job")
    except ScalewatchError as error:
        remedy = "check cluster.scheduler; if the cluster is down, try again later"
        return [*checks, Check("scheduler", "failed", str(error), remedy)]
    finding = f"{cluster.scheduler} answers, and has {queued} of ours"
    return [*checks, Check("scheduler", "ok", finding)]


def _connection(cluster: Cluster) -> Check:
    try:
        login = shell_of(cluster).run('echo "$(id -un) on $(uname -n)"')
    except ScalewatchError as error:
        remedy = "`ssh HOST true` must work here for this user, without a prompt"
        return Check("connection", "failed", str(error), remedy)
    if login.code:
        remedy = "the login node needs bash, and a login shell that can start it"
        return Check("connection", "failed", login.complaint, remedy)
    return Check("connection", "ok", f"logged in as {login.text.strip()}")


def _limit(job: Job) -> str | None:
    cause = _too_much(job.home, job.cluster, job.placement)
    return cause or scheduler_of(job.home, job.cluster).trial_refusal(job)


def _too_much(home: Home, cluster: Cluster, placement: Placement) -> str | None:
    return refusal(cluster, placement) or live_refusal(home, cluster, placement)


def _small(placements: Sequence[Placement]) -> list[Placement]:
    """Picks a placement for each device: two ranks at most, on two nodes if the study has them."""
    chosen = []
    for device in dict.fromkeys(placement.device for placement in placements):
        largest = max(placement for placement in placements if placement.device == device)
        nodes = min(largest.nodes, 2)
        ranks = 1 if nodes > 1 else min(largest.ranks_per_node, 2)
        devices = int(device != "cpu")
        chosen.append(Placement(nodes, ranks, 1, device, devices, variant=largest.variant))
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
