"""The Airflow DAG that tidies up after all studies."""

import logging
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, CronTriggerTimetable
from airflow.sdk.configuration import conf

from scalewatch.airflow import forms
from scalewatch.airflow.dag_settings import TASK_DEFAULTS
from scalewatch.airflow.old_logs import remove_old_logs
from scalewatch.airflow.owners import is_abandoned, stopped_tasks
from scalewatch.airflow.plain_failures import task
from scalewatch.airflow.run_ids import HOUSEKEEPING_DAG
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.workflow.runs.run import Run

log = logging.getLogger(__name__)


@task
def cancel_orphans() -> None:
    """Marking a task cancels its job, but not while the triggerer is down."""
    from scalewatch.workflow.housekeeping import cancel_orphans

    log.info("Cancelled: %s", cancel_orphans(Home.find(), is_abandoned) or "nothing")


@task
def collect_stopped_runs() -> None:
    """Marking a run failed skips its `collect`, which would lose the results that it has."""
    from scalewatch.workflow.housekeeping import keep_results

    for folder in RunFolder.all_in(Home.find()):
        unfinished = folder.run.exists() and not folder.finished.exists()
        if unfinished and (tasks := stopped_tasks(folder)):
            names = {each.rpartition(".")[2] for each in tasks}
            keep_results(Run.load(folder.path), has_plan="measure" in names)


@task
def prune(params: Any = None) -> None:
    from scalewatch.airflow.studies import read_studies
    from scalewatch.workflow.pruning import Keep, give_up, prune

    home, keep = Home.find(), Keep.given(params["days"], params.get("runs"))
    for folder in give_up(home) if params.get("give_up") else ():
        log.info("Gave up %s, and stored what it had measured", folder.reference)
    pruned = prune(home, keep)
    log.info("Runs removed: %s", len(pruned.removed))
    for folder, reason in pruned.spared.items():
        log.info("Kept %s: %s", folder.reference, reason)
    logs = Path(conf.get("logging", "base_log_folder") or home.airflow_logs)
    studies = [found.study.name for found in read_studies().usable.values()]
    log.info("Logs removed: %s", remove_old_logs(home, logs, studies, keep.since_for_open_files))


@task
def sync() -> None:
    """Shows what other machines have measured, and sends what a refused push left here."""
    from scalewatch.airflow.studies import read_studies
    from scalewatch.workflow.housekeeping import sync

    sync(Home.find(), [found.study for found in read_studies().usable.values()])


@task
def compact() -> None:
    from scalewatch.store.store import Store

    Store(Home.find()).compact()


with DAG(
    HOUSEKEEPING_DAG,
    description="Cancel jobs that nothing waits for, remove old job folders and logs, compact",
    doc_md="It cancels jobs that nobody waits for, exchanges results, and prunes old job folders.",
    # Away from the full hour, when studies start.
    schedule=CronTriggerTimetable("43 * * * *", timezone="UTC"),
    params=forms.housekeeping_form(),
    catchup=False,
    max_active_runs=1,
    is_paused_upon_creation=False,
    default_args=TASK_DEFAULTS,
    tags={"scalewatch"},
):
    cancel_orphans()
    collect_stopped_runs() >> prune()
    sync()
    compact()
