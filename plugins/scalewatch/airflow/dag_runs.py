"""Starting a DAG run from inside the API server. Airflow has no public call for that."""

from typing import Any

from airflow.api.common.trigger_dag import trigger_dag
from airflow.exceptions import DagNotFound, DagRunAlreadyExists
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy.exc import IntegrityError

from scalewatch.model.errors import UnreachableError


def trigger(dag_id: str, run_id: str, conf: dict[str, Any]) -> bool:
    """False if the DAG already has a run of that id. It blocks, so call it off the event loop."""
    try:
        trigger_dag(
            dag_id,
            run_id=run_id,
            conf=conf,
            logical_date=None,
            triggered_by=DagRunTriggeredByType.REST_API,
        )
    except (DagRunAlreadyExists, IntegrityError):  # The latter, when duplicates come at once.
        return False
    except DagNotFound:
        raise UnreachableError(f"Airflow has not read the study {dag_id} yet; try again") from None
    return True
