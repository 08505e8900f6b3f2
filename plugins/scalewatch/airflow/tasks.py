"""The DAGs' tasks that need no job. Each calls one step of the workflow.

They import their steps late, since every task's start imports this file.
"""

import logging
from typing import Any

from airflow.sdk import TriggerRule, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from scalewatch.airflow import forms, outcomes
from scalewatch.airflow.plain_failures import problems_of_failed_tasks, task
from scalewatch.airflow.run_ids import predates, study_run
from scalewatch.history.selection import Selection
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.study.benchmark import Occasion
from scalewatch.study.file import StudyFile, load_study
from scalewatch.workflow import sharing
from scalewatch.workflow.runs import plan as planning
from scalewatch.workflow.runs.run import Run, open_run

Planned = list[dict[str, str]]

# Not print: its lines are stamped late, and the UI then hides them in the group "Post Execute".
log = logging.getLogger(__name__)


def this_run(study_path: str) -> tuple[Home, StudyFile, str]:
    """Starts every DAG run, with the study's branch fetched. `finish` pushes to it."""
    from scalewatch.model.records import RunRecord
    from scalewatch.store.store import Store

    context = get_current_context()
    home, dag_run = Home.find(), context["dag_run"]
    study, run_id = study_run(context["dag"], context["run_id"])
    file = RunFolder.of(home, study, run_id).run
    if not dag_run.clear_number and predates(file, dag_run):
        raise AirflowFailException(
            f"A DAG run that was deleted had the id {dag_run.run_id} too, and its results are "
            "stored. Trigger the DAG with another id, or clear this run to show them again"
        )
    if not file.exists() and Store(home).has(RunRecord, study, run_id):
        raise AirflowFailException(
            f"The results of {dag_run.run_id} are stored, and its folder has been pruned. "
            "Trigger the DAG with another id"
        )
    study_file = load_study(study_path).under(forms.names(context["params"], "variants"))
    sharing.fetch(home, study_file.study)
    return home, study_file, run_id


def _identifiers(jobs: list[planning.PlannedJob]) -> Planned:
    return [{"key": job.key, "label": job.label} for job in jobs]


@task
def resolve(study_path: str, params: Any = None, dag_run: Any = None) -> str:
    """Pins the commit and the study file for the whole run."""
    from scalewatch.workflow.runs.due import NothingDueError, due_benchmarks
    from scalewatch.workflow.tell import telling_of_conflict

    conf = dag_run.conf or {}
    from_webhook, by_date = bool(conf.get("webhook")), dag_run.run_type == "backfill"
    home, study_file, run_id = this_run(study_path)
    benchmarks, pull_request = forms.names(params, "benchmarks"), conf.get("pull_request")
    occasion: Occasion | None = None
    if from_webhook:
        occasion = None if benchmarks else "merge"  # A comment may ask for any benchmark.
    elif by_date or dag_run.run_type == "scheduled":
        occasion = "schedule"
    is_open = RunFolder.of(home, study_file.study.name, run_id).run.exists()
    commit, nodes = forms.text(params, "commit"), forms.counts(params, "nodes")
    cases: list[str] = []
    try:
        if dag_run.run_type == "scheduled" and not is_open:
            benchmarks = due_benchmarks(home, study_file.study)
        if params.get("failed") and not is_open:
            from scalewatch.workflow.runs.failed import failed_cases

            commit, cases = failed_cases(home, study_file, commit, benchmarks, nodes)
    except NothingDueError as reason:
        raise AirflowSkipException(str(reason)) from None
    with telling_of_conflict(home, study_file.study, pull_request):
        run = open_run(
            home,
            study_file,
            run_id,
            kind="backfill" if by_date else "history",
            commit=commit,
            occasion=occasion,
            benchmarks=benchmarks,
            nodes=nodes,
            cases=cases,
            trial=params.get("trial", False),
            pull_request=pull_request,
            # A run without a logical date has none in its context, but always has `run_after`.
            as_of=dag_run.run_after if by_date else None,
            untrusted=from_webhook,
        )
    log.info("Run %s measures %s", run.id, run.commit or "what is installed")
    return run.files.reference


@task(task_id="resolve")
def resolve_backfill(study_path: str, params: Any = None) -> str:
    from scalewatch.workflow.backfill.steps import open_backfill

    bounds = {name: forms.text(params, name) for name in ("range", "since", "until")}
    selection = Selection(**bounds, every=params["every"], tags=params["tags"])
    run = open_backfill(
        *this_run(study_path),
        selection,
        forms.names(params, "benchmarks"),
        retry_failed=params["retry_failed"],
        adaptive=params.get("adaptive", False),
    )
    log.info("%s", outcomes.backfill_plan(run))
    if params["dry_run"]:
        raise AirflowSkipException("This was a dry run")
    return run.files.reference


@task(task_id="resolve")
def resolve_bisection(study_path: str, params: Any = None) -> str:
    from scalewatch.workflow.bisect.steps import open_bisection

    run = open_bisection(
        *this_run(study_path),
        finding=forms.text(params, "finding"),
        good=forms.text(params, "good"),
        bad=forms.text(params, "bad"),
        benchmarks=forms.names(params, "benchmarks"),
    )
    return run.files.reference


@task(task_id="resolve")
def resolve_tuning(study_path: str, params: Any = None) -> str:
    from scalewatch.workflow.tune.steps import open_tuning

    return open_tuning(*this_run(study_path), commit=forms.text(params, "commit")).files.reference


@task
def plan_builds(run: str) -> Planned:
    return [{"key": name, "label": name} for name in planning.planned_variants(Run.find(run))]


@task
def plan(run: str) -> Planned:
    return _identifiers(planning.plan(Run.find(run)))


@task(trigger_rule=TriggerRule.ALL_DONE)
def collect(run: str | None) -> None:
    """Stores the run's results by its plan, so that a case whose task failed gets a row."""
    if run is None:
        raise AirflowSkipException("No run was opened")
    from scalewatch.workflow.measure.collect import collect

    opened = Run.find(run)
    sharing.fetch(opened.home, opened.study)  # Other homes may have measured meanwhile.
    collect(opened)


@task
def detect(run: str) -> Planned:
    from scalewatch.workflow.judge.detect import detect

    opened = Run.find(run)
    if opened.trial:
        raise AirflowSkipException("A trial is not judged")
    return _identifiers(detect(opened))


@task(trigger_rule=TriggerRule.ALL_DONE)
def conclude(run: str, suspects: Planned | None) -> list[dict[str, Any]]:
    """Returns what the bisecting DAG is to be triggered with, for each finding that needs it."""
    if suspects is None:
        raise AirflowSkipException("Nothing was judged")
    from scalewatch.workflow.judge.conclude import conclude

    return [
        {"trigger_run_id": f"finding-{finding}", "conf": {"finding": finding}}
        for finding in conclude(Run.find(run))
    ]


@task
def notify(run: str) -> None:
    from scalewatch.workflow.tell import notify

    notify(Run.find(run))


@task
def publish(run: str) -> None:
    from scalewatch.workflow.tell import publish

    publish(Run.find(run))


@task(trigger_rule=TriggerRule.ALL_DONE)
def finish(run: str | None, ti: Any = None) -> None:
    """Ends the run, and fails if anything is amiss: a DAG run gets its last task's state."""
    failed = ti.get_ti_count(ti.dag_id, run_ids=[ti.run_id], states=["failed"])
    problems = problems_of_failed_tasks(ti) if failed else []
    if run is not None:
        from scalewatch.workflow.summary import finish

        opened = Run.find(run)
        if failed:
            from scalewatch.workflow.housekeeping import publish_stopped
            from scalewatch.workflow.measure.collect import wind_up

            wind_up(opened)
            publish_stopped(opened)
        problems += finish(opened).missing
        sharing.push(opened.home, opened.study)
        if not failed:
            log.info("%s", outcomes.outcome(opened))
            problems += outcomes.problems(opened)
    if problems:
        raise AirflowFailException("\n".join(problems))
