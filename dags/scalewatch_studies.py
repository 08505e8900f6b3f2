"""The Airflow DAGs of each study file in the folder SCALEWATCH_STUDIES.

Tasks pass each other the run's folder and the keys of jobs, never data.
"""

from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import CronTriggerTimetable, XComArg, get_parsing_context

from scalewatch.airflow import comparing_tasks, forms, tasks
from scalewatch.airflow.dag_settings import study_dag
from scalewatch.airflow.links import ReportLink
from scalewatch.airflow.step_operators import step_operator
from scalewatch.airflow.studies import read_studies
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study

Passed = Any
"""What a task returns: an XComArg here, and its value inside the tasks that take it."""
PLACEMENT = "{{ task.planned['label'] }}"


def measuring_dag(study_file: StudyFile) -> None:
    study = study_file.study
    jobs = step_operator(study)
    with study_dag(
        study_file,
        description="Measure one commit at every placement, and judge it",
        # Without a start date, a new study waits for its next tick instead of running the last.
        schedule=CronTriggerTimetable(study.schedule, timezone="UTC") if study.schedule else None,
        params=forms.measuring_form(study),
        max_active_runs=4,
    ):
        run: Passed = tasks.resolve(str(study_file.path))
        build = build_task(study, run)
        planned: Passed = tasks.plan(run)
        measure = jobs.partial(
            task_id="measure",
            step="scalewatch.workflow.measure.steps.measure",
            run=run,
            single_job=True,
            map_index_template=PLACEMENT,
        ).expand(planned=planned)
        collect = tasks.collect(run)
        suspects: Passed = tasks.detect(run)
        confirm = jobs.partial(
            task_id="confirm",
            step="scalewatch.workflow.judge.confirm.confirm",
            run=run,
            map_index_template=PLACEMENT,
        ).expand(planned=suspects)
        bisections = tasks.conclude(run, suspects)

        [build, planned] >> measure >> collect >> suspects >> confirm >> bisections
        finish = tell_and_finish(run, after=bisections)
        explain_culprits(study, run, after=bisections, before=finish)
        if study.source:
            bisect = TriggerDagRunOperator.partial(
                task_id="bisect",
                trigger_dag_id=f"{study.name}_bisect",
                logical_date=None,
                skip_when_already_exists=True,
                map_index_template="{{ task.trigger_run_id }}",
            ).expand_kwargs(bisections)
            bisect >> finish


def build_task(study: Study, run: Passed) -> Any:
    """Builds in one task, or in one for each variant, so that they queue side by side."""
    jobs = step_operator(study)
    if not study.variants:
        return jobs(task_id="build", step="scalewatch.workflow.jobs.build.build", run=run)
    return jobs.partial(
        task_id="build",
        step="scalewatch.workflow.jobs.build.build_variant",
        run=run,
        map_index_template=PLACEMENT,
    ).expand(planned=tasks.plan_builds(run))


def variants_dag(study_file: StudyFile) -> None:
    study = study_file.study
    with study_dag(
        study_file,
        "variants",
        description="Judge one variant against another",
        params=forms.comparison_form(study),
        max_active_runs=2,
    ):
        run: Passed = comparing_tasks.resolve_comparison(str(study_file.path))
        planned: Passed = tasks.plan(run)
        compare = step_operator(study).partial(
            task_id="compare",
            step="scalewatch.workflow.variants.compare.compare_at",
            run=run,
            map_index_template=PLACEMENT,
        )
        conclude = comparing_tasks.conclude_comparison(run)

        build_task(study, run) >> planned >> compare.expand(planned=planned) >> conclude
        tell_and_finish(run, after=conclude, notify=False)


def bisect_dag(study_file: StudyFile) -> None:
    with study_dag(
        study_file,
        "bisect",
        description="Name the commit that made it worse",
        params=forms.bisect_form(study_file.study),
        max_active_runs=2,
    ):
        run: Passed = tasks.resolve_bisection(str(study_file.path))
        bisect = step_operator(study_file.study)(
            task_id="bisect", step="scalewatch.workflow.bisect.steps.bisect", run=run
        )
        finish = tell_and_finish(run, after=bisect)
        explain_culprits(study_file.study, run, after=bisect, before=finish)


def backfill_dag(study_file: StudyFile) -> None:
    """A DAG of its own, so that merges never queue behind old commits."""
    one_step_dag(
        study_file,
        tasks.resolve_backfill,
        "scalewatch.workflow.backfill.steps.backfill",
        description="Measure old commits, several to a job",
        params=forms.backfill_form(study_file.study),
        max_active_runs=1,
    )


def explain_dag(study_file: StudyFile) -> None:
    one_step_dag(
        study_file,
        comparing_tasks.resolve_explanation,
        "scalewatch.workflow.explain.steps.explain",
        description="Say where the time went, between two commits, variants or node counts",
        params=forms.explain_form(study_file.study),
        max_active_runs=2,
    )


def tune_dag(study_file: StudyFile) -> None:
    one_step_dag(
        study_file,
        tasks.resolve_tuning,
        "scalewatch.workflow.tune.steps.tune",
        description="Search parameters and clocks for time or energy",
        params=forms.tune_form(study_file.study),
        max_active_runs=1,
    )


def one_step_dag(study_file: StudyFile, resolve: Any, step: str, **settings: Any) -> None:
    """Opens a run, takes one step and alerts nobody. The step names the DAG and its task."""
    name = step.rpartition(".")[2]
    with study_dag(study_file, name, **settings):
        run: Passed = resolve(str(study_file.path))
        work = step_operator(study_file.study)(task_id=name, step=step, run=run)
        tell_and_finish(run, after=work, notify=False)


def explain_culprits(study: Study, run: Passed, *, after: Any, before: XComArg) -> None:
    """Runs beside the alert, which it updates. `/scalewatch explain` asks for every case."""
    if study.source and (study.explain or study.webhook):
        explain = step_operator(study)(
            task_id="explain",
            step="scalewatch.workflow.explain.steps.explain_and_tell",
            run=run,
            planned={"key": "{{ 'all' if dag_run.conf.get('explain') else 'culprits' }}"},
        )
        after >> explain >> before


def tell_and_finish(run: Passed, *, after: Any, notify: bool = True) -> Any:
    publish: Any = tasks.publish(run)
    finish: Any = tasks.finish(run)
    for each in (publish, finish):
        each.operator.operator_extra_links = (ReportLink(),)
    after >> ([publish, tasks.notify(run)] if notify else publish) >> finish
    return finish


# A task that is starting needs its own study only.
for found in read_studies(dag_id=get_parsing_context().dag_id).usable.values():
    measuring_dag(found)
    if found.study.source:
        backfill_dag(found)
        bisect_dag(found)
    if len(found.study.variants) > 1:
        variants_dag(found)
    if found.study.explain:
        explain_dag(found)
    if found.study.tune:
        tune_dag(found)
