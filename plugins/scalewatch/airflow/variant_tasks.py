"""The tasks that only a study with variants has. Like the others, they import their steps late."""

from typing import Any

from airflow.sdk import TriggerRule
from airflow.sdk.exceptions import AirflowSkipException

from scalewatch.airflow import forms
from scalewatch.airflow.plain_failures import task
from scalewatch.airflow.tasks import Planned, this_run
from scalewatch.workflow.runs.plan import planned_variants
from scalewatch.workflow.runs.run import Run, open_run


@task
def plan_builds(run: str) -> Planned:
    return [{"key": name, "label": name} for name in planned_variants(Run.find(run))]


@task(task_id="resolve")
def resolve_comparison(study_path: str, params: Any = None) -> str:
    from scalewatch.workflow.variants.pairing import for_comparison

    home, study_file, run_id = this_run(study_path)
    base, judged = forms.text(params, "against") or "", forms.text(params, "variant") or ""
    benchmarks, nodes = forms.names(params, "benchmarks"), forms.counts(params, "nodes")
    run = open_run(
        home,
        for_comparison(study_file, base, judged, benchmarks, nodes),
        run_id,
        kind="compare",
        commit=forms.text(params, "commit"),
        base_variant=base,
        benchmarks=benchmarks,
        nodes=nodes,
    )
    return run.files.reference


@task(task_id="conclude", trigger_rule=TriggerRule.ALL_DONE)
def conclude_comparison(run: str | None) -> None:
    """Stores the verdicts of those placements whose tasks got to their end."""
    if run is None:
        raise AirflowSkipException("No run was opened")
    from scalewatch.workflow.variants.compare import conclude

    conclude(Run.find(run))
