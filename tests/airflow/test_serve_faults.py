"""Jobs that are lost, and tasks that are marked failed or cleared, on `scalewatch serve`."""

import json
from contextlib import suppress

import psutil
import pytest

from scalewatch.model.records import Finding
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from support.airflow_server import wait_for
from support.served import rows

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def _parsed(airflow):
    airflow.wait_for_dags("gated", "scalewatch_housekeeping")


def counting(rows):
    """By status, whether each row is part of the history."""
    return {status: list(own.position.notna()) for status, own in rows.groupby("status")}


def test_a_lost_job_is_repeated_and_a_cleared_task_measures_afresh(airflow, gate):
    run_id = airflow.trigger("gated")
    wait_for((gate / "starts").read_text, "the first launch")
    status = json.loads((airflow.jobs("gated")[-1].folder / ".status.json").read_text())
    supervisor = psutil.Process(int(status["scheduler_id"]))
    for process in [supervisor, *supervisor.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):  # Some end with their parent.
            process.kill()
    wait_for(lambda: (gate / "starts").read_text() == "..", "the second launch")
    (gate / "go").write_text("fail")
    assert airflow.finish("gated", run_id) == "failed"
    assert list(rows(airflow, "gated", run_id).status) == ["failed"]
    assert "told to fail" in airflow.log(airflow.task("gated", run_id, "finish"))

    (gate / "go").write_text("")
    airflow.clear(airflow.task("gated", run_id, "measure"))
    airflow.succeed("gated", run_id)
    assert (gate / "starts").read_text() == "....."  # Judging launched the failure twice more.
    assert counting(rows(airflow, "gated", run_id)) == {"failed": [False], "ok": [True]}
    replaced = rows(airflow, "gated", run_id).set_index("status").replaced
    assert replaced.to_dict() == {"failed": True, "ok": False}


@pytest.mark.parametrize("marked", ["task", "run"])
def test_marking_failed_cancels_the_job_and_leaves_each_case_an_outcome(airflow, gate, marked):
    run_id = airflow.trigger("gated")
    wait_for((gate / "starts").read_text, "the launch")
    task = airflow.wait_for_task("gated", run_id, "measure", "deferred")
    if marked == "task":
        airflow.mark(task, "failed")
        assert airflow.finish("gated", run_id) == "failed"
    else:
        # A scheduler that is just looking at the run may call it a success, for its skipped tasks.
        airflow.call("PATCH", "dags", "gated", "dagRuns", run_id, json={"state": "failed"})
        airflow.succeed("scalewatch_housekeeping", airflow.trigger("scalewatch_housekeeping"))
    assert airflow.task("gated", run_id, "measure")["state"] == "failed"
    assert airflow.job_of(task).ending().state == "cancelled"
    [error] = rows(airflow, "gated", run_id).error
    assert "cancelled" in error


def test_a_task_marked_failed_blames_no_commit_and_once_cleared_only_its_last_try_counts(
    served, airflow, gate
):
    def results():
        return StudyResults(Store(airflow.home), "judged")

    airflow.wait_for_dags("judged", "judged_backfill")
    (gate / "go").touch()
    airflow.succeed("judged_backfill", airflow.trigger("judged_backfill", range="..main~1"))
    (gate / "go").unlink()
    (gate / "starts").write_text("")

    run_id = airflow.trigger("judged")
    wait_for((gate / "starts").read_text, "the second benchmark's launch")
    airflow.mark(airflow.wait_for_task("judged", run_id, "measure", "deferred"), "failed")
    assert airflow.finish("judged", run_id) == "failed"
    failures = results().of_run(run_id).failures
    assert [(row.benchmark, row.cause) for row in failures] == [("gated", "cancelled")]
    assert not Store(airflow.home).records(Finding, "judged")

    (gate / "go").touch()
    airflow.clear(airflow.task("judged", run_id, "measure"))
    airflow.succeed("judged", run_id)
    verdicts = [(v.benchmark, v.outcome) for v in results().verdicts() if v.metric == "time"]
    assert sorted(verdicts) == [("gated", "unchanged"), ("quick", "unchanged")]
    assert results().of_run(run_id).failures == []
    assert "cancelled" not in airflow.log(airflow.task("judged", run_id, "finish"))
    assert not Store(airflow.home).records(Finding, "judged")


def test_marking_a_backfill_failed_stores_and_shows_what_its_job_had_finished(
    served, airflow, gate
):
    airflow.wait_for_dags("hooked_backfill")
    run_id = airflow.trigger("hooked_backfill", range="..main")
    wait_for((gate / "starts").read_text, "the last commit's launch")
    airflow.mark(airflow.wait_for_task("hooked_backfill", run_id, "backfill", "deferred"), "failed")
    assert airflow.finish("hooked_backfill", run_id) == "failed"
    assert airflow.jobs("hooked")[-1].ending().state == "cancelled"
    stored = rows(airflow, "hooked", f"backfill-{run_id}")
    assert sorted(stored.commit[stored.status == "ok"]) == sorted(served.commits[:2])
    report = [file for file in airflow.home.report.rglob("*") if file.is_file()]
    assert any(f"backfill-{run_id}".encode() in file.read_bytes() for file in report)


def test_a_run_whose_build_task_failed_is_no_gap_and_can_be_cleared(airflow):
    with airflow.paused("library"):
        run_id = airflow.trigger("library", benchmarks=["always"])
        airflow.mark(airflow.task("library", run_id, "build"), "failed")
    assert airflow.finish("library", run_id) == "failed"
    assert list(rows(airflow, "library", run_id).status) == ["failed"]
    airflow.clear(airflow.task("library", run_id, "build"))
    airflow.succeed("library", run_id)
    assert counting(rows(airflow, "library", run_id)) == {"failed": [False], "ok": [True]}
