"""The home stays small, and loses nothing that is not in the store."""

import os
import shutil
import subprocess
import time

import pytest

from scalewatch.model.errors import UnreachableError
from scalewatch.model.folders import RunFolder
from scalewatch.model.records import Measurement
from scalewatch.probe.zipapp import probe_archive
from scalewatch.workflow.pruning import size_of
from support.simulated import Simulated

BULK = 10**6


def folders(library):
    return sorted(RunFolder.all_in(library.home), key=lambda each: each.run.stat().st_mtime_ns)


def age(folder, days):
    then = time.time() - days * 86400
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then))


def test_disk_use_is_flat_apart_from_the_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SCALEWATCH_KEEP_RUNS", "2")
    sizes = []
    with Simulated(tmp_path, archives=True) as library:
        library.add_bulk(BULK)
        for _ in range(8):
            library.commit()
            assert library.run().code == 0
            sizes.append(size_of(library.home.path) - size_of(library.home.store))
        assert len({row.commit for row in library.stored(Measurement)}) == 8
    assert sizes[-1] - sizes[3] < BULK / 4
    # The mirror, the data and the probe once, and the archives of two kept runs and the new one.
    assert 5 * BULK <= sizes[-1] - len(probe_archive()) < 6 * BULK


def test_prune_lists_and_removes_old_runs_and_airflows_old_logs(simulated):
    simulated.commit()
    for _ in range(3):
        simulated.run()
    first, second, third = folders(simulated)
    logs = [simulated.home.airflow_logs / f"dag_id=lib/run_id={n}/attempt=1.log" for n in "ab"]
    for log in logs:
        log.parent.mkdir(parents=True)
        log.write_text("said")
    age(first.path, 31)
    age(logs[0].parent, 31)

    assert first.reference in simulated.scalewatch("prune", "--dry-run").out
    assert first.path.exists()
    assert "Removed 1 run folder and 1 Airflow log" in simulated.scalewatch("prune").out
    assert (folders(simulated), logs[0].parent.exists()) == ([second, third], False)
    simulated.scalewatch("prune", "--runs", "1")
    assert folders(simulated) == [third]
    simulated.scalewatch("prune", "--days", "0")
    assert (folders(simulated), logs[1].exists()) == ([], True)
    assert len({row.run_id for row in simulated.stored(Measurement)}) == 3


def test_a_run_whose_results_the_store_lacks_stays(simulated):
    simulated.commit()
    simulated.run()
    shutil.rmtree(simulated.home.store)
    assert "the store lacks its results" in simulated.scalewatch("prune", "--runs", "0").out
    assert len(folders(simulated)) == 1


def test_an_unfinished_run_stays_until_it_is_given_up_and_stored(simulated, monkeypatch):
    def interrupt(run):
        raise KeyboardInterrupt

    simulated.commit()
    with monkeypatch.context() as patched:
        patched.setattr("scalewatch.workflow.measure.collect.collect", interrupt)
        assert simulated.run().code == 130
    [folder] = folders(simulated)
    assert "it is unfinished" in simulated.scalewatch("prune", "--days", "0", "--give-up").out
    age(folder.path, 400)
    assert "it is unfinished" in simulated.scalewatch("prune").out
    assert not simulated.stored(Measurement)

    assert "Gave up" in simulated.scalewatch("prune", "--runs", "0", "--give-up").out
    assert not folder.path.exists()
    assert [row.value for row in simulated.stored(Measurement, metric="time")] == [1]


def test_a_cluster_that_does_not_answer_is_asked_once_and_its_runs_stay(simulated, monkeypatch):
    asked = []

    def remove(job):
        asked.append(job)
        raise UnreachableError("no route")

    simulated.commit()
    for _ in range(2):
        simulated.run()
    monkeypatch.setattr("scalewatch.workflow.pruning.remove", remove)
    assert simulated.scalewatch("prune", "--runs", "0").code == 0
    assert (len(asked), len(folders(simulated))) == (1, 2)


def test_a_wrong_setting_is_refused_by_its_name(simulated, monkeypatch):
    monkeypatch.setenv("SCALEWATCH_KEEP_DAYS", "a week")
    done = simulated.scalewatch("prune")
    assert (done.code, "SCALEWATCH_KEEP_DAYS" in done.err) == (2, True)


def test_runs_share_a_file_only_while_its_content_and_mode_are_the_same(simulated):
    simulated.commit()
    data = simulated.file.with_name("data")
    for text, mode in (("one", 0o644), ("one", 0o644), ("two", 0o644), ("two", 0o755)):
        data.write_text(text)
        data.chmod(mode)
        simulated.run()
    kept = [folder.benchmarks / "data" for folder in folders(simulated)]
    assert [file.read_text() for file in kept] == ["one", "one", "two", "two"]
    assert [kept[0].samefile(kept[1]), kept[2].samefile(kept[3])] == [True, False]
    assert not any(map(data.samefile, kept))


@pytest.mark.slow
def test_a_job_runs_again_by_hand_and_what_it_writes_reaches_no_shared_file(library, tmp_path):
    library.commit()
    library.file.with_name("data").write_text("as shipped")
    library.set_machine("cat data; echo spoilt | tee -a data >>../../benchmarks/data")
    assert [library.run().code for _ in range(2)] == [0, 0]
    first, second = folders(library)
    [job] = second.jobs()
    assert not job.benchmarks.exists()

    elsewhere = shutil.copytree(job.path, tmp_path / "elsewhere")
    for folder in (job.path, elsewhere):
        subprocess.run(["bash", "job.sh", "--again"], cwd=folder, check=True, capture_output=True)
        assert (folder / "benchmarks/data").read_text() == "as shippedspoilt\n"
    assert (first.benchmarks / "data").samefile(second.benchmarks / "data")
    assert (first.benchmarks / "data").read_text() == "as shipped"
