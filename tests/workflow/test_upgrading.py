"""A run that release 1 left unfinished: Ctrl-C came after `solve`, in the middle of `sort`."""

import shutil
from pathlib import Path

import pytest

from scalewatch.airflow.triggers import JobTrigger
from scalewatch.model.home import Home
from scalewatch.model.records import JobRecord, Measurement
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.loop import drive
from scalewatch.workflow.measure.collect import collect
from scalewatch.workflow.measure.steps import measure
from scalewatch.workflow.runs.plan import plan
from scalewatch.workflow.runs.run import Run

LEFT = Path(__file__).with_name("unfinished_in_release_1")
OLD_HOME = "/srv/scalewatch"
(RUN,) = LEFT.glob("jobs/lib/run-*")


@pytest.fixture
def study(home, tmp_path):
    shutil.copytree(LEFT, home.path)
    return shutil.copytree(RUN / "benchmarks", tmp_path / "study") / "study.yaml"


def times(home):
    rows = Store(home).records(Measurement, "lib", metric="time")
    return sorted((row.run_id == RUN.name, row.benchmark, row.value) for row in rows)


def test_the_same_command_does_the_rest(study, home, scalewatch):
    assert scalewatch("run", study, "--no-report").code == 0
    assert times(home) == [(True, "solve", 2), (True, "sort", 2)]
    assert [job.state for job in Store(home).records(JobRecord, "lib")] == [
        "cancelled",
        "completed",
    ]
    assert len(list(home.jobs.glob("lib/*/sw-*/results/*"))) == 2


def test_after_an_edit_it_is_replaced_and_what_it_finished_is_kept(study, home, scalewatch):
    study.with_name("program.sh").write_text("echo seconds 2 # mended")
    assert scalewatch("run", study, "--no-report").code == 0
    assert [each for each in times(home) if each[0]] == [(True, "solve", 2)]
    assert (False, "sort", 2) in times(home)


def test_the_paths_that_airflow_has_stored_lead_into_this_home(study, home):
    folder, (job,) = f"{OLD_HOME}/jobs/lib/{RUN.name}", RUN.glob("sw-*")
    assert JobTrigger(folder=f"{folder}/{job.name}", then="resume")._load().home == home
    run = Run.find(folder)
    drive([measure(run, each.key) for each in plan(run)])
    collect(run)
    assert times(home) == [(True, "solve", 2), (True, "sort", 2)]


def test_a_copy_that_was_made_before_the_upgrade_gets_its_own_id(study, home, tmp_path):
    (file,) = home.jobs.glob("lib/*/run.json")
    file.write_text(file.read_text().replace(OLD_HOME, str(home.path)))
    copy = Home(shutil.copytree(home.path, tmp_path / "copy"))
    assert copy.id != home.id == (LEFT / "id").read_text()
