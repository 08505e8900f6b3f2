"""Which task waits for a job. It is noted in the job's folder, so that orphans can be found."""

import json
import os
from dataclasses import asdict, dataclass, replace
from typing import Any

from airflow.sdk import TaskInstanceState

from scalewatch.airflow.internals import is_dag_run_active, is_task_in
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import JobFolder, RunFolder
from scalewatch.model.home import Home
from scalewatch.probe.files import write_atomically

_ENDED_STATES = {"success", "failed", "skipped", "upstream_failed", "removed"}
_LIVE_STATES = ["null", *(each.value for each in TaskInstanceState if each not in _ENDED_STATES)]


def generation_of(ti: Any) -> int:
    """Returns a number that starts at 0 and rises when the task is cleared, but not on retries."""
    return max(0, int(ti.max_tries - (ti.task.retries or 0)))


@dataclass(frozen=True)
class Owner:
    airflow: str
    """Its AIRFLOW_HOME. Several Airflows can share one home of ours, as the demo's does."""
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    generation: int

    @classmethod
    def of(cls, ti: Any) -> "Owner":
        map_index = -1 if ti.map_index is None else ti.map_index
        return cls(_this_airflow(), ti.dag_id, ti.run_id, ti.task_id, map_index, generation_of(ti))

    @classmethod
    def read(cls, folder: JobFolder) -> "Owner | None":
        if not folder.owner.exists():
            return None
        stored = cls(**json.loads(folder.owner.read_bytes()))
        return replace(stored, airflow=_within(folder.run.home, stored.airflow))

    def claim(self, job: Job) -> None:
        write_atomically(job.files.owner, json.dumps(asdict(self)))

    def cleared_jobs(self, run_folder: RunFolder) -> list[Job]:
        """Returns the jobs that this task started before it was last cleared."""
        if self.generation == 0:
            return []
        owners = {folder: Owner.read(folder) for folder in run_folder.jobs()}
        return [
            Job.load(folder.path)
            for folder, other in owners.items()
            if other and other != self and replace(other, generation=self.generation) == self
        ]

    def is_in(self, states: list[str]) -> bool:
        """Asks Airflow whether the task is in one of these states. It works only inside a task."""
        return is_task_in(self.dag_id, self.run_id, self.task_id, self.map_index, states)


def is_abandoned(job: Job) -> bool:
    """Whether a task of this Airflow started the job, and has since ended or been deleted."""
    owner = Owner.read(job.files)
    return bool(owner and owner.airflow == _this_airflow() and not owner.is_in(_LIVE_STATES))


def stopped_tasks(run_folder: RunFolder) -> set[str]:
    """Returns this Airflow's tasks that started jobs there, if their DAG run has since ended."""
    found = (Owner.read(folder) for folder in run_folder.jobs())
    owners = [each for each in found if each and each.airflow == _this_airflow()]
    if not owners or is_dag_run_active(owners[0].dag_id, owners[0].run_id):
        return set()
    return {each.task_id for each in owners}


def _this_airflow() -> str:
    return _within(Home.find(), os.environ.get("AIRFLOW_HOME", ""))


def _within(home: Home, airflow: str) -> str:
    """Shortens the path of the embedded Airflow, which moves with the home."""
    return airflow.removeprefix(f"{home.path}/")
