"""Bringing a job's output and result files from its pods' logs into its folder."""

from contextlib import suppress

from scalewatch.clusters.kubernetes.api import Api
from scalewatch.clusters.kubernetes.objects import KubeJob
from scalewatch.clusters.submission import Job
from scalewatch.probe.files import write_atomically
from scalewatch.probe.pods.log import PodLog, unpack

_LARGEST_RESULTS = 2**28


def harvest(api: Api, job: Job, found: KubeJob, *, delete: bool = False) -> list[PodLog]:
    """Reads the first pod's logs, one for each stage that has begun.

    Done at every look, because an evicted pod takes its log with it. `delete` ends the Job
    and reads on, so that what the pod sends as it stops is kept.
    """
    leader = found.leader
    stages = leader.begun_stages if leader else []
    readers = [api.open_log(leader.name, stage, follow=delete) for stage in stages if leader]
    if delete:
        api.delete("jobs", found.name)
    logs = [PodLog.parse(read()) for read in readers]
    output = b"".join(log.output + _store_files(job, log) for log in logs)
    for pod in found.pods:
        if pod.index and pod.exit and pod.exit["exitCode"]:
            output += f"scalewatch: the log of pod {pod.name}:\n".encode()
            output += api.open_log(pod.name, pod.begun_stages[-1], follow=False)()
    file = job.files.output
    if len(output) > (file.stat().st_size if file.exists() else 0):
        write_atomically(file, output)
    return logs


def _store_files(job: Job, log: PodLog) -> bytes:
    """Stores the files that a log carries, and returns notes on those that did not arrive."""
    room = _LARGEST_RESULTS
    for path, data in log.packed_files.items():
        # The job's own code can put anything into the log, such as a file inside a file.
        with suppress(ValueError, FileExistsError, NotADirectoryError):
            if not (file := job.folder / path).exists():
                write_atomically(file, unpack(data))
            room -= file.stat().st_size
        if room < 0:
            return b"scalewatch: the results unpack to too much; the rest is left out\n"
    if log.ended_at and not log.started_at:
        return (
            b"scalewatch: the node has dropped the start of this log, and maybe results with it; "
            b"its kubelet needs a containerLogMaxSize of 10Mi or more\n"
        )
    return b""
