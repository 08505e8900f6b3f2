"""What goes wrong on real clusters, on a Slurm of this file's own, with accounting."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from scalewatch.clusters import dispatcher, jobs
from scalewatch.clusters.submission import PASSING_FAULTS
from scalewatch.model.placement import Placement
from support.jobs import ending_of, output_of, run, status_of, wait_for_state, wait_until
from support.slurm import sandbox

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace")]

UNTIL_RELEASED = "mkdir results; touch results/first; until [ -e release ]; do sleep 0.1; done"


@pytest.fixture(scope="module")
def own_sandbox():
    with sandbox("--accounting") as started:
        yield started


@pytest.fixture
def slurm(own_sandbox, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(own_sandbox.conf))
    wait_until(lambda: own_sandbox.run("sinfo", "-h", "-p", "main", "-o", "%D %t") == "4 idle\n")
    return own_sandbox


@pytest.fixture
def running(make_job, slurm):
    def start(command=UNTIL_RELEASED, placement=None, **settings):
        job = make_job(command, slurm.cluster(**settings), placement)
        jobs.start(job)
        wait_for_state(job, "running")
        return job, status_of(job).scheduler_id

    return start


def accounted(slurm, number, field="State"):
    return slurm.run("sacct", "-nPX", "-j", number, "-o", field).strip()


def test_a_time_limit_is_a_timeout_although_slurm_gives_exit_code_zero(running, slurm):
    job, number = running()
    slurm.run("scontrol", "update", f"JobId={number}", "EndTime=now+1")
    ending = ending_of(job)
    assert (ending.state, ending.reason) == ("timeout", "TIMEOUT (TimeLimit)")
    assert (job.folder / "results/first").exists()


def test_a_node_failure_is_a_passing_fault_and_is_not_requeued(running, slurm, home):
    job, number = running(placement=Placement(nodes=4))
    with slurm.without("n3"):
        # Slurm would say so itself, half a minute later.
        slurm.run("scontrol", "update", "NodeName=n3", "State=DOWN", "Reason=Not responding")
        assert ending_of(job).state == "node_failure"
    assert "node_failure" in PASSING_FAULTS
    wait_until(lambda: slurm.jobs(home) == [(number, job.name, "NODE_FAIL")])


def test_preemption_is_a_passing_fault(running, slurm, make_job):
    job, _ = running(placement=Placement(nodes=4), exclusive=True)
    assert run(make_job("true", slurm.cluster(partition="urgent"))).state == "completed"
    assert ending_of(job).state == "preempted"
    assert "preempted" in PASSING_FAULTS


def test_an_administrators_cancel_is_not_a_success(running, slurm):
    job, number = running()
    slurm.run("scancel", number)
    assert ending_of(job).state == "cancelled"


def test_a_job_past_its_memory_is_out_of_memory(make_job, slurm):
    hog = (sys.executable, "-c", "import time; data = b'x' * 200_000_000; time.sleep(600)")
    job = make_job(hog, slurm.cluster(sbatch_options=["--mem=50M", "--acctg-freq=task=1"]))
    ending = run(job)
    assert ending.state == "out_of_memory", (ending, output_of(job))


def test_nothing_is_lost_or_doubled_while_the_controller_is_down(running, slurm, make_job, home):
    finishing, _ = running()
    unwanted, _ = running()
    late = make_job("echo once", slurm.cluster())

    with slurm.without("slurmctld"):
        (finishing.folder / "release").touch()
        jobs.start(late)
        assert not jobs.cancel(unwanted)
        statuses = jobs.poll([finishing, late])
        assert statuses[late.name].state == "held"
        assert "Unable to contact slurm controller" in statuses[late.name].reason
        ending = ending_of(finishing)

    assert ending.state == "completed"
    assert ending_of(late).state == "completed"
    assert output_of(late) == "once\n"
    wait_until(lambda: status_of(late) and not slurm.active_jobs(home))
    assert sorted(name for _, name, _ in slurm.jobs(home)) == sorted(
        job.name for job in (finishing, unwanted, late)
    )


def test_times_are_taken_inside_the_job_and_leave_out_an_outage(running, slurm):
    job, _ = running(exclusive=True)
    with slurm.without("slurmctld"):
        (job.folder / "release").touch()
        wait_until(lambda: "ended" in (job.folder / "marks.log").read_text())
        marked = float((job.folder / "marks.log").read_text().split()[-2])
    assert ending_of(job).ended_at.timestamp() == pytest.approx(marked, abs=1e-3)


def test_a_purged_job_is_judged_by_accounting(running, slurm):
    job, number = running()
    slurm.run("scancel", number)
    wait_until(lambda: accounted(slurm, number).startswith("CANCELLED by"))
    slurm.forget_jobs()
    ending = ending_of(job)
    assert (ending.state, ending.reason) == ("cancelled", f"CANCELLED by {os.getuid()}")


def test_with_accounting_down_a_purged_job_is_judged_by_its_own_exit_code(make_job, slurm, home):
    job = make_job("exit 5", slurm.cluster())
    jobs.start(job)
    wait_until(lambda: [state for *_, state in slurm.jobs(home)] == ["FAILED"])
    slurm.forget_jobs()
    with slurm.without("slurmdbd"):
        ending = ending_of(job)
    assert (ending.state, ending.exit_code) == ("failed", 5)


def cancelled_in_the_queue(make_job, slurm):
    """And then purged, all without our looking."""
    job = make_job("true", slurm.cluster(), Placement(nodes=5))
    jobs.start(job)
    number = (job.folder / ".slurm-id").read_text().strip()
    wait_until(lambda: accounted(slurm, number, "JobName") == job.name)
    slurm.run("scancel", number)
    wait_until(lambda: accounted(slurm, number).startswith("CANCELLED"))
    slurm.forget_jobs()
    return job, number


def test_a_job_that_only_accounting_thinks_active_is_lost(make_job, slurm):
    job, number = cancelled_in_the_queue(make_job, slurm)
    slurm.sql(f"UPDATE sandbox_job_table SET state = 1, time_end = 0 WHERE id_job = {number}")
    assert accounted(slurm, number) == "RUNNING"
    assert ending_of(job).state == "lost"


def test_a_purged_job_whose_id_was_never_noted_is_found_in_accounting(make_job, slurm, home):
    job, number = cancelled_in_the_queue(make_job, slurm)
    job.files.status.unlink()
    (job.folder / ".slurm-id").unlink()

    assert run(job).scheduler_id == number
    assert slurm.jobs(home) == []


@pytest.mark.parametrize(("exclusive", "joules"), [(True, 4200.0), (False, None)])
def test_accounted_energy_counts_once_and_only_for_whole_nodes(make_job, slurm, exclusive, joules):
    job = make_job("srun true; srun true; false", slurm.cluster(exclusive=exclusive))
    jobs.start(job)
    number = (job.folder / ".slurm-id").read_text().strip()
    wait_until(lambda: accounted(slurm, number) == "FAILED")
    # No energy plugin works without hardware, so the figure is put where one would put it.
    slurm.sql(
        f"UPDATE sandbox_job_table SET tres_alloc = '1=4,3=4200,4=1' WHERE id_job = {number};"
        "UPDATE sandbox_step_table SET tres_alloc = '1=4,3=4200,4=1'"
    )
    slurm.forget_jobs()
    assert ending_of(job).energy == joules


def test_without_an_energy_plugin_the_energy_is_null_not_zero(make_job, slurm):
    ending = run(make_job("true", slurm.cluster(exclusive=True)))
    assert (ending.state, ending.energy) == ("completed", None)


TIMED_OUT = "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1"


def test_an_sbatch_that_fails_and_still_submits_is_not_repeated(make_job, slurm, wrap, home):
    wrap("sbatch", f'"$real" "$@" >/dev/null; {TIMED_OUT}')
    job = make_job("echo once", slurm.cluster())
    assert run(job).state == "completed"
    assert len(slurm.jobs(home)) == 1


def test_a_twin_from_a_very_late_sbatch_is_cancelled(make_job, slurm, home):
    job = make_job("true", slurm.cluster(sbatch_options="--begin=now+1hour"))
    jobs.start(job)
    ours = status_of(job).scheduler_id
    slurm.run("sbatch", f"--chdir={job.folder}", job.folder / "job.sh")
    wait_until(lambda: status_of(job) and len(slurm.active_jobs(home)) == 1)
    assert slurm.active_jobs(home) == [(ours, job.name, "PENDING")]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_kill_around_sbatch_leaves_exactly_one_job(make_job, slurm, wrap, home, tmp_path, moment):
    reached, go_on = tmp_path / "reached", tmp_path / "go-on"
    pause = f"touch {reached}; until [ -e {go_on} ]; do sleep 0.05; done"
    wrap("sbatch", f'{pause}; "$real" "$@"' if moment == "before" else f'"$real" "$@"; {pause}')
    job = make_job("echo once", slurm.cluster())
    program = (
        "import pathlib, sys; from scalewatch.clusters import jobs;"
        "jobs.start(jobs.Job.load(pathlib.Path(sys.argv[1])))"
    )
    with subprocess.Popen([sys.executable, "-c", program, job.folder]) as victim:
        wait_until(reached.exists)
        victim.send_signal(signal.SIGKILL)
    with subprocess.Popen([sys.executable, "-c", program, job.folder]) as retry:
        go_on.touch()

    assert retry.returncode == 0
    assert ending_of(job).state == "completed"
    assert output_of(job) == "once\n"
    assert len(slurm.jobs(home)) == 1


def test_a_cluster_that_never_answers_is_given_up(make_job, slurm, wrap, monkeypatch):
    wrap("sbatch", TIMED_OUT)
    monkeypatch.setattr(dispatcher, "PATIENCE_SECONDS", 1)
    ending = run(make_job("true", slurm.cluster()))
    assert ending.state == "refused"
    assert "Socket timed out" in ending.reason


def test_the_sites_own_limit_on_queued_jobs_only_delays_a_job(make_job, slurm, wrap, tmp_path):
    full = tmp_path / "full"
    full.touch()
    complaint = "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1"
    wrap("sbatch", f'if [ -e {full} ]; then {complaint}; fi; "$real" "$@"')
    job = make_job("true", slurm.cluster())
    jobs.start(job)
    assert "QOSMaxSubmitJobPerUserLimit" in status_of(job).reason
    full.unlink()
    assert ending_of(job).state == "completed"


def test_a_folder_that_the_nodes_lack_is_named_as_the_cause(make_job, slurm, tmp_path, monkeypatch):
    # Here the login node lacks it too, and would wait for it to come back.
    monkeypatch.setattr("scalewatch.clusters.folders._REMOUNT_SECONDS", 0)
    job = make_job("true", slurm.cluster(workdir=str(tmp_path / "w"), sbatch_options="--hold"))
    jobs.start(job)
    shutil.rmtree(tmp_path / "w")
    slurm.run("scontrol", "release", status_of(job).scheduler_id)
    ending = ending_of(job)
    assert ending.state == "failed"
    assert "set cluster.workdir to one on a shared file system" in ending.reason
