"""What every scheduler must do, through every transport."""

import sys

import pytest

from scalewatch.clusters import jobs, site
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job
from scalewatch.model.placement import Placement
from support.jobs import ending_of, output_of, run, status_of, wait_for_state, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace")]


@pytest.fixture(params=["local", "slurm", "ssh-local", "ssh-slurm", "kubernetes"])
def cluster(request):
    """A study's `cluster` section."""
    if request.param == "kubernetes":
        return request.getfixturevalue("kubernetes").cluster()
    settings = {}
    if request.param.endswith("slurm"):
        settings = request.getfixturevalue("slurm").cluster()
    if request.param.startswith("ssh"):
        login = request.getfixturevalue("ssh").settings()
        settings |= {"ssh": login, "workdir": "my 'work' \"dir\" $x", "python": sys.executable}
    return settings


def test_files_go_in_and_results_come_back(make_job, cluster):
    job = make_job("mkdir -p results/a && cp 'in put/ü.txt' results/a && echo copied", cluster)
    (job.folder / "in put").mkdir()
    (job.folder / "in put/ü.txt").write_text("payload")

    ending = run(job)

    assert (ending.state, ending.exit_code) == ("completed", 0)
    assert ending.scheduler_id
    assert ending.started_at <= ending.ended_at
    assert (job.folder / "results/a/ü.txt").read_text() == "payload"
    assert output_of(job) == "copied\n"


def test_arguments_and_variables_stay_text(make_job, cluster):
    words = ["a b", "it's", '"q"', "$HOME", "`id`", "x;y", "*", "", "two\nlines", "~/x", "ü"]
    command = ("bash", "-c", 'printf "<%s>" "$@" "$ODD"', "bash", *words)
    job = make_job(command, cluster | {"env": {"ODD": "$(id) 'x'"}})
    run(job)
    assert output_of(job) == "".join(f"<{word}>" for word in [*words, "$(id) 'x'"])


def test_a_failing_command_keeps_its_code_output_and_results(make_job, cluster):
    job = make_job("mkdir results; touch results/first; echo broken >&2; exit 7", cluster)
    ending = run(job)
    assert (ending.state, ending.exit_code) == ("failed", 7)
    assert "broken" in output_of(job)
    assert (job.folder / "results/first").exists()


def test_a_failing_set_up_line_fails_the_job(make_job, cluster):
    job = make_job("echo measured", cluster | {"setup": ["ls /no-such-module && true", "true"]})
    assert run(job).state == "failed"
    assert "No such file" in output_of(job)
    assert "set-up failed with exit code 2: ls, in entry" in output_of(job)
    assert "&& true" not in output_of(job)
    assert "measured" not in output_of(job)


def test_a_job_sees_no_secrets(make_job, cluster, monkeypatch):
    names = ["AIRFLOW__CORE__FERNET_KEY", "SCALEWATCH_HOOK", "POSTGRES_URL", "CUDA_HOOK"]
    for name in names:
        monkeypatch.setenv(name, "hunter2")
    job = make_job("env", cluster, secret_names=("CUDA_HOOK",))
    run(job)
    assert "PATH=" in output_of(job)
    assert "hunter2" not in output_of(job)


def test_output_can_be_followed_and_cancelling_keeps_finished_results(make_job, cluster, home):
    job = make_job("mkdir results; touch results/first; echo begun; sleep 600", cluster)
    jobs.start(job)
    wait_for_state(job, "running")
    wait_until(lambda: jobs.read_output(job, 2) == b"gun\n")
    assert jobs.active_job_names(home, job.cluster) == {job.name}

    assert jobs.cancel(job)

    assert status_of(job).state == "cancelled"
    assert (job.folder / "results/first").exists()
    wait_until(lambda: not jobs.active_job_names(home, job.cluster))


def test_a_retry_reattaches_even_if_the_id_was_never_noted(make_job, cluster):
    job = make_job("echo begun; sleep 600", cluster)
    jobs.start(job)
    wait_for_state(job, "running")
    first = status_of(job).scheduler_id

    jobs.start(Job.load(job.folder))
    assert status_of(job).scheduler_id == first

    job.files.status.unlink()
    jobs.start(Job.load(job.folder))
    assert status_of(job).scheduler_id == first
    assert wait_until(lambda: status_of(job) and output_of(job)) == "begun\n"


def test_an_ended_job_is_not_started_again(make_job, cluster):
    job = make_job("echo once", cluster)
    ending = run(job)
    assert run(job) == ending
    assert jobs.cancel(job)
    assert job.ending() == ending
    assert output_of(job) == "once\n"


def test_jobs_past_the_cap_wait_and_merges_go_before_backfills(make_job, cluster, home):
    capped = cluster | {"max_queued_jobs": 1}
    blocker = make_job("sleep 600", capped)
    backfill = make_job("true", capped, background=True)
    merge = make_job("true", capped)
    for job in (blocker, backfill, merge):
        jobs.start(job)
    assert [status_of(job).state for job in (backfill, merge)] == ["held", "held"]
    assert jobs.active_job_names(home, blocker.cluster) == {blocker.name}

    jobs.cancel(blocker)

    assert status_of(backfill).state == "held"
    assert ending_of(merge).state == "completed"
    assert ending_of(backfill).state == "completed"


def test_the_default_launcher_starts_one_world(make_job, cluster):
    placement = Placement(ranks_per_node=2)
    settings = Cluster.model_validate(cluster)
    if settings.scheduler == "kubernetes":
        pytest.skip("pods meet through the probe, not through MPI")
    if settings.ssh:
        cluster |= {"setup": f"PATH=$PATH:{sys.prefix}/bin"}
    size = "from mpi4py import MPI; import os; os.write(1, b'%d' % MPI.COMM_WORLD.size)"
    command = (*launcher_arguments(settings, placement), site.python_of(settings), "-c", size)
    job = make_job(command, cluster, placement)
    assert run(job).state == "completed", output_of(job)
    assert output_of(job) == "22"


def test_removing_a_job_leaves_nothing(make_job, cluster, home):
    job = make_job("sleep 600", cluster)
    jobs.start(job)
    jobs.remove(job)
    assert not job.folder.exists()
    wait_until(lambda: not jobs.active_job_names(home, job.cluster))
