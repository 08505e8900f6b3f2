"""The task that opens a study's explaining DAG. Like the others, it imports its step late."""

from typing import Any

from scalewatch.airflow import forms
from scalewatch.airflow.plain_failures import task
from scalewatch.airflow.tasks import this_run
from scalewatch.workflow.runs.run import open_run


@task(task_id="resolve")
def resolve_explanation(study_path: str, params: Any = None) -> str:
    from scalewatch.workflow.explain.steps import for_explaining

    home, study_file, run_id = this_run(study_path)
    benchmarks, nodes = forms.names(params, "benchmarks"), forms.counts(params, "nodes")
    base, variants = forms.text(params, "base"), forms.names(params, "variants")
    run = open_run(
        home,
        for_explaining(study_file, base, variants, benchmarks, nodes),
        run_id,
        kind="explain",
        commit=forms.text(params, "commit"),
        base=base,
        base_variant=next(iter(variants), None),
        benchmarks=benchmarks,
        nodes=nodes,
    )
    return run.files.reference
