"""Gives a run of any kind its tasks: one that opens it, one for each stage, and those that end it.

They pass each other the run's folder and the keys of jobs, never data. They import late, since
every task's start imports this file.
"""

import logging
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any, NoReturn

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import TriggerRule, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from scalewatch.airflow.assets import study_asset
from scalewatch.airflow.links import ReportLink
from scalewatch.airflow.plain_failures import problems_of_failed_tasks, task
from scalewatch.airflow.run_ids import predates, sibling_id, study_run
from scalewatch.airflow.stage_operators import stage_operator
from scalewatch.model.errors import NothingDueError
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.study.file import StudyFile, load_study
from scalewatch.study.study import Study
from scalewatch.workflow import sharing
from scalewatch.workflow.runs.ending import Ending, as_text
from scalewatch.workflow.runs.kind import JobStage, Kind, Request, kind_of
from scalewatch.workflow.runs.run import Run

Passed = Any
"""What a task returns: an XComArg in a DAG's file, and its value inside the tasks that take it."""
Asking = Callable[[Mapping[str, Any]], tuple[Kind, Request]]
"""Reads a task's context as the run that is asked for."""
_Parts = list[dict[str, str]]
_WHY_NO_RUN = "why_no_run"

# Not print: its lines are stamped late, and the UI then hides them in the group "Post Execute".
log = logging.getLogger(__name__)


def run_tasks(
    study_file: StudyFile,
    kind: Kind,
    asking: Asking,
    *,
    run_prefix: str = "",
    answers: Mapping[str, Any] | None = None,
    fail_on_regression: bool = False,
) -> None:
    """Adds the tasks of a kind to the current DAG or task group.

    `asking` may choose another kind that has fewer of these stages. `answers` take the place of
    the form's, in a DAG that is not the study's own.
    """
    study = study_file.study
    opening = _resolve_task(str(study_file.path), asking)
    run = opening(
        study=study.name, run_prefix=run_prefix, is_shared=bool(study.store), answers=answers
    )
    last = _stage_tasks(study, kind, run)
    published: Passed = publish(run)
    finished: Passed = finish(run, fail_on_regression)
    for each in (published, finished):
        each.operator.operator_extra_links = (ReportLink(),)
    beside = [announce.override(outlets=[study_asset(study.name)])(run)]
    if kind.traits.notifies:
        beside.append(notify(run))
    if kind.traits.explains_culprits and study.source and (study.explain or study.webhook):
        beside.append(_explain_task(study, run))
    # Anyone's DAG may live in an Airflow that lacks the study's own.
    if kind.traits.bisects_findings and study.source and answers is None:
        _bisect_task(study, last) >> finished
    last >> [published, *beside] >> finished


def _resolve_task(study_path: str, asking: Asking) -> Callable[..., Passed]:
    @task
    def resolve(
        study: str, run_prefix: str, is_shared: bool, answers: Mapping[str, Any] | None
    ) -> str:
        """Pins the commit and the study file for the whole run."""
        context: Any = get_current_context()
        home, study_file, run_id = _this_run(study_path)
        kind, request = asking(context if answers is None else {"params": answers})
        if kind.dry_run and context["params"].get("dry_run"):
            plan = as_text(resolve_name(kind.dry_run)(home, study_file, request))
            _skip(f"This was a dry run, so nothing was measured.\n{plan}")
        try:
            run, outlook = kind.open(home, study_file, run_id, request)
        except NothingDueError as reason:
            _skip(f"Nothing was measured: {reason}")
        log.info("Run %s measures %s", run.id, run.commit or "what is installed")
        if outlook:
            log.info("%s", as_text(outlook))
        return run.files.reference

    return resolve


def _skip(reason: str) -> NoReturn:
    """Says why there is no run. Airflow shows a skip's own message only in a collapsed group."""
    log.info("%s", reason)
    get_current_context()["ti"].xcom_push(_WHY_NO_RUN, reason)
    raise AirflowSkipException


def _this_run(study_path: str) -> tuple[Home, StudyFile, str]:
    """Starts every DAG run, with the study's branch fetched. `finish` pushes to it."""
    from scalewatch.model.records import RunRecord
    from scalewatch.store.store import Store

    context = get_current_context()
    home, dag_run = Home.find(), context["dag_run"]
    study, run_id = study_run(context["task"], context["run_id"])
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
    study_file = load_study(study_path)
    sharing.fetch(home, study_file.study)
    return home, study_file, run_id


def _stage_tasks(study: Study, kind: Kind, run: Passed) -> Passed:
    """Chains a task for each stage, and returns the last."""
    jobs, last, has_begun = stage_operator(study), run, run
    for stage in kind.stages(study):
        if not isinstance(stage, JobStage):
            store = task(_store, task_id=stage.name, trigger_rule=TriggerRule.ALL_DONE)
            own = store(run, stage.name, stage.function, has_begun)
        elif not stage.split:
            own = jobs(task_id=stage.name, function=stage.function, run=run)
        else:
            parts = task(_split, task_id=stage.split.name)(run, stage.name, stage.split.function)
            if not stage.split.is_fixed:
                has_begun = last >> parts
            own = jobs.partial(
                task_id=stage.name,
                function=stage.function,
                run=run,
                is_one_order=stage.is_one_order,
                map_index_template="{{ task.part['label'] }}",
            ).expand(part=parts)
        last = last >> own
    return last


def _explain_task(study: Study, run: Passed) -> Passed:
    """Runs beside the alert, which it updates. `/scalewatch explain` asks for every case."""
    return stage_operator(study)(
        task_id="explain",
        function="scalewatch.workflow.explain.stages.explain_and_tell",
        run=run,
        part={"key": "{{ 'all' if dag_run.conf.get('explain') else 'culprits' }}"},
    )


def _bisect_task(study: Study, triggers: Passed) -> Passed:
    return TriggerDagRunOperator.partial(
        task_id="bisect",
        trigger_dag_id=f"{study.name}_bisect",
        logical_date=None,
        skip_when_already_exists=True,
        map_index_template="{{ task.trigger_run_id }}",
    ).expand_kwargs(triggers)


def _split(run: str, stage: str, function: str) -> _Parts:
    return [{"key": part.key, "label": part.label} for part in _call(run, stage, function)]


def _store(run: str | None, stage: str, function: str, has_begun: object) -> list[dict[str, Any]]:
    """Returns what the bisecting DAG is to be triggered with, for each finding that needs it."""
    if run is None or has_begun is None:
        raise AirflowSkipException("An earlier task has left nothing to store")
    return [
        {"trigger_run_id": f"finding-{finding}", "conf": {"finding": finding}}
        for finding in _call(run, stage, function)
    ]


def _call(reference: str, stage: str, function: str) -> list[Any]:
    run = Run.find(reference)
    if stage not in (each.name for each in kind_of(run).stages(run.study)):
        log.info("A run of the kind %s has nothing to do here", run.kind)
        return []
    return resolve_name(function)(run) or []


@task
def notify(run: str) -> None:
    from scalewatch.workflow.tell import notify

    notify(Run.find(run))


@task
def publish(run: str) -> None:
    from scalewatch.workflow.tell import publish

    opened = Run.find(run)
    if not opened.traits.is_stored:
        raise AirflowSkipException("Nothing was stored")
    publish(opened)


@task(trigger_rule=TriggerRule.ALL_DONE)
def announce(run: str | None, ti: Any = None, outlet_events: Any = None) -> None:
    """Updates the study's asset. Only a task that succeeds can, and `finish` may have to fail."""
    from scalewatch.workflow.finishing import ending_of
    from scalewatch.workflow.jobs.recording import record
    from scalewatch.workflow.measure.collect import wind_up

    opened = Run.find(run) if run else None
    if not (opened and opened.traits.is_stored and opened.files.jobs()):
        raise AirflowSkipException("Nothing was stored")
    last = sibling_id(ti.task, kind_of(opened).stages(opened.study)[-1].name)
    if not ti.get_ti_count(ti.dag_id, task_ids=[last], run_ids=[ti.run_id], states=["success"]):
        wind_up(opened)
        outcome = "incomplete"
    else:
        record(opened)
        ending = ending_of(opened)
        outcome = "regressed" if ending.is_worse else "incomplete" if ending.problems else "passed"
    facts = {"study": opened.study.name, "run": opened.id, "kind": opened.kind}
    extra = facts | {"commit": opened.commit, "outcome": outcome}
    outlet_events[study_asset(opened.study.name)].extra = extra


@task(trigger_rule=TriggerRule.ALL_DONE, multiple_outputs=False)
def finish(run: str | None, fail_on_regression: bool, ti: Any = None) -> object:
    """Ends the run and returns its JSON. It fails if anything is amiss, and the DAG run too."""
    problems = problems_of_failed_tasks(ti)
    if run is None:
        return _end_without_run(ti, problems)
    opened = Run.find(run)
    ending = _end(opened, was_stopped=bool(problems))
    if not opened.traits.is_stored:
        ti.task.why_unstored = "This was a trial. The log of the task finish has its figures."
    problems += ending.problems
    if fail_on_regression:
        from scalewatch.workflow.judge.closing import still_standing

        problems += ["A regression is confirmed"] if ending.is_worse else still_standing(opened)
    if problems:
        ti.xcom_push("return_value", ending.json)
        raise AirflowFailException("\n".join(problems))
    return ending.json


def _end_without_run(ti: Any, problems: list[str]) -> list[object]:
    """Passes only where `resolve` found nothing to do: what follows may be a release."""
    resolve = sibling_id(ti.task, "resolve")
    reason = ti.xcom_pull(task_ids=resolve, key=_WHY_NO_RUN)
    ti.task.why_unstored = "\n".join(problems) or reason or "The run was never started."
    if reason and not problems:
        log.info("%s", reason)
        return []
    own = {"task_ids": [resolve], "run_ids": [ti.run_id], "states": ["skipped"]}
    if not problems and ti.get_ti_count(ti.dag_id, **own):
        raise AirflowSkipException("The run was skipped")
    raise AirflowFailException(ti.task.why_unstored)


def _end(run: Run, *, was_stopped: bool) -> Ending:
    from scalewatch.workflow import finishing

    ending = finishing.give_up(run) if was_stopped else finishing.finish(run)
    sharing.push(run.home, run.study)
    log.info("This is how scalewatch run `%s` ended:\n%s", run.id, as_text(ending.all_lines))
    return ending
