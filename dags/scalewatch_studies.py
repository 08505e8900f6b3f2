"""The Airflow DAGs of each study file in the folder SCALEWATCH_STUDIES.

Each has the tasks of one kind of run, whose stages are in that kind's `workflow/*/kind.py`.
"""

from airflow.sdk import CronTriggerTimetable, get_parsing_context

from scalewatch.airflow import forms
from scalewatch.airflow.dag_settings import study_dag
from scalewatch.airflow.studies import read_studies
from scalewatch.airflow.tasks import run_tasks
from scalewatch.study.file import StudyFile
from scalewatch.workflow.backfill.kind import BACKFILL
from scalewatch.workflow.bisect.kind import BISECT
from scalewatch.workflow.explain.kind import EXPLAIN
from scalewatch.workflow.judge.kind import HISTORY
from scalewatch.workflow.size.kind import SIZE
from scalewatch.workflow.tune.kind import TUNE
from scalewatch.workflow.variants.kind import VARIANTS


def dags_of(study_file: StudyFile) -> None:
    study = study_file.study
    with study_dag(
        study_file,
        description="Measure one commit at every placement, and judge it",
        # Without a start date, a new study waits for its next tick instead of running the last.
        schedule=CronTriggerTimetable(study.schedule, timezone="UTC") if study.schedule else None,
        params=forms.measuring_form(study),
        max_active_runs=4,
    ):
        run_tasks(study_file, HISTORY, forms.measuring_request)

    if study.source:
        # A DAG of its own, so that merges never queue behind old commits.
        with study_dag(
            study_file,
            "backfill",
            description="Measure old commits, several to a job",
            params=forms.backfill_form(study),
            max_active_runs=1,
        ):
            run_tasks(study_file, BACKFILL, forms.backfill_request, run_prefix="backfill")

        with study_dag(
            study_file,
            "bisect",
            description="Name the commit that made it worse",
            params=forms.bisect_form(study),
            max_active_runs=2,
        ):
            run_tasks(study_file, BISECT, forms.bisect_request, run_prefix="bisect")

    if len(study.variants) > 1:
        with study_dag(
            study_file,
            "variants",
            description="Judge one variant against another",
            params=forms.variants_form(study),
            max_active_runs=2,
        ):
            run_tasks(study_file, VARIANTS, forms.variants_request, run_prefix="variants")

    if study.explain:
        with study_dag(
            study_file,
            "explain",
            description="Say where the time went, between two commits, variants or node counts",
            params=forms.explain_form(study),
            max_active_runs=2,
        ):
            run_tasks(study_file, EXPLAIN, forms.explain_request, run_prefix="explain")

    with study_dag(
        study_file,
        "size",
        description="Measure ever more nodes, and say how many to ask for",
        params=forms.size_form(study),
        max_active_runs=1,
    ):
        run_tasks(study_file, SIZE, forms.size_request, run_prefix="size")

    if study.tune:
        with study_dag(
            study_file,
            "tune",
            description="Search parameters and clocks for time or energy",
            params=forms.tune_form(study),
            max_active_runs=1,
        ):
            run_tasks(study_file, TUNE, forms.tune_request, run_prefix="tune")


# A task that is starting needs its own study only.
for found in read_studies(dag_id=get_parsing_context().dag_id).usable.values():
    dags_of(found)
