"""Which run of which study a DAG run is."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow.sdk import DAG

SIDE_DAGS = ("backfill", "bisect", "explain", "size", "tune")
HOUSEKEEPING_DAG = "scalewatch_housekeeping"
CORRECTING_DAGS = {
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


def study_run(dag: "DAG", dag_run_id: str) -> tuple[str, str]:
    """Returns the study and the run id of a DAG run.

    Airflow's run ids are unique within one DAG only, so the side DAGs add their name.
    """
    study = dag.user_defined_macros["study"]  # type: ignore[index]
    side = dag.dag_id.removeprefix(study).removeprefix("_")
    return study, f"{side}-{dag_run_id}" if side else dag_run_id
