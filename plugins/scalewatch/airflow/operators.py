"""Operators that run one job of MPI ranks, for anyone's DAG."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowTaskTimeout

from scalewatch.airflow.command_jobs import command_job
from scalewatch.airflow.job_log import JobLog, describe
from scalewatch.airflow.owners import Owner
from scalewatch.airflow.triggers import JobTrigger, Then
from scalewatch.clusters import jobs
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.errors import InputError
from scalewatch.model.folders import JobFolder
from scalewatch.model.home import Home

# A task that must resume anyway waits this long for its job, as deferring would take longer.
PATIENCE_SECONDS = 10.0
_POLL_SECONDS = 0.2


class JobOperator(BaseOperator):
    """Runs `command` on each rank of one job, and succeeds or fails with it.

    It returns the job's `folder`, `job_id`, `state`, `exit_code`, `seconds`, `nodes` and `energy`.
    The job's output goes to the task's log. A retry reattaches to a job that is still active,
    and starts another after one that failed. Clearing or marking the task cancels the job.
    Workers and the triggerer must share SCALEWATCH_HOME, where the job gets its folder.

    :param command: A program and its arguments. A string is split as a shell would split it,
        but no shell runs it. It starts in the job's folder.
    :param cluster: The keys of a study file's `cluster`, or the path of a file that holds them.
    :param device: cpu, cuda, rocm or a MIG profile.
    :param devices_per_node: Default: one for each rank.
    :param output_files: Names or globs, within the job's folder, of the files and folders that come
        back from a cluster which works on a copy of it.
    :param deferrable: False keeps a worker for as long as the job takes, and needs no triggerer.
    """

    template_fields: Sequence[str] = (
        "command",
        "nodes",
        "ranks_per_node",
        "cluster",
        "output_files",
    )
    scheduler: ClassVar[str | None] = None
    """None takes it from `cluster`."""

    def __init__(
        self,
        *,
        command: str | Sequence[str],
        nodes: int | str = 1,
        ranks_per_node: int | str = 1,
        cluster: Mapping[str, Any] | Cluster | str | Path | None = None,
        threads: int = 1,
        device: str = "cpu",
        devices_per_node: int | None = None,
        output_files: str | Sequence[str] = (),
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.multiple_outputs = True
        self.command = command
        self.nodes = nodes
        self.ranks_per_node = ranks_per_node
        self.cluster = cluster
        self.threads = threads
        self.device = device
        self.devices_per_node = devices_per_node
        self.output_files = output_files
        self.deferrable = deferrable
        self._facts: dict[str, Any] | None = None
        self._stopping = False
        self._last_event: Any = None

    def jobs_to_run(self, context: Context, *, resumed: bool) -> Iterator[Job]:
        """Yields each job that must run, and goes on once it has ended."""
        try:
            job = command_job(self, context, retry_failed=not resumed)
        except InputError as error:
            raise AirflowFailException(str(error)) from None
        if job.ending() is None:
            yield job
        ending = job.ending()
        if ending is not None and ending.state != "completed":
            raise AirflowException(describe(job, ending))
        self._facts = _facts_of(job, ending) if ending else None

    def after_job(self) -> Then:
        # Airflow runs these on a worker only. An XCom that a trigger pushes arrives as JSON text.
        needs_worker = self.outlets or self.on_success_callback or self._post_execute_hook
        return "resume" if needs_worker or self.do_xcom_push else "judge"

    def execute(self, context: Context) -> dict[str, Any] | None:
        self._advance(context, resumed=False)
        return self._facts

    def resume(self, context: Context, event: Any = None) -> dict[str, Any] | None:
        self._last_event = event
        self._advance(context, resumed=True)
        return self._facts

    def on_kill(self) -> None:
        # This is a signal handler. `_wait` decides whether the job must go too.
        self._stopping = True

    def _advance(self, context: Context, *, resumed: bool) -> None:
        owner = Owner.of(context["ti"])
        for job in self.jobs_to_run(context, resumed=resumed):
            owner.claim(job)
            # A Clear cancels nothing while the triggerer is down.
            for earlier in owner.cleared_jobs(job.files.run):
                jobs.cancel(earlier)
            try:
                jobs.start(job, unattended=True)
                if self._wait(job):
                    continue
            except AirflowTaskTimeout:
                jobs.cancel(job)
                raise
            # No trigger exists yet that would hear of a Clear or a mark.
            if not owner.is_in(["running"]):
                jobs.cancel(job)
                raise AirflowException(f"The task was stopped, so job {job.name} is cancelled")
            if not self.deferrable:
                raise AirflowException(f"The worker is stopping; a retry finds job {job.name}")
            self._repeat_deferred_output()
            trigger = JobTrigger(
                folder=job.files.reference, then=self.after_job(), deadline=self._deadline(context)
            )
            self.defer(trigger=trigger, method_name="resume")

    def _repeat_deferred_output(self) -> None:
        """Copies the last deferred job's output, as Airflow empties that log at each deferral."""
        if self._last_event:
            job = Job.load(JobFolder.at(Home.find(), self._last_event["folder"]).path)
            if ending := job.ending():
                self.log.info("The output of the earlier job %s:", job.name)
                JobLog(job, self.log).close(ending)

    def _wait(self, job: Job) -> bool:
        """Waits on this worker for a while, and returns whether the job has ended."""
        job_log = JobLog(job, self.log)
        self.log.info("The job's folder is %s", job.folder)
        if not self.deferrable:
            patience = math.inf
        elif self.after_job() == "resume":
            patience = PATIENCE_SECONDS
        else:
            patience = 0.0
        give_up = time.monotonic() + patience
        status = job.ending()
        while not (status and status.ended):
            if self._stopping or time.monotonic() >= give_up:
                return False
            time.sleep(_POLL_SECONDS)
            status = jobs.poll([job])[job.name]
            if not (self.deferrable or status.ended):
                job_log.follow(status)
        job_log.close(status)
        return True

    def _deadline(self, context: Context) -> float | None:
        if self.execution_timeout is None:
            return None
        deadline: float = (context["ti"].start_date + self.execution_timeout).timestamp()
        return deadline


def _facts_of(job: Job, ending: JobStatus) -> dict[str, Any]:
    """Returns what an operator passes on of its job."""
    return {
        "folder": str(job.folder),
        "job_id": ending.scheduler_id,
        "state": ending.state,
        "exit_code": ending.exit_code,
        "seconds": ending.seconds,
        "nodes": job.placement.nodes,
        "energy": ending.energy,
    }


class MpirunOperator(JobOperator):
    """Starts the ranks with MPICH's or Open MPI's `mpiexec`, here or over `cluster.ssh`.

    Several nodes need `cluster.hosts`. The arguments are those of `JobOperator`.
    """

    scheduler = "local"
    ui_color = "#d9ecf7"


class SlurmOperator(JobOperator):
    """Submits a Slurm job that starts the ranks with `srun`, or with `cluster.launcher`.

    `cluster` takes partition, account, qos, constraint, time_limit, exclusive and
    sbatch_options. The arguments are those of `JobOperator`.
    """

    scheduler = "slurm"
    ui_color = "#d8f0e6"
