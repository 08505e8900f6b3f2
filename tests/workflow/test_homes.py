"""A home that is moved or copied while one of its runs is unfinished."""

import shutil
import subprocess

import pytest

from scalewatch.clusters import jobs
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.identities import JobName
from scalewatch.model.records import JobRecord
from scalewatch.workflow.housekeeping import cancel_orphans
from scalewatch.workflow.pruning import Keep, prune
from support.gated import outcomes, start_run, wait_at_the_gate
from support.jobs import wait_until

BOTH = [("solve", "ok"), ("sort", "ok")]


@pytest.fixture
def switch(monkeypatch):
    def switch(library, path):
        monkeypatch.setenv("SCALEWATCH_HOME", str(path))
        library.home = Home.find()

    return switch


@pytest.fixture(params=["in place", "in a workdir"])
def killed(request, gated, tmp_path):
    """Its job is still waiting at the gate."""
    if request.param == "in a workdir":
        gated.study["cluster"] = {"workdir": str(tmp_path / "work")}
    process = start_run(gated)
    process.kill()
    process.wait()
    return gated


def contents(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files}


def test_a_moved_home_keeps_its_id_and_a_copy_gets_its_own(home, tmp_path):
    original = home.id
    shutil.copytree(home.path, tmp_path / "copy")
    home.path.rename(tmp_path / "moved")
    assert Home(tmp_path / "moved").ids == [original]
    assert Home(tmp_path / "copy").id != original
    assert Home(tmp_path / "copy").ids == [original, Home(tmp_path / "copy").id]


def test_a_jobs_name_keeps_its_spelling():
    text = "sw-0a1b2c-pull-request-0123456789ab-2-1"
    assert JobName.parse(text) == JobName("0a1b2c", "pull_request", "0123456789ab", 2, 1)
    assert str(JobName.parse(text)) == text
    assert JobName.parse("sw-0a1b2c-doctor-12345678") is None


@pytest.mark.slow
def test_no_state_file_names_the_home(killed):
    path = str(killed.home.path).encode()
    # The probe's scratch files name the ranks' folders, and die with the job.
    files = contents(killed.home.path).items()
    assert [file for file, text in files if path in text and "scratch" not in file.parts] == []


@pytest.mark.slow
def test_a_copy_finishes_and_prunes_the_run_without_touching_the_original(killed, switch, tmp_path):
    original = killed.home
    (job,) = [Job.load(each.path) for run in RunFolder.all_in(original) for each in run.jobs()]
    shutil.copytree(original.path, tmp_path / "copy")
    before = contents(original.path, tmp_path / "work")

    switch(killed, tmp_path / "copy")
    assert cancel_orphans(killed.home, lambda _: True) == []
    killed.set_machine("")  # The original's launch has read it already, and goes on waiting.
    assert killed.run().code == 0
    assert outcomes(killed) == BOTH
    assert len(prune(killed.home, Keep(days=-1)).removed) == 1
    assert contents(original.path, tmp_path / "work") == before
    assert jobs.active_job_names(original, job.cluster) == {job.name}

    switch(killed, original.path)
    killed.gate.touch()
    assert killed.run().code == 0
    assert outcomes(killed) == BOTH
    assert [each.state for each in killed.stored(JobRecord)] == ["completed"]


@pytest.mark.slow
def test_a_moved_home_finishes_its_run_and_leaves_nothing_behind(killed, switch, tmp_path):
    before = killed.home.path
    before.rename(tmp_path / "moved")
    switch(killed, tmp_path / "moved")
    if "cluster" in killed.study:  # In a workdir the job goes on, and is found again.
        killed.gate.touch()
        assert killed.run().code == 0
        assert killed.starts.read_text().split() == ["solve", "sort"]
    else:
        process = start_run(killed)
        wait_at_the_gate(killed, times=2)
        killed.gate.touch()
        assert process.wait() == 0
        assert killed.starts.read_text().split() == ["solve", "sort", "sort"]
    assert outcomes(killed) == BOTH
    assert not before.exists()


@pytest.mark.slow
def test_a_job_that_ends_while_its_home_is_away_blames_no_case(gated, switch, tmp_path):
    process = start_run(gated)
    process.kill()
    process.wait()
    (job,) = [Job.load(each.path) for run in RunFolder.all_in(gated.home) for each in run.jobs()]
    gated.home.path.rename(tmp_path / "moved")
    switch(gated, tmp_path / "moved")
    gated.gate.touch()
    wait_until(lambda: not jobs.active_job_names(gated.home, job.cluster))
    assert gated.run().code == 0
    assert outcomes(gated) == BOTH
    assert not job.home.path.exists()


@pytest.mark.slow
def test_a_move_in_the_middle_of_a_build_ends_its_job_and_builds_again(library, switch, tmp_path):
    begun = tmp_path / "begun"
    wait_once = f"if [ ! -e {begun} ]; then touch {begun}; sleep 600; fi"
    library.study["source"]["build"] = f'{wait_once}; cp costs.sh "$SCALEWATCH_PREFIX"'
    library.commit()
    process = subprocess.Popen(["scalewatch", "run", library.save(), "--no-report"])
    wait_until(begun.exists)
    process.kill()
    process.wait()
    before = library.home.path
    switch(library, before.rename(tmp_path / "moved"))
    assert library.run().code == 0
    assert sorted(job.state for job in library.stored(JobRecord)) == [
        "completed",
        "completed",
        "lost",
    ]
    assert not before.exists()


def test_a_build_is_made_again_after_a_move_since_it_holds_its_path(simulated, switch, tmp_path):
    simulated.study["source"]["build"] = "make"
    simulated.commit()
    assert (simulated.run().code, simulated.run().code, simulated.cluster.builds) == (0, 0, 1)
    simulated.home.path.rename(tmp_path / "moved")
    switch(simulated, tmp_path / "moved")
    assert (simulated.run().code, simulated.cluster.builds) == (0, 2)
