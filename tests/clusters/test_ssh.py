"""What is particular to reaching a cluster over SSH."""

import getpass
import os
import subprocess
from pathlib import Path

import pytest

from scalewatch.clusters import jobs, site
from scalewatch.clusters import ssh as transport
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.shell import BASH
from scalewatch.model.connections import Connection
from scalewatch.model.errors import ClusterError
from support.jobs import ending_of, output_of, run, status_of, wait_for_state, wait_until
from support.ssh import login_node, make_key

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace")]


@pytest.fixture
def node(slurm, tmp_path):
    """A login node that a test may change."""
    (tmp_path / "login").mkdir()
    with login_node(tmp_path / "login", slurm.conf) as started:
        yield started


@pytest.fixture
def connect(node, monkeypatch):
    """The `cluster` section for an Airflow connection with these fields."""

    def cluster(password=None, **extra):
        extra.setdefault("host_key", (node.folder / "host_key.pub").read_text())
        connection = Connection("127.0.0.1", node.port, getpass.getuser(), password, extra)
        monkeypatch.setattr(transport, "find_connection", {"hpc": connection}.get)
        return {"ssh": {"connection": "hpc", "config": os.devnull}}

    return cluster


def test_a_job_runs_in_a_copy_under_the_remote_home_which_removal_deletes(make_job, node, slurm):
    job = make_job("pwd; touch scratch", slurm.cluster(ssh=node.settings()))
    run(job)
    copy = node.home / "scalewatch-work/jobs" / job.name
    assert output_of(job) == f"{copy}\n"
    assert not (job.folder / "scratch").exists()
    jobs.remove(job)
    assert not copy.exists()


def test_all_calls_share_one_login(make_job, node, slurm):
    for _ in range(2):
        assert run(make_job("true", slurm.cluster(ssh=node.settings()))).state == "completed"
    assert node.logins() == 1


def test_the_users_own_multiplexer_is_used(make_job, node, slurm):
    socket = slurm.folder / f"mux-{node.port}"
    with node.config.open("a") as config:
        config.write(f"    ControlMaster auto\n    ControlPath {socket}\n    ControlPersist 60\n")
    run(make_job("true", {"ssh": node.settings()}))
    assert socket.is_socket()
    assert node.logins() == 1


def test_a_jump_host_works(make_job, node):
    assert run(make_job("true", {"ssh": node.settings("behind")})).state == "completed"
    assert node.logins() == 2


def test_a_start_up_file_that_prints_does_no_harm(make_job, node, slurm):
    (node.home / ".bashrc").write_text("echo 'Welcome, user'; echo 4711; echo 'Quota!' >&2\n")
    job = make_job("mkdir results; echo 1 >results/a", slurm.cluster(ssh=node.settings()))
    assert run(job).scheduler_id != "4711"
    assert (job.folder / "results/a").read_text() == "1\n"


@pytest.mark.parametrize(
    ("file", "content", "remedy"),
    [
        ("known_hosts", "", "its host key is not known"),
        ("known_hosts", "[127.0.0.1]:{port} {other_key}", "its host key has changed"),
        ("authorized_keys", "{other_key}", "the login was denied"),
    ],
)
def test_a_refused_login_names_the_remedy_and_can_be_tried_again(
    make_job, node, file, content, remedy
):
    right = (node.folder / file).read_text()
    other_key = make_key(node.folder / "other")
    (node.folder / file).write_text(content.format(port=node.port, other_key=other_key))
    job = make_job("true", {"ssh": node.settings()})
    with pytest.raises(ClusterError, match=remedy):
        jobs.start(job)
    (node.folder / file).write_text(right)
    assert run(job).state == "completed"


def test_a_dropped_connection_loses_and_doubles_nothing(make_job, node, slurm, home):
    cluster = slurm.cluster(ssh=node.settings())
    job = make_job("until [ -e ~/release ]; do sleep 0.1; done; echo done", cluster)
    late = make_job("echo late", cluster)
    jobs.start(job)
    wait_for_state(job, "running")

    with node.dropped():
        (node.home / "release").touch()
        wait_until(lambda: not slurm.active_jobs(home))
        jobs.start(late)
        assert "cannot reach login" in status_of(late).reason
        assert status_of(job).state == "running"
        assert "cannot reach login" in status_of(job).reason

    assert [ending_of(each).state for each in (job, late)] == ["completed"] * 2
    assert (output_of(job), output_of(late)) == ("done\n", "late\n")
    assert len(slurm.jobs(home)) == 2


def test_results_outlast_a_folder_that_is_away_for_a_while_and_a_cancellation(
    make_job, node, slurm, monkeypatch
):
    monkeypatch.setattr("scalewatch.clusters.slurm.scheduler._SETTLING_SECONDS", 0)
    command = 'mkdir results; echo 1 >results/a; mv "$PWD" ~/away'
    job = make_job(command, slurm.cluster(ssh=node.settings()))
    jobs.start(job)
    wait_until(lambda: "fetching its results" in status_of(job).reason)
    jobs.cancel(job)
    assert job.ending() is None
    (node.home / "away").rename(node.home / "scalewatch-work/jobs" / job.name)
    assert ending_of(job).state == "completed"
    assert (job.folder / "results/a").read_text() == "1\n"


def test_a_script_that_arrives_cut_short_is_not_run():
    assert subprocess.run(BASH, input=b"echo whole\0", capture_output=True).stdout == b"whole\n"
    assert subprocess.run(BASH, input=b"echo ha", capture_output=True).stdout == b""


def test_links_among_the_results_are_left_behind(make_job, node):
    job = make_job(
        "mkdir results; ln -s /tmp results/link; touch results/a", {"ssh": node.settings()}
    )
    run(job)
    assert [file.name for file in (job.folder / "results").iterdir()] == ["a"]


def test_a_workdir_that_cannot_be_made_is_named(make_job, node):
    (node.home / "file").touch()
    with pytest.raises(ClusterError, match=r"check cluster\.workdir"):
        jobs.start(make_job("true", {"ssh": node.settings(), "workdir": "~/file/x"}))


def test_builds_are_looked_for_on_the_cluster(node, home):
    cluster = Cluster.model_validate({"ssh": node.settings(), "workdir": "it's here"})
    root = site.builds_folder(home, cluster)
    assert root == "~/it's here/builds/local"
    whole = Path(node.home, root[2:], "whole")
    whole.mkdir(parents=True)
    (whole / ".complete").touch()
    assert site.existing_builds(home, cluster, [f"{root}/a", f"{root}/whole"]) == {f"{root}/whole"}


def test_a_connection_can_name_a_key_file(make_job, node, connect):
    assert run(make_job("true", connect(key_file=str(node.folder / "key")))).state == "completed"


def test_a_connection_can_hold_a_pasted_key_and_its_passphrase(make_job, node, connect, home):
    (node.folder / "authorized_keys").write_text(make_key(node.folder / "locked", "open $esame"))
    pasted = (node.folder / "locked").read_text().strip().replace("\n", "\r\n")
    assert run(make_job("env", connect("open $esame", private_key=pasted))).state == "completed"
    kept = b"".join(file.read_bytes() for file in home.path.rglob("*") if file.is_file())
    assert b"esame" not in kept
    assert b"PRIVATE KEY" not in kept


def test_a_connections_host_key_is_checked(make_job, node, connect):
    cluster = connect(key_file=str(node.folder / "key"), host_key=make_key(node.folder / "other"))
    with pytest.raises(ClusterError, match="host key"):
        jobs.start(make_job("true", cluster))
