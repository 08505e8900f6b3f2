"""The Airflow DAGs whose forms correct any study's history, such as accept and discard."""

from airflow.sdk import DAG, get_parsing_context

from scalewatch.airflow import corrections
from scalewatch.airflow.dag_settings import TASK_DEFAULTS
from scalewatch.airflow.run_ids import CORRECTING_DAGS
from scalewatch.airflow.studies import read_studies

# Only the forms name the studies, so a task that is starting need not read them.
studies = [] if get_parsing_context().dag_id else list(read_studies().usable)

for name, form in corrections.forms_by_task(studies).items():
    dag_id = f"scalewatch_{name}"
    with DAG(
        dag_id,
        description=CORRECTING_DAGS[dag_id],
        doc_md=f"{CORRECTING_DAGS[dag_id]}.\n\n**Trigger** opens its form.",
        params=form,
        max_active_runs=1,
        is_paused_upon_creation=False,
        default_args=TASK_DEFAULTS,
        tags={"scalewatch"},
    ):
        getattr(corrections, name)() >> corrections.publish()
