"""An Airflow DAG that writes a study's scaling table as Parquet whenever it has new results."""

from pathlib import Path
from typing import Any

from airflow.sdk import DAG, task

from scalewatch.airflow import study_asset

STUDY = "kernels"
EXPORT = Path("~/exports/scaling.parquet").expanduser()


@task
def export(triggering_asset_events: Any = None) -> str:
    import scalewatch

    for event in triggering_asset_events.get(study_asset(STUDY), []):
        print("Run {run} at {commit}: {outcome}".format(**event.extra))
    EXPORT.parent.mkdir(parents=True, exist_ok=True)
    draft = EXPORT.with_suffix(".draft")
    scalewatch.read("scaling", study=STUDY).to_parquet(draft)
    draft.replace(EXPORT)  # Readers never see half a file.
    return str(EXPORT)


with DAG("export_results", schedule=[study_asset(STUDY)], max_active_runs=1):
    export()
