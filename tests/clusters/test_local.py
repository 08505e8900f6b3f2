import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from scalewatch.clusters import jobs, script, site
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.limits import refusal
from scalewatch.clusters.local import supervisor
from scalewatch.clusters.settings import Cluster
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from support import needs
from support.jobs import ending_of, output_of, run, status_of, wait_for_state, wait_until
from support.probe_jobs import python39

pytestmark = pytest.mark.usefixtures("quick_pace")

UNTIL_RELEASED = "until [ -e release ]; do sleep 0.05; done"
SCATTERED = "(setsid sleep 600 & echo $! >>pids); sleep 600 & echo $! >>pids; "


def start_and_list_processes(job, count):
    jobs.start(job)
    file = job.folder / "pids"
    wait_until(lambda: file.exists() and len(file.read_text().split()) == count)
    return [psutil.Process(int(pid)) for pid in file.read_text().split()]


@pytest.mark.slow
def test_jobs_never_overlap(make_job):
    made = [make_job("sleep 0.1", {"name": f"study-{number}"}) for number in range(5)]
    for job in made:
        jobs.start(job)
    spans = sorted((ending.started_at, ending.ended_at) for ending in map(ending_of, made))
    assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(spans))


def test_the_jobs_of_two_homes_take_turns_and_the_waiting_one_says_so(
    make_job, monkeypatch, tmp_path
):
    monkeypatch.delenv("SCALEWATCH_TURNS")
    monkeypatch.setenv("HOME", str(tmp_path))
    first, other = make_job(f"echo $SCALEWATCH_TURNS; {UNTIL_RELEASED}"), Home(tmp_path / "other")
    moved = {"home": other, "name": f"{other.job_prefix}0", "folder": other.jobs / "a/b/c"}
    second = make_job("true").model_copy(update=moved)
    jobs.start(first)
    wait_for_state(first, "running")
    jobs.start(second)
    wait_until(lambda: "another home" in (status := status_of(second)).reason or status.ended)
    (first.folder / "release").touch()
    assert ending_of(first).ended_at <= ending_of(second).started_at
    assert output_of(first) == "home\n"  # A scalewatch within the job does not wait for it.


@pytest.mark.slow
def test_a_merge_waits_for_one_backfill_job_at_most(make_job):
    backfills = [make_job(UNTIL_RELEASED, background=True) for _ in range(3)]
    jobs.start(backfills[0])
    wait_for_state(backfills[0], "running")
    merge = make_job("true")
    for job in (*backfills, merge):
        jobs.start(job)
    # The worst case: the merge is not ready to take the machine at the moment it comes free.
    supervisor = int(status_of(merge).scheduler_id)
    os.kill(supervisor, signal.SIGSTOP)
    try:
        (backfills[0].folder / "release").touch()
        ending_of(backfills[0])
    finally:
        os.kill(supervisor, signal.SIGCONT)
    assert ending_of(merge).state == "completed"


@pytest.mark.slow
def test_no_backfill_job_slips_in_between_the_jobs_of_a_merge(make_job):
    build, backfill = make_job("true", keeps_turn=True), make_job("true", background=True)
    run(build)
    jobs.start(backfill)
    assert status_of(backfill).state == "held"
    build.files.run.finished.touch()
    assert ending_of(backfill).state == "completed"


@pytest.mark.slow
def test_a_job_outlives_the_process_group_that_submitted_it(make_job):
    job = make_job(UNTIL_RELEASED)
    program = (
        "import os, pathlib, sys; from scalewatch.clusters import jobs;"
        "jobs.start(jobs.Job.load(pathlib.Path(sys.argv[1]))); os.killpg(0, 9)"
    )
    died = subprocess.run([sys.executable, "-c", program, job.folder], start_new_session=True)
    assert died.returncode == -signal.SIGKILL
    wait_for_state(job, "running")
    (job.folder / "release").touch()
    assert ending_of(job).state == "completed"


@pytest.mark.slow
def test_cancelling_ends_every_process_even_those_that_left_or_resist(make_job):
    job = make_job(SCATTERED + "trap '' TERM; echo $$ >>pids; sleep 600")
    processes = start_and_list_processes(job, 3)
    jobs.cancel(job)
    assert not any(process.is_running() for process in processes)


def test_a_job_that_ends_leaves_no_process_behind(make_job):
    job = make_job(SCATTERED + UNTIL_RELEASED)
    processes = start_and_list_processes(job, 2)
    (job.folder / "release").touch()
    assert ending_of(job).state == "completed"
    wait_until(lambda: not any(process.is_running() for process in processes))


def test_a_job_that_is_cancelled_while_it_waits_never_runs(make_job):
    first, second = make_job(UNTIL_RELEASED), make_job("echo ran")
    jobs.start(first)
    wait_for_state(first, "running")
    jobs.start(second)
    jobs.cancel(second)
    (first.folder / "release").touch()
    assert run(make_job("true")).state == "completed"
    assert (second.ending().state, output_of(second)) == ("cancelled", "")


def test_a_job_is_stopped_at_its_time_limit(make_job):
    assert run(make_job("sleep 600", {"time_limit": "300ms"})).state == "timeout"


def test_a_job_that_was_killed_outright_is_lost(make_job):
    job = make_job("sleep 600")
    jobs.start(job)
    wait_for_state(job, "running")
    os.killpg(int(status_of(job).scheduler_id), signal.SIGKILL)
    assert ending_of(job).state == "lost"


@pytest.mark.slow
def test_a_job_goes_on_and_keeps_its_turn_when_its_supervisor_is_killed(make_job):
    job, following = make_job(UNTIL_RELEASED), make_job("true")
    jobs.start(job)
    wait_for_state(job, "running")
    os.kill(int(status_of(job).scheduler_id), signal.SIGKILL)
    jobs.start(following)
    (job.folder / "release").touch()
    assert ending_of(job).state == "completed"
    assert job.ending().ended_at <= ending_of(following).started_at


def test_a_copy_of_the_folder_runs_by_hand_from_anywhere(make_job, tmp_path):
    job = make_job(("sh", "-c", 'echo "$PWD" "$@"', "sh"), {"setup": "cd /"})
    run(job)
    copy = shutil.copytree(job.folder, tmp_path / "a copy")
    printed = subprocess.check_output([copy / "job.sh", "--again"], cwd="/", text=True)
    assert printed == f"{copy} --again\n"


def test_any_line_of_a_set_up_block_can_fail_the_job(make_job):
    job = make_job("echo measured", {"setup": "echo one\nfalse\necho three"})
    assert run(job).state == "failed"
    assert (
        output_of(job)
        == "one\nset-up failed with exit code 1: false, in entry 1 of cluster.setup\n"
    )


@pytest.mark.parametrize("hosts", [[], ["localhost"]])
def test_our_mpiexec_is_found_without_activation_but_a_clusters_own_comes_first(
    make_job, monkeypatch, tmp_path, hosts
):
    (tmp_path / "mpiexec").symlink_to("/bin/true")
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    job = make_job("command -v mpiexec; command -v scalewatch", {"hosts": hosts})
    run(job)
    ours = Path(sys.executable).parent
    assert output_of(job).split() == [
        f"{tmp_path if hosts else ours}/mpiexec",
        f"{ours}/scalewatch",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
@pytest.mark.parametrize("nodes", [1, 2])
def test_both_mpis_start_their_ranks_on_the_listed_hosts(make_job, ssh, wrap, mpi, nodes):
    folder = Path(needs.program("prterun") if mpi == "openmpi" else sys.executable).parent
    wrap("ssh", f'exec "$real" -F {ssh.config} "$@"')
    cluster = {
        "python": str(folder / "python"),
        "launcher": str(folder / "mpiexec"),
        "hosts": ["localhost", "login"] if nodes > 1 else [],
        "env": {"MPIR_CVAR_ENABLE_HEAVY_YIELD": 1, "OMPI_MCA_mpi_yield_when_idle": 1},
    }
    placement = Placement(nodes=nodes, ranks_per_node=3, threads=2)
    hello = (
        "import os; from mpi4py import MPI; far = 'SSH_CONNECTION' in os.environ;"
        "os.write(1, b'rank of %d, far: %d\\n' % (MPI.COMM_WORLD.size, far))"
    )
    launcher = launcher_arguments(Cluster.model_validate(cluster), placement)
    job = make_job((*launcher, cluster["python"], "-c", hello), cluster, placement)
    assert run(job).state == "completed", output_of(job)
    said = sorted(line for line in output_of(job).splitlines() if line.startswith("rank of"))
    assert said == [f"rank of {3 * nodes}, far: {far}" for far in range(nodes) for _ in range(3)]


def test_another_launcher_says_where_the_numbers_go():
    cluster = Cluster(launcher="aprun -n {ranks} -N {ranks_per_node} -d {threads}")
    placement = Placement(nodes=2, ranks_per_node=4, threads=3)
    assert " ".join(launcher_arguments(cluster, placement)) == "aprun -n 8 -N 4 -d 3"


def test_more_nodes_than_hosts_are_refused(make_job):
    assert refusal(Cluster(hosts=["a", "b"]), Placement(nodes=2)) is None
    assert "lists 2 hosts" in refusal(Cluster(hosts=["a", "b"]), Placement(nodes=3))
    ending = run(make_job("true", placement=Placement(nodes=2)))
    assert ending.state == "refused"
    assert "the local scheduler has one" in ending.reason


def test_only_complete_builds_exist_and_they_count_as_just_used(home):
    root = site.builds_folder(home, Cluster())
    for name in ("whole", "half"):
        Path(root, name).mkdir(parents=True)
    marker = Path(root, "whole/.complete")
    marker.touch()
    os.utime(marker, (0, 0))
    prefixes = [f"{root}/{name}" for name in ("whole", "half", "absent")]
    assert site.existing_builds(home, Cluster(), prefixes) == {f"{root}/whole"}
    assert marker.stat().st_mtime > 0


def test_the_supervisor_runs_under_python_3_9(tmp_path):
    (tmp_path / "job.sh").write_text("exit 3")
    command = [python39(), "-I", supervisor.__file__, "start", tmp_path / "spool"]
    subprocess.run([*command, "job", tmp_path, "0", "foreground", ""], check=True)
    marks = tmp_path / "marks.log"
    wait_until(lambda: marks.exists() and marks.read_text().endswith(" 3\n"))


def test_the_mpiexec_beside_the_clusters_python_is_found(tmp_path):
    (launcher := tmp_path / "mpiexec").touch(0o755)
    lines = script._own_environment(Cluster(python=str(tmp_path / "python")))
    asking = "\n".join([*lines, "command -v mpiexec"])
    assert subprocess.check_output(["bash", "-c", asking], text=True).strip() == str(launcher)
