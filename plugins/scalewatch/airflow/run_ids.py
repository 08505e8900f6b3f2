"""Which run of which study a DAG run is."""

from pathlib import Path
from typing import Any

from scalewatch.model.home import Home

SIDE_DAGS = ("backfill", "bisect", "explain", "size", "tune")
HOUSEKEEPING_DAG = "scalewatch_housekeeping"
CORRECTING_DAGS = {
    "scalewatch_accept": "Close a finding whose slowdown or failure is intended",
    "scalewatch_discard": "Take results out of baselines, plots and findings, or put them back",
    "scalewatch_note": "Mark an event on a study's history plots",
    "scalewatch_rename": "Give a study the history of its old name",
    "scalewatch_hide": "Leave a study out of the report",
}
_CLOCK_SKEW = 2


def dag_ids(study: str, *, has_variants: bool = False) -> list[str]:
    sides = (*SIDE_DAGS, "variants") if has_variants else SIDE_DAGS
    return [study, *(f"{study}_{side}" for side in sides)]


def predates(file: Path, dag_run: Any) -> bool:
    """Whether the file is older than the DAG run.

    The id of a deleted DAG run can come again, and find the folders that it left.
    """
    began = dag_run.start_date
    return bool(began) and file.exists() and file.stat().st_mtime < began.timestamp() - _CLOCK_SKEW


def study_run(task: Any, dag_run_id: str) -> tuple[str, str]:
    """Returns the study and the run id that a task works on, as its run's first task has them.

    Airflow's run ids are unique within one DAG only, so other DAGs than the study's add a prefix.
    Where the store is shared, another Airflow may have the same ids, so the home's is added.
    """
    named = task.dag.get_task(sibling_id(task, "resolve")).op_kwargs
    home = Home.find().id if named["is_shared"] else ""
    return named["study"], "-".join(filter(None, [named["run_prefix"], dag_run_id, home]))


def sibling_id(task: Any, name: str) -> str:
    """Returns the id of another task of the same run, which may be in a group."""
    group, dot, _ = task.task_id.rpartition(".")
    return f"{group}{dot}{name}"


def sibling_ids(task: Any) -> list[str]:
    """Lists the tasks of a task's run."""
    return [each for each in task.dag.task_ids if each == sibling_id(task, each.rpartition(".")[2])]
