"""`python -m scalewatch.airflow.preloaded scheduler`: the `airflow` command, with our code loaded.

It imports at once, and runs the command when its standard input ends. So a service can load while
the one that it needs is still starting.

The LocalExecutor forks each task from the scheduler, and the DAG processor forks for each file.
What they have imported by then costs a task nothing. Otherwise it takes longer than most tasks.
"""

import gc
import pkgutil
import sys
from importlib import import_module

from scalewatch import workflow
from scalewatch.airflow.internals import load_airflow_command

_FORKING = {"scheduler", "dag-processor"}
_MODULES = (
    "scalewatch.airflow.dag_settings",
    "scalewatch.airflow.forms",
    "scalewatch.airflow.tasks",
    "scalewatch.notify.delivery",
    "scalewatch.report.publishing",
)


def preload() -> None:
    from scalewatch.airflow.studies import read_studies
    from scalewatch.clusters.submission import Job, JobStatus
    from scalewatch.workflow.jobs.orders import Order
    from scalewatch.workflow.measure.kind import MeasureRequest
    from scalewatch.workflow.runs.run import Run

    modules = pkgutil.walk_packages(workflow.__path__, f"{workflow.__name__}.")
    for name in (*_MODULES, *(module.name for module in modules)):
        import_module(name)
    for model in (Run, Order, Job, JobStatus, MeasureRequest):
        model.model_rebuild()
    read_studies()  # for what it imports and builds on first use


def main() -> None:
    # Imports make a million lasting objects, among which a search for garbage finds nothing.
    gc.set_threshold(100_000)
    if sys.argv[1] in _FORKING:
        preload()
    command = load_airflow_command()
    gc.freeze()
    sys.stdin.read()
    command()


if __name__ == "__main__":
    main()
