"""Which run of a study a DAG run is."""

import pytest
from airflow.sdk import DAG

from scalewatch.airflow import study_tasks
from scalewatch.airflow.run_ids import study_run


@pytest.mark.parametrize(("is_shared", "distinct"), [(False, 1), (True, 2)])
def test_airflows_that_share_a_store_give_their_runs_different_ids(
    simulated, tmp_path, monkeypatch, is_shared, distinct
):
    if is_shared:
        simulated.study["store"] = {"git": {"repository": str(tmp_path / "remote.git")}}
    with DAG("release"):
        finish = study_tasks(simulated.save())["finish"]
    runs = set()
    for home in ("one", "two", "one"):
        monkeypatch.setenv("SCALEWATCH_HOME", str(tmp_path / home))
        runs.add(study_run(finish, "scheduled__2026-01-01T02:00:00+00:00"))
    assert len(runs) == distinct
