"""Jobs as background processes, one at a time, so that none disturbs another's timings."""

import os
import shlex
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from scalewatch.clusters.folders import Folders, shell_of, working_folder
from scalewatch.clusters.local.supervisor import TURNS_VARIABLE, WITHIN_HOME
from scalewatch.clusters.marks import Marks
from scalewatch.clusters.pace import Pace
from scalewatch.clusters.queue_index import state_folder
from scalewatch.clusters.scheduler import Submitted
from scalewatch.clusters.script import job_script, time_limit
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.shell import Shell, quote_path
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.errors import ClusterError
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement, counted

# Each waiting job is a process.
_MOST_QUEUED = 32
_SPOOLS = "~/.cache/scalewatch"
_LOST = "its processes are gone and left no exit code; the machine may have been restarted"


class Local:
    one_at_a_time = True

    def __init__(self, home: Home, cluster: Cluster) -> None:
        self._home, self._cluster = home, cluster
        self.folder = self._state_folder()
        self.files = Folders(home, cluster, self.folder)
        self.file_pace = self.files.file_pace
        # Asking only finds jobs that were killed outright, and takes a core from the running one.
        self.pace = Pace(self.folder / "pace.json", burst=1, period=5, shortest=5)
        self.capacity = min(cluster.max_queued_jobs, _MOST_QUEUED)

    def _state_folder(self) -> Path:
        return state_folder(self._home, "local", self._cluster.ssh)

    def _machine(self) -> str:
        return os.uname().nodename

    def _shared_by_homes(self) -> str:
        """Returns the folder in which the jobs of all homes take turns. Over SSH, the spool is."""
        chosen = os.environ.get(TURNS_VARIABLE)
        if self._cluster.ssh or chosen == WITHIN_HOME:
            return ""
        return os.path.abspath(os.path.expanduser(chosen or f"{_SPOOLS}/{self._machine()}"))  # noqa: PTH100, PTH111

    def _shell(self) -> Shell:
        return shell_of(self._cluster)

    @staticmethod
    def refusal(cluster: Cluster, placement: Placement) -> str | None:
        if placement.nodes <= max(1, len(cluster.named_hosts)):
            return None
        if cluster.named_hosts:
            hosts = counted(len(cluster.named_hosts), "host")
            return f"asks for {placement.nodes} nodes, but cluster.hosts lists {hosts}"
        return (
            f"asks for {placement.nodes} nodes, but the local scheduler has one; vary "
            "ranks_per_node instead, list machines in cluster.hosts, or use `scheduler: slurm`"
        )

    def live_refusal(self, placement: Placement) -> str | None:
        return None

    def trial_refusal(self, job: Job) -> str | None:
        return None

    def script(self, job: Job) -> str:
        return job_script(job, after_setup=_mpi_defaults(job.placement))

    def submit(self, job: Job, *, again: bool) -> JobStatus:
        if not (again and job.name in self.active_names()):
            self.files.send(job, self.script(job))
        pid = self._supervisor(
            "start",
            job.name,
            working_folder(job),
            str(time_limit(job) or 0),
            "background" if job.background else "foreground",
            self._shared_by_homes(),
            secret_names=job.secret_names,
        )
        return JobStatus(state="pending", scheduler_id=pid.strip())

    def status_without_asking(self, submitted: Sequence[Submitted]) -> dict[str, JobStatus]:
        marks = self.files.read_marks([job for job, _ in submitted])
        return {job.name: self._status(known, marks[job.name]) for job, known in submitted}

    def ask(self, submitted: Sequence[Submitted]) -> dict[str, JobStatus]:
        living = self.active_names()  # Before the marks, or a job that just ended would look lost.
        marks = self.files.read_marks([job for job, _ in submitted])
        return {
            job.name: self._status(known, marks[job.name], alive=job.name in living)
            for job, known in submitted
        }

    def cancel(self, names: Collection[str]) -> None:
        self._supervisor("cancel", *names)

    def active_names(self) -> set[str]:
        names = self._supervisor("list").split()
        return {name for name in names if self._home.made_job(name)}

    def _supervisor(self, action: str, *arguments: str, secret_names: Collection[str] = ()) -> str:
        if self._cluster.ssh:
            # The study's Python may exist only after the set-up lines.
            wanted = quote_path(self._cluster.python or "python3")
            python = f'"$(command -v {wanted} || echo python3)"'
            # Named after the host, since several machines may share one home directory.
            spool = f'{_SPOOLS}/"$HOSTNAME"'
        else:
            python, spool = shlex.quote(sys.executable), shlex.quote(str(self.folder / "spool"))
        reply = self._shell().run(
            f"exec {python} -I -S - {action} {spool} {' '.join(map(quote_path, arguments))}",
            data=Path(__file__).with_name("supervisor.py").read_bytes(),
            secret_names=secret_names,
        )
        if reply.code:
            raise ClusterError(f"cannot {action} local jobs: {reply.complaint}")
        return reply.text

    def _status(self, known: JobStatus, marks: Marks, *, alive: bool = True) -> JobStatus:
        if alive and marks.exit_code is None:
            if marks.started_at:
                return marks.status(known, "running")
            if marks.has_waited:
                return marks.status(known, "pending", "another home's job has this machine")
            return known
        if marks.stopped_for == "timeout":
            return marks.status(known, "timeout", "it reached its time limit")
        if marks.stopped_for == "cancelled":
            return marks.status(known, "cancelled")
        return marks.status_by_exit_code(known, _LOST)


def _mpi_defaults(placement: Placement) -> list[str]:
    lines = [
        "# Open MPI refuses to run as root, which containers often are.",
        "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
    ]
    ranks = placement.ranks_per_node * placement.copies
    if ranks == 1:
        return lines
    return [
        *lines,
        "# It also counts hardware threads as too few cores.",
        'export OMPI_MCA_rmaps_base_oversubscribe="${OMPI_MCA_rmaps_base_oversubscribe-1}"',
        "export PRTE_MCA_rmaps_default_mapping_policy="
        '"${PRTE_MCA_rmaps_default_mapping_policy-:oversubscribe}"',
        "# Waiting ranks spin, and starve the others where cores are short.",
        "cores=$(env -u OMP_NUM_THREADS nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)",
        f'if [ "$cores" -lt {ranks * placement.threads} ]; then',
        "    export MPIR_CVAR_ENABLE_HEAVY_YIELD=1 OMPI_MCA_mpi_yield_when_idle=1",
        "fi",
    ]
