"""Only what scalewatch made is removed or replaced, wherever the home and the site are."""

import json
import os
import shutil
import time

import pytest

from scalewatch.airflow.embedded.folder import make_folder
from scalewatch.model.errors import InputError
from scalewatch.model.folders import RunFolder
from scalewatch.probe.driver.builds import _evict
from scalewatch.probe.driver.log import Log
from scalewatch.probe.ownership import MARK, mark
from scalewatch.workflow.pull_request_homes import new_home


def write(root, *names, text="precious"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return [root / name for name in names]


def age(folder, days=40):
    then = time.time() - days * 86400
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then), follow_symlinks=False)


def test_a_home_that_the_user_already_had_keeps_their_files(simulated, tmp_path):
    home = simulated.home.path
    theirs = [
        *write(home, "jobs/lib/notes/a.txt", "jobs/climate/2025/run.json", "jobs/lib/1/finished"),
        *write(home, "jobs/lib/2/run.json", "jobs/lib/3/job/submission.json", text='{"id": 2}'),
        *write(home, "jobs/lib/4/run.json", "branches/lib.json", text="[]"),
        *write(home, "mirrors/archives/thesis.tar.gz", "pull-request-12345678/review.md"),
        *write(home, "airflow/logs/dag_id=etl/run_id=a/attempt=1.log", "airflow/logs/mine.log"),
        *write(tmp_path, "project/2025/out.nc", "project/run_id=a/attempt=1.log"),
    ]
    (home / "jobs/linked").symlink_to(tmp_path / "project")
    (home / "airflow/logs/dag_id=lib").symlink_to(tmp_path / "project")
    age(tmp_path)
    simulated.commit()
    assert simulated.run().code == 0
    done = simulated.scalewatch("prune", "--days", "0", "--give-up")
    assert "Removed 1 run folder and 0 Airflow logs" in done.out, done
    assert [file for file in theirs if not file.exists()] == []


def test_a_run_without_a_mark_goes_but_not_a_copy_of_it_nor_one_behind_a_link(simulated, tmp_path):
    simulated.commit()
    simulated.run()
    [run] = RunFolder.all_in(simulated.home)
    mark(run.path)
    copy = shutil.copytree(run.path, run.path.with_name("keep-this"))
    elsewhere = shutil.copytree(run.path, tmp_path / "other" / run.path.name)
    (simulated.home.jobs / "other").symlink_to(elsewhere.parent)
    (run.path / MARK).unlink()
    simulated.scalewatch("prune", "--days", "0")
    assert [path.exists() for path in (run.path, copy, elsewhere)] == [False, True, True]


def test_a_run_cannot_take_over_a_folder_of_the_user(home):
    write(home.jobs, "lib/notes/a.txt")
    with pytest.raises(InputError, match="was not made by scalewatch"):
        RunFolder.of(home, "lib", "notes").create()
    RunFolder.of(home, "lib", "new").create()
    assert RunFolder.all_in(home) == [RunFolder.of(home, "lib", "new")]


def test_a_pull_requests_home_is_pruned_once_no_process_has_it(home, scalewatch):
    with new_home(home) as passing:
        os.environ["SCALEWATCH_HOME"] = str(home.path)
        age(passing.path)
        scalewatch("prune")
        assert passing.path.exists()
    assert f"Would remove {passing.path.name}" in scalewatch("prune", "--dry-run").out
    assert f"Removed {passing.path.name}" in scalewatch("prune").out
    assert not passing.path.exists()


def test_a_pull_requests_home_without_a_lock_is_pruned_after_a_day(home, scalewatch):
    whereabouts = json.dumps({"ids": ["abcdef"], "place": "0", "inode": 1})
    [file] = write(home.path, "pull-request-ab_d1234/whereabouts.json", text=whereabouts)
    scalewatch("prune")
    assert file.exists()
    age(file.parent, days=2)
    scalewatch("prune")
    assert not file.parent.exists()


def test_eviction_takes_only_builds(tmp_path):
    killed, linked = f"{'a' * 16}-{'0' * 10}", f"{'b' * 16}-{'0' * 10}"
    builds = tmp_path / "builds"
    write(builds, "env.lock", f"{killed}.lock", f"{linked}.lock", f"{killed}/half")
    write(builds, "new/.complete", text="1")
    theirs = [*write(builds, "env/python"), *write(tmp_path, "kept/.complete", text="9")]
    (builds / linked).symlink_to(tmp_path / "kept")
    _evict(builds / "new", 0, Log(tmp_path / "log"))
    assert [path.exists() for path in (builds / killed, *theirs)] == [False, True, True]


def test_the_embedded_airflow_refuses_the_folder_of_another(home):
    write(home.airflow, "airflow.db")
    with pytest.raises(InputError, match="belongs to another Airflow"):
        make_folder(home.airflow)


def test_the_site_follows_no_link_and_replaces_no_badge_of_others(simulated, tmp_path):
    simulated.commit()
    simulated.run()
    [badge] = write(tmp_path, "one/studies/lib/badge.svg")
    assert "would be lost" in simulated.scalewatch("report", "--out", tmp_path / "one").err
    (tmp_path / "two").mkdir()
    (tmp_path / "two/studies").symlink_to(tmp_path / "study")
    assert "behind a link" in simulated.scalewatch("report", "--out", tmp_path / "two").err
    assert (badge.read_text(), (tmp_path / "study/lib").exists()) == ("precious", False)
