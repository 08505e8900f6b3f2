"""The local scheduler's jobs, with their ranks spread over the allocation."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from scalewatch.clusters.allocation.discovery import Allocation, find_allocation
from scalewatch.clusters.allocation.settings import AllocationCluster
from scalewatch.clusters.launchers import uses_srun
from scalewatch.clusters.local.scheduler import Local
from scalewatch.clusters.marks import Marks
from scalewatch.clusters.queue_index import state_folder
from scalewatch.clusters.script import job_script
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.shell import LocalShell, Shell
from scalewatch.clusters.slurm.batch import step_preparation
from scalewatch.clusters.slurm.partitions import cpus_per_node
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.errors import ClusterError
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement, counted

# Slurm numbers a job's script and salloc's shell from here on. They hold no cores.
_FIRST_SPECIAL_STEP = 0xFFFFFFF0


class WithinAllocation(Local):
    def __init__(self, home: Home, cluster: AllocationCluster) -> None:
        self._allocation = find_allocation()
        name = self._allocation.name if self._allocation else ""
        # Allocations that share a home, as a CI runner's do, neither wait for nor stop each other.
        self._id = digest(name, os.uname().nodename)
        super().__init__(home, cluster)

    def _state_folder(self) -> Path:
        return state_folder(self._home, "allocation", self._id)

    def _machine(self) -> str:
        return self._id

    def _shell(self) -> Shell:
        if not self._allocation:
            raise ClusterError(self._cluster.why_unavailable)
        return LocalShell((*self._cluster.pass_env, *self._allocation.variables))

    @staticmethod
    def refusal(cluster: Cluster, placement: Placement) -> str | None:
        if not (found := find_allocation()):
            return None
        if placement.nodes > len(found.hosts):
            return (
                f"asks for {counted(placement.nodes, 'node')}, but {found.name} has "
                f"{len(found.hosts)}; ask for a larger allocation, or choose with --nodes"
            )
        if found.cpus and cpus_per_node(placement) > found.cpus:
            return (
                f"asks for {cpus_per_node(placement)} cores on a node, but {found.name} has "
                f"{found.cpus}; ask for more, as with --exclusive"
            )
        return None

    def script(self, job: Job) -> str:
        if self._allocation and self._allocation.system == "Slurm":
            return job_script(job, after_setup=_within_slurm(job, self._allocation))
        return super().script(job)

    def submit(self, job: Job, *, again: bool) -> JobStatus:
        status = super().submit(job, again=again)
        return status.model_copy(update={"scheduler_id": f"{self._id}-{status.scheduler_id}"})

    def _status(self, known: JobStatus, marks: Marks, *, alive: bool = True) -> JobStatus:
        if marks.exit_code == 0 or (known.scheduler_id or "").startswith(self._id):
            return super()._status(known, marks, alive=alive)
        return marks.status(known, "lost", "it was begun in another allocation")


def _within_slurm(job: Job, allocation: Allocation) -> Sequence[str]:
    lines = step_preparation(job)
    if int(os.environ.get("SLURM_STEP_ID", _FIRST_SPECIAL_STEP)) < _FIRST_SPECIAL_STEP:
        lines.append("export SLURM_OVERLAP=1  # scalewatch itself runs in a step.")
    if uses_srun(job.cluster) and allocation.cpus:
        spare = allocation.cpus // cpus_per_node(job.placement)
        lines += [
            "# Whole cores, where the allocation has enough and leaves the choice open.",
            f"threads=$(sinfo -hN -n {shlex.quote(allocation.hosts[0])} -o %Z | head -1)",
            f'if [ "${{threads:-1}}" -gt 1 ] && [ "$threads" -le {spare} ] &&',
            '    [ -z "$SLURM_HINT$SLURM_THREADS_PER_CORE" ]; then',
            "    export SLURM_HINT=nomultithread",
            "fi",
        ]
    return lines
