"""`python -m scalewatch.airflow.preloaded scheduler`: the `airflow` command, with our code loaded.

The LocalExecutor forks each task from the scheduler, and the DAG processor forks for each file.
What they have imported by then costs a task nothing. Otherwise it takes longer than most steps.
"""

import pkgutil
from importlib import import_module

from scalewatch import workflow
from scalewatch.airflow.internals import run_airflow_command
from scalewatch.airflow.studies import read_studies
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.workflow.jobs.orders import Order
from scalewatch.workflow.runs.run import Run

_MODULES = (
    "airflow.providers.standard.operators.trigger_dagrun",
    "scalewatch.airflow.dag_settings",
    "scalewatch.airflow.step_operators",
    "scalewatch.airflow.tasks",
    "scalewatch.notify.delivery",
    "scalewatch.report.publishing",
)


def preload() -> None:
    steps = pkgutil.walk_packages(workflow.__path__, f"{workflow.__name__}.")
    for name in (*_MODULES, *(step.name for step in steps)):
        import_module(name)
    for model in (Run, Order, Job, JobStatus):
        model.model_rebuild()
    read_studies()  # for what it imports and builds on first use


if __name__ == "__main__":
    preload()
    run_airflow_command()
