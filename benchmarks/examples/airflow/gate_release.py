"""An Airflow DAG that releases a tag only if it is no slower than the last release."""

from typing import Any

from airflow.sdk import DAG, Param, task

from scalewatch.airflow import study_tasks

STUDY = "../../kernels/study.yaml"


@task
def release(verdicts: list[dict[str, Any]], params: Any = None) -> None:
    print(f"Releasing {params['tag']}: none of {len(verdicts)} series has regressed")


form = {
    "tag": Param("main", type="string", title="Tag to release"),
    "last": Param("main~1", type="string", title="Last release"),
}
with DAG("gate_release", params=form):
    gate = study_tasks(
        STUDY,
        commit="{{ params.tag }}",
        base="{{ params.last }}",
        fail_on_regression=True,
        group_id="gate",
    )
    release(gate["finish"].output)
