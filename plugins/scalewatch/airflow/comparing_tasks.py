"""The tasks of the DAGs that compare variants or explain. They too import their steps late."""

from collections.abc import Callable
from functools import partial
from typing import Any

from airflow.sdk import TriggerRule
from airflow.sdk.exceptions import AirflowSkipException

from scalewatch.airflow import forms
from scalewatch.airflow.plain_failures import task
from scalewatch.airflow.tasks import this_run
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.run import Run, open_run


@task(task_id="resolve")
def resolve_comparison(study_path: str, params: Any = None) -> str:
    from scalewatch.workflow.variants.pairing import for_comparison

    base, judged = forms.text(params, "against") or "", forms.text(params, "variant") or ""
    narrow = partial(for_comparison, base=base, judged=judged)
    return _open(study_path, params, narrow, kind="compare", base_variant=base)


@task(task_id="resolve")
def resolve_explanation(study_path: str, params: Any = None) -> str:
    from scalewatch.workflow.explain.steps import for_explaining

    base, variants = forms.text(params, "base"), forms.names(params, "variants")
    if base or len(variants) != 2:
        variants = []  # Then they only narrow the study, as in the other forms.
    narrow = partial(for_explaining, base=base, variants=variants)
    base_variant = next(iter(variants), None)
    return _open(study_path, params, narrow, kind="explain", base=base, base_variant=base_variant)


def _open(study_path: str, params: Any, narrow: Callable[..., StudyFile], **settings: Any) -> str:
    """Opens a run of the form's commit and cases. `narrow` checks them against the other side."""
    home, study_file, run_id = this_run(study_path)
    benchmarks, nodes = forms.names(params, "benchmarks"), forms.counts(params, "nodes")
    run = open_run(
        home,
        narrow(study_file, benchmarks=benchmarks, nodes=nodes),
        run_id,
        commit=forms.text(params, "commit"),
        benchmarks=benchmarks,
        nodes=nodes,
        **settings,
    )
    return run.files.reference


@task(task_id="conclude", trigger_rule=TriggerRule.ALL_DONE)
def conclude_comparison(run: str | None) -> None:
    """Stores the verdicts of those placements whose tasks got to their end."""
    if run is None:
        raise AirflowSkipException("No run was opened")
    from scalewatch.workflow.variants.compare import conclude

    conclude(Run.find(run))
