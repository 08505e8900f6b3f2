"""Starting, watching and stopping jobs. Every call can be repeated, from any process."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from scalewatch.clusters.backends import scheduler_of
from scalewatch.clusters.denials import Denial, denied_login
from scalewatch.clusters.dispatcher import Dispatcher
from scalewatch.clusters.folders import read_from
from scalewatch.clusters.queue_index import last_status
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.errors import ClusterError, LoginDeniedError, UnreachableError
from scalewatch.model.home import Home
from scalewatch.probe.ownership import remove_tree


def batch_script(job: Job) -> str:
    return scheduler_of(job.home, job.cluster).script(job)


def start(job: Job, *, unattended: bool = False) -> None:
    """Submit the job, or find it again. At the cap, or in an outage, `poll` submits it later.

    A scheduler's refusal becomes the job's ending. ClusterError means that the set-up is wrong,
    such as a login that is denied; then the job can be started again. An `unattended` job does
    not try a login that was denied, and waits for it to work instead.
    """
    if _ending(job):
        return
    if not job.files.submission.exists():
        job.save()
    dispatcher = Dispatcher(job.home, job.cluster)
    if not (unattended or _was_denied_in_its_run(job)):
        dispatcher.allow_login()
    dispatcher.submit(job)
    if not (unattended or job.holds_up_others) and (denial := denied_login(job.home, job.cluster)):
        raise LoginDeniedError(denial)
    dispatcher.conclude(job)


def poll(jobs: Iterable[Job]) -> dict[str, JobStatus]:
    """Each job's status by name. One that has ended has its results in its folder."""
    statuses = {}
    waiting: dict[Path, list[tuple[Dispatcher, Job]]] = defaultdict(list)
    for job in jobs:
        if ending := _ending(job):
            statuses[job.name] = ending
        else:
            dispatcher = Dispatcher(job.home, job.cluster)
            waiting[dispatcher.scheduler.folder].append((dispatcher, job))
    for group in waiting.values():
        group[0][0].refresh([job for _, job in group])
        for dispatcher, job in sorted(group, key=lambda pair: pair[1].background):
            dispatcher.submit_if_held(job)
            statuses[job.name] = dispatcher.conclude(job)
    return statuses


def cancel(job: Job) -> bool:
    """End the job and keep what it finished.

    False means that the cluster did not answer. The next poll of any job there tries again.
    A job that had already ended gets its ending only once its results have been fetched.
    """
    if not job.folder.exists() or _ending(job):
        return True
    return Dispatcher(job.home, job.cluster).cancel(job)


def read_output(job: Job, offset: int) -> bytes:
    """What the job has printed after that many bytes, some megabytes at a time."""
    if job.ending():
        return read_from(job.files.output, offset)
    if last_status(job).state != "running":
        return b""
    try:
        return scheduler_of(job.home, job.cluster).files.read_output(job, offset)
    except (UnreachableError, ClusterError):
        return b""


def active_job_names(home: Home, cluster: Cluster) -> set[str]:
    """Asks which of this home's jobs are queued or running. Raises UnreachableError."""
    return scheduler_of(home, cluster).active_names()


def cancel_by_name(home: Home, cluster: Cluster, names: Collection[str]) -> None:
    """Cancels jobs that have lost their folder, or that live on in spite of a recorded ending."""
    if ours := [name for name in names if home.made_job(name)]:
        scheduler_of(home, cluster).cancel(ours)


def remove(job: Job) -> None:
    """Delete the job's folder, on the cluster first. Raises UnreachableError."""
    cancel(job)
    if job.is_ours and job.folder.exists():
        scheduler_of(job.home, job.cluster).files.remove(job)
    remove_tree(job.folder)


def _was_denied_in_its_run(job: Job) -> bool:
    """A run on several clusters goes on past a denial, and must not try the login for each job."""
    if not (job.holds_up_others and job.cluster.ssh):
        return False
    return Denial.of(job.home, job.cluster.ssh).is_newer_than(job.files.run.run)


def _ending(job: Job) -> JobStatus | None:
    if (job.home.moves or not job.is_ours) and not job.ending():
        Dispatcher(job.home, job.cluster).write_off_if_stranded(job)
    return job.ending()
