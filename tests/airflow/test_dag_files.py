"""The DAG files in an Airflow of the user's own, parsed and run by `dag.test()`."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import scalewatch
from scalewatch.airflow.embedded.settings import dags_folder
from scalewatch.model.home import Home
from scalewatch.model.records import VerdictRecord
from scalewatch.store.store import Store
from support.airflow_server import write_study
from support.airflow_studies import write_studies

pytestmark = pytest.mark.slow

OPENING = """\
import json, os, sys
from airflow.dag_processing.dagbag import DagBag
dags = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"]).dags
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("own-airflow")


@pytest.fixture(scope="module")
def evaluate(folder):
    """Runs lines of Python beside the parsed DAGs, and returns their `answer`."""
    studies, _, _ = write_studies(folder)
    shutil.copytree(dags_folder(), folder / "dags")
    shutil.copy(Path(__file__).parent / "dags" / "anyones_dags.py", folder / "dags")
    manual = (Path(__file__).parents[2] / "docs" / "airflow.md").read_text()
    (folder / "dags" / "example.py").write_text(manual.split("```python")[1].split("```")[0])
    settings = {
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        # As for someone who takes the checkout as AIRFLOW_HOME.
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(Path(__file__).parents[2] / "plugins"),
        "SCALEWATCH_HOME": str(folder / "home"),
        "SCALEWATCH_STUDIES": str(studies),
    }

    def run(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    def evaluate(code):
        closing = f"json.dump(answer, open({str(folder / 'answer')!r}, 'w'))"
        run("-c", f"{OPENING}{textwrap.dedent(code)}\n{closing}")
        return json.loads((folder / "answer").read_text())

    run("-m", "airflow", "db", "migrate")
    return evaluate


@pytest.fixture(scope="module")
def parsed(evaluate):
    return evaluate("""
        from airflow import plugins_manager
        from airflow.providers_manager import ProvidersManager
        from airflow.sdk.module_loading import import_string
        from airflow.serialization.encoders import coerce_to_core_timetable
        from airflow.timetables.base import TimeRestriction
        import pendulum, scalewatch.workflow.measure.stages, unittest.mock

        answer = {"plugins": [each["name"] for each in plugins_manager.get_plugin_info()]}
        answer["plugin_errors"] = plugins_manager.get_import_errors()
        answer["providers"] = list(ProvidersManager().providers)
        answer["heavy"] = sorted({"pandas", "pyarrow", "torch", "scipy"} & set(sys.modules))
        answer["example"] = {task.task_id: task.task_type for task in dags["solve"].tasks}
        library = dags["library"]
        answer["form"] = {name: library.params.get_param(name).schema for name in library.params}
        noon = pendulum.datetime(2030, 1, 1, 12)
        with unittest.mock.patch("airflow.timetables.trigger.utcnow", lambda: noon):
            first = coerce_to_core_timetable(library.timetable).next_dagrun_info(
                last_automated_data_interval=None,
                restriction=TimeRestriction(library.start_date, None, library.catchup),
            )
        answer["first_run"] = first.run_after.isoformat()
        steps = {
            getattr(task, "partial_kwargs", vars(task)).get("function")
            for dag in dags.values() for task in dag.tasks
        }
        answer["steps"] = sorted(import_string(step).__name__ for step in steps - {None})
    """)


def test_airflow_finds_the_provider_and_the_plugin_once(parsed):
    assert (parsed["plugins"], parsed["plugin_errors"]) == (["scalewatch"], {})
    assert "scalewatch" in parsed["providers"]


def test_the_dags_the_plugin_and_the_measuring_step_import_nothing_heavy(parsed):
    assert parsed["heavy"] == []


def test_every_function_that_the_dags_name_exists(parsed):
    assert parsed["steps"] == [
        *("backfill", "bisect", "build", "confirm", "explain", "explain_and_tell"),
        *("find_knees", "measure", "tune"),
    ]


def test_the_form_offers_the_studys_benchmarks_and_node_counts(parsed):
    assert list(parsed["form"]) == [
        "commit",
        "benchmarks",
        "nodes",
        "trial",
        "measure_only",
        "failed",
    ]
    assert parsed["form"]["benchmarks"]["examples"] == ["always", "nightly"]
    assert parsed["form"]["nodes"]["examples"] == ["1"]


def test_the_manuals_example_is_a_dag(parsed):
    assert parsed["example"] == {"check": "MpirunOperator", "solve": "SlurmOperator"}


def test_a_new_study_waits_for_its_next_tick(parsed):
    assert parsed["first_run"] == "2030-01-02T02:00:00+00:00"


def test_a_study_and_the_operators_run_under_dag_test(evaluate, folder):
    states = evaluate(f"""
        conf = {{"folder": {str(folder)!r}}}
        runs = [dags["library"].test(), dags["commands"].test(run_conf=conf)]
        answer = [{{ti.task_id: ti.state for ti in run.get_task_instances()}} for run in runs]
    """)
    assert states[0]["finish"] == "success"
    assert {name for name, state in states[1].items() if state != "success"} == {"fails", "typo"}
    measured = scalewatch.read(home=folder / "home").query(
        "metric == 'version' and purpose == 'history'"
    )
    assert dict(zip(measured.benchmark, measured.value, strict=True)) == {"always": 3, "nightly": 3}


def test_the_slurm_operator_spans_nodes_and_fails_a_job_that_can_never_start(
    evaluate, folder, slurm
):
    states = evaluate("""
        answer = [(ti.task_id, ti.state) for ti in dags["slurm"].test().get_task_instances()]
    """)
    assert sorted(states) == [["hello", "success"], ["hello", "success"], ["too_many", "failed"]]
    output = "".join(log.read_text() for log in folder.glob("home/jobs/slurm/*/*/output.log"))
    assert all(line in output for line in ("rank 0 of 1", "rank 0 of 4", "rank 3 of 4"))


def test_the_variants_dag_builds_both_and_judges_one_against_the_other(evaluate, folder):
    command = ["sh", "-c", "echo seconds $COST"]
    write_study(
        folder / "my studies",
        "compilers",
        variants={"a": {"env": {"COST": 1}}, "b": {"env": {"COST": 2}}},
        metrics={"time": {"pattern": r"seconds (\S+)"}, "memory": {"tolerance": "900%"}},
        benchmarks=[{"name": "solve", "command": command, "rounds": 1, "warmup": 0}],
    )
    states = evaluate("""
        run = dags["compilers_variants"].test()
        answer = [(ti.task_id, ti.state) for ti in run.get_task_instances()]
    """)
    assert {state for _, state in states} == {"success"}
    assert [task for task, _ in states].count("build") == 2
    (verdict,) = Store(Home(folder / "home")).records(VerdictRecord, "compilers", metric="time")
    assert (verdict.variant, verdict.outcome, verdict.ratio) == ("b", "regressed", pytest.approx(2))
