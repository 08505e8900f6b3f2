"""What all of scalewatch's DAGs have in common."""

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, ExceptionRetryPolicy, RetryAction, RetryRule

from scalewatch.airflow.plain_failures import Refusal
from scalewatch.study.file import StudyFile

# Every stage can be repeated. Retries cover a killed worker, a host that did not answer, and the
# scheduler's race with a task that resumes at once.
TASK_DEFAULTS = {
    "owner": "scalewatch",
    "retries": 4,
    "retry_delay": timedelta(seconds=10),
    "retry_exponential_backoff": 3.0,
    "retry_policy": ExceptionRetryPolicy(
        rules=[RetryRule(exception=Refusal, action=RetryAction.FAIL)]
    ),
}
_HOW_TO_READ = (
    "**Trigger** opens its form. The log of the task `finish` has a run's result, and that task's "
    "**Report** button shows the run. A regression leaves a run green. Red means that something "
    "was not measured."
)


def study_dag(study_file: StudyFile, side: str | None = None, **settings: Any) -> DAG:
    """Makes the DAG `STUDY`, or `STUDY_SIDE`."""
    name = study_file.study.name
    if side:
        # They have no schedule, and a paused DAG would take a bisection and never start it.
        settings["is_paused_upon_creation"] = False
    return DAG(
        f"{name}_{side}" if side else name,
        catchup=False,
        default_args=TASK_DEFAULTS,
        tags={"scalewatch", name},
        doc_md=f"{settings['description']}.\n\n{_HOW_TO_READ}",
        **settings,
    )
