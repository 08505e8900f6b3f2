"""The public operators in anyone's DAG, and their faults, on a real scheduler and triggerer."""

import os
import re
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest

from scalewatch.airflow.embedded.server import EmbeddedAirflow
from scalewatch.airflow.embedded.settings import dags_folder
from scalewatch.clusters import jobs
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from support.airflow_server import Driver, wait_for, write_study
from support.repository import Repository

pytestmark = pytest.mark.slow
on_each_scheduler = pytest.mark.parametrize("dag_id", ["gated", "gated_on_slurm"], indirect=True)


def _add_the_examples(folder):
    """Points the shipped example DAGs at a study whose last commit takes twice as long."""
    repository = Repository(folder / "library")
    for cost in (1, 1.0, 2):
        repository.commit(f"Cost {cost}", {"cost": str(cost)})
    prints = ["sh", "-c", 'echo seconds $(cat "$SCALEWATCH_CHECKOUT/cost")']
    study = write_study(
        folder,
        "kernels",
        source={"repository": str(repository.path)},
        metrics={"time": {"pattern": r"seconds (\S+)"}, "memory": {"alert": False}},
        benchmarks=[{"name": "b", "command": prints, "rounds": 1, "warmup": 0}],
    )
    for example in (Path(__file__).parents[2] / "benchmarks/examples/airflow").glob("*.py"):
        text = example.read_text().replace("../../kernels/study.yaml", f"../{study.parent.name}")
        (folder / "dags" / example.name).write_text(
            text.replace("~", str(folder), "export" in text)
        )


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    (folder / "studies").mkdir()
    for source in (dags_folder(), Path(__file__).parent / "dags"):
        shutil.copytree(source, folder / "dags", dirs_exist_ok=True)
    _add_the_examples(folder)
    # Assets need the scheduler to start runs, but housekeeping must start only when a test says so.
    housekeeping = folder / "dags" / "scalewatch_housekeeping.py"
    housekeeping.write_text(re.sub(r"schedule=.*", "schedule=None,", housekeeping.read_text()))
    embedded = EmbeddedAirflow(Home(folder / "home"), folder / "studies", 0, dags=folder / "dags")
    embedded.settings = {
        # A link that only the tests which need Slurm make.
        "SLURM_CONF": str(folder / "slurm.conf"),
        # How long a killed triggerer keeps its triggers.
        "AIRFLOW__TRIGGERER__TRIGGERER_HEALTH_CHECK_THRESHOLD": "12",
    }
    with embedded.running():
        yield embedded


@pytest.fixture(scope="module")
def airflow(services):
    driver = Driver(services.url, services.password, services.home)
    driver.wait_for_dags("commands", "scalewatch_housekeeping")
    yield driver
    for file in services.home.jobs.glob("*/*/*/submission.json"):
        jobs.cancel(Job.load(file.parent))


@pytest.fixture(scope="module")
def commands(airflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    run_id = airflow.trigger("commands", folder=str(folder))
    airflow.finish("commands", run_id)
    tasks = airflow.tasks("commands", run_id)
    return {task["task_id"]: task | {"log": airflow.log(task), "folder": folder} for task in tasks}


@pytest.fixture
def dag_id(request, services):
    link = Path(services.settings["SLURM_CONF"])
    if request.param == "gated_on_slurm":
        conf = request.getfixturevalue("slurm").conf
        link.unlink(missing_ok=True)
        link.symlink_to(conf)
    return request.param


def test_the_next_task_gets_the_jobs_facts_and_the_files_that_it_named(airflow, tmp_path):
    run_id = airflow.trigger("facts", folder=str(tmp_path))
    airflow.succeed("facts", run_id)
    facts = airflow.returned(airflow.task("facts", run_id, "writes"))
    assert set(facts) == {"folder", "job_id", "state", "exit_code", "seconds", "nodes", "energy"}
    assert (facts["state"], facts["nodes"], facts["seconds"] >= 0) == ("completed", 1, True)
    read_back = airflow.returned(airflow.task("facts", run_id, "read_back"))
    assert read_back == [["a b/1.dat", "x2.dat"], [0, 0]]


def test_a_study_gates_a_release_and_its_asset_starts_an_export(services, airflow):
    airflow.wait_for_dags("gate_release", "export_results")
    clean = airflow.trigger("gate_release", tag="main~1", last="main~2")
    slower = airflow.trigger("gate_release")
    unknown = airflow.trigger("gate_release", tag="v9")
    airflow.succeed("gate_release", clean)
    assert "Releasing main~1" in airflow.log(airflow.task("gate_release", clean, "release"))
    for run_id in (slower, unknown):
        assert airflow.finish("gate_release", run_id) == "failed"
        assert airflow.task("gate_release", run_id, "release")["state"] == "upstream_failed"
    verdicts = airflow.returned(airflow.task("gate_release", slower, "gate.finish"))
    assert [each["outcome"] for each in verdicts if each["metric"] == "time"] == ["regressed"]
    link = airflow.links(airflow.task("gate_release", unknown, "gate.finish"))["Report"]
    assert "unstored=" in link
    assert "v9" in link

    events = airflow.call("GET", "assets", "events", params={"source_dag_id": "gate_release"})
    outcomes = {each["extra"]["run"]: each["extra"]["outcome"] for each in events["asset_events"]}
    assert outcomes == {
        f"gate_release-gate-{clean}": "passed",
        f"gate_release-gate-{slower}": "regressed",
    }
    first, *_ = wait_for(lambda: airflow.runs("export_results"), "the asset to start the export")
    airflow.succeed("export_results", first["dag_run_id"])
    assert "efficiency" in pd.read_parquet(services.home.path.parent / "exports/scaling.parquet")


class Gated:
    """A run whose one job waits until it is let go."""

    def __init__(self, airflow, folder, dag_id="gated"):
        self.airflow, self.folder, self.dag_id = airflow, folder, dag_id
        folder.mkdir(exist_ok=True)
        self._earlier = airflow.jobs(dag_id)
        self.run_id = airflow.trigger(dag_id, folder=str(folder))

    @property
    def starts(self):
        file = self.folder / "starts"
        return len(file.read_text()) if file.exists() else 0

    @property
    def jobs(self):
        return [job for job in self.airflow.jobs(self.dag_id) if job not in self._earlier]

    def watched(self, state="deferred"):
        """The task, once the job's output shows that it is being followed."""
        task = self.airflow.wait_for_task(self.dag_id, self.run_id, "job", state)
        wait_for(lambda: "\nwaiting" in self.airflow.log(task), "the output of a running job")
        return task

    def succeed(self):
        (self.folder / "go").touch()
        self.airflow.succeed(self.dag_id, self.run_id)


def ending_of(job):
    return wait_for(job.ending, f"the end of {job.name}").state


@contextmanager
def killed(services, *names):
    for name in names:
        os.killpg(services.processes[name].pid, signal.SIGKILL)
        services.processes[name].wait()
    try:
        yield
    finally:
        for name in names:
            services.start(name)


def test_every_ranks_output_reaches_the_task_log(commands):
    assert commands["hello"]["state"] == "success"
    assert "rank 0 of 2" in commands["hello"]["log"]
    assert "rank 1 of 2" in commands["hello"]["log"]


def test_a_burst_of_output_reaches_the_task_log_to_its_last_line(commands):
    assert "\n3000 " in commands["talkative"]["log"]
    assert "ended: completed" in commands["talkative"]["log"]


def test_a_string_is_split_but_meets_no_shell(commands):
    assert "\ntwo  words $HOME 100%s" in commands["string"]["log"]


def test_a_failing_command_fails_its_task_with_the_exit_code(commands):
    assert commands["fails"]["state"] == "failed"
    assert "\nsorry" in commands["fails"]["log"]
    assert "exit code 7" in commands["fails"]["log"]


def test_a_retry_runs_a_failed_command_again(commands):
    assert (commands["fails_once"]["state"], commands["fails_once"]["try_number"]) == ("success", 2)


def test_a_misspelt_cluster_key_fails_at_once_with_a_suggestion(commands):
    assert (commands["typo"]["state"], commands["typo"]["try_number"]) == ("failed", 1)
    assert "partition" in commands["typo"]["log"]


def test_an_operator_that_may_not_defer_waits_on_its_worker(commands):
    assert commands["undeferred"]["state"] == "success"
    assert "\non a worker" in commands["undeferred"]["log"]
    assert "DEFERRED" not in commands["undeferred"]["log"]


def test_success_callbacks_and_outlets_work(airflow, commands):
    wait_for((commands["callback"]["folder"] / "callback").exists, "the callback")
    events = airflow.call("GET", "assets", "events", params={"source_dag_id": "commands"})
    assert events["total_entries"] == 1


def test_jobs_that_end_at_once_need_no_retry(airflow):
    run_id = airflow.trigger("instant")
    airflow.succeed("instant", run_id)
    assert [task["try_number"] for task in airflow.tasks("instant", run_id)] == [1] * 8


def test_execution_timeout_cancels_the_job_of_a_deferred_task(airflow):
    assert airflow.finish("deadline", airflow.trigger("deadline")) == "failed"
    assert [ending_of(job) for job in airflow.jobs("deadline")] == ["cancelled"]


@pytest.mark.parametrize(
    ("dag_id", "state"),
    [("gated", "deferred"), ("gated_on_slurm", "deferred"), ("gated_on_worker", "running")],
    indirect=["dag_id"],
)
def test_marking_a_task_failed_cancels_its_job(airflow, tmp_path, dag_id, state):
    run = Gated(airflow, tmp_path, dag_id)
    airflow.mark(run.watched(state), "failed")
    assert [ending_of(job) for job in run.jobs] == ["cancelled"]
    cluster = run.jobs[0].cluster
    wait_for(lambda: not jobs.active_job_names(airflow.home, cluster), "its processes to go")


def test_the_id_of_a_deleted_run_runs_its_command_again(airflow, tmp_path):
    (tmp_path / "go").touch()
    run = {"dag_run_id": "twice", "logical_date": None, "conf": {"folder": str(tmp_path)}}
    for _ in range(2):
        airflow.call("POST", "dags", "gated", "dagRuns", json=run)
        airflow.succeed("gated", "twice")
        airflow.http.delete("/api/v2/dags/gated/dagRuns/twice").raise_for_status()
        for ending in airflow.home.jobs.glob("gated/twice/*/ending.json"):
            os.utime(ending, (0, 0))  # Long ago, beyond what clocks may differ by.
    assert (tmp_path / "starts").read_text() == "\n\n"


@on_each_scheduler
def test_clearing_cancels_the_job_and_starts_another(airflow, tmp_path, dag_id):
    run = Gated(airflow, tmp_path, dag_id)
    airflow.clear(run.watched())
    wait_for(lambda: run.starts == 2, "the second job")
    run.succeed()
    assert [ending_of(job) for job in run.jobs] == ["cancelled", "completed"]


def test_a_retry_reattaches_after_the_task_is_killed(airflow, tmp_path):
    run = Gated(airflow, tmp_path, "gated_on_worker")
    psutil.Process(run.watched("running")["pid"]).kill()
    wait_for(lambda: airflow.task(run.dag_id, run.run_id, "job")["try_number"] == 2, "the retry")
    run.watched("running")
    run.succeed()
    assert (run.starts, len(run.jobs)) == (1, 1)


@on_each_scheduler
def test_a_job_outlives_the_scheduler_and_the_triggerer(services, airflow, tmp_path, dag_id):
    run = Gated(airflow, tmp_path, dag_id)
    run.watched()
    with killed(services, "scheduler", "triggerer"):
        assert run.jobs[0].ending() is None
    run.succeed()
    assert (run.starts, len(run.jobs)) == (1, 1)


def test_no_orphan_is_left_by_a_triggerer_that_was_down(services, airflow, tmp_path):
    runs = [Gated(airflow, tmp_path / name) for name in ("marked", "cleared", "wanted")]
    tasks = [airflow.wait_for_task("gated", run.run_id, "job", "deferred") for run in runs]
    marked, cleared, wanted = (airflow.job_of(task) for task in tasks)
    # As `scalewatch run` would start it: no task waits for it, and it is no orphan.
    by_hand = Job(
        name=f"{airflow.home.job_prefix}by-hand",
        home=airflow.home,
        folder=airflow.home.jobs / "by" / "hand" / f"{airflow.home.job_prefix}by-hand",
        cluster=Cluster(),
        placement=Placement(),
        command=("sleep", "3000"),
    )
    jobs.start(by_hand)
    with killed(services, "triggerer"):
        airflow.mark(tasks[0], "failed")
        airflow.clear(tasks[1])
        assert ending_of(cleared) == "cancelled"
        assert marked.ending() is None
        airflow.succeed("scalewatch_housekeeping", airflow.trigger("scalewatch_housekeeping"))
        assert marked.ending().state == "cancelled"
        assert {wanted.name, by_hand.name} <= jobs.active_job_names(airflow.home, Cluster())
