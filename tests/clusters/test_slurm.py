"""Allocating and launching on a real Slurm."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scalewatch.clusters import jobs
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.limits import live_refusal
from scalewatch.clusters.settings import Cluster
from scalewatch.model.errors import ClusterError
from scalewatch.model.placement import Placement
from support import needs
from support.jobs import ending_of, output_of, run, status_of, wait_for_state
from support.slurm import sandbox

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_pace")]

HELLO = """
import json, os
from mpi4py import MPI
names = "SLURMD_NODENAME", "SLURM_CPUS_PER_TASK"
os.write(1, (json.dumps([MPI.COMM_WORLD.size, *map(os.getenv, names)]) + "\\n").encode())
"""


@pytest.fixture
def launch(make_job, slurm):
    """What each rank says: the size of its world, its node and its cores."""

    def ranks(placement, python=sys.executable, **settings):
        cluster = slurm.cluster(python=python, **settings)
        launcher = launcher_arguments(Cluster.model_validate(cluster), placement)
        job = make_job((*launcher, python, "-c", HELLO), cluster, placement)
        assert run(job).state == "completed", output_of(job)
        return sorted(
            json.loads(line) for line in output_of(job).splitlines() if line.endswith("]")
        )

    return ranks


@pytest.mark.parametrize("nodes", [1, 2, 3, 4])
def test_the_default_launcher_spreads_one_world_over_the_nodes(launch, nodes):
    assert launch(Placement(nodes=nodes)) == [[nodes, f"n{n + 1}", "1"] for n in range(nodes)]


def test_each_rank_gets_its_threads_as_cores(launch):
    ranks = launch(Placement(nodes=2, ranks_per_node=2, threads=2))
    assert ranks == [[4, "n1", "2"]] * 2 + [[4, "n2", "2"]] * 2


def test_a_launcher_that_the_study_names_is_not_second_guessed(launch):
    assert [size for size, *_ in launch(Placement(nodes=2), launcher="srun")] == [1, 1]


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
@pytest.mark.parametrize("launcher", [None, "mpiexec"])
def test_both_mpis_start_by_srun_and_by_their_own_mpiexec(launch, mpi, launcher):
    folder = Path(needs.program("prterun") if mpi == "openmpi" else sys.executable).parent
    ranks = launch(
        Placement(nodes=2, ranks_per_node=2),
        python=str(folder / "python"),
        launcher=launcher,
        setup=f"PATH={folder}:$PATH",
        env={
            "MPIR_CVAR_ENABLE_HEAVY_YIELD": 1,
            "OMPI_MCA_mpi_yield_when_idle": 1,
            "OMPI_ALLOW_RUN_AS_ROOT": 1,
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
            # The nodes have more cores on paper than there are to bind to.
            "PRTE_MCA_hwloc_default_binding_policy": "none",
        },
    )
    assert [rank[:2] for rank in ranks] == [[4, "n1"]] * 2 + [[4, "n2"]] * 2


def test_the_studys_options_reach_slurm_whatever_the_environment_says(make_job, slurm, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "plain")
    cluster = slurm.cluster(
        partition="main",
        account="heat",
        constraint="late",
        time_limit="5m",
        exclusive=True,
        sbatch_options="--comment 'two words' --hold",
    )
    job = make_job("true", cluster, background=True)
    jobs.start(job)
    shown = slurm.run("scontrol", "show", "job", status_of(job).scheduler_id)
    expected = "Partition=main Account=heat Features=late TimeLimit=00:05:00 OverSubscribe=NO"
    assert {*expected.split(), "Requeue=0", "Nice=100"} <= set(shown.split())
    assert "Comment=two words" in shown


def test_a_derived_time_limit_fits_the_partition(make_job, slurm):
    job = make_job("true", slurm.cluster(partition="plain"), expected_seconds=86400)
    assert run(job).state == "completed"


def test_submitting_from_inside_another_job_works(launch, monkeypatch):
    for name in ("JOB_ID", "NTASKS", "MEM_PER_NODE", "CPUS_PER_TASK", "NNODES"):
        monkeypatch.setenv(f"SLURM_{name}", "99")
    assert launch(Placement(nodes=2)) == [[2, "n1", "1"], [2, "n2", "1"]]


@pytest.mark.parametrize(
    ("placement", "settings", "reason"),
    [
        (Placement(nodes=9), {}, 'it asks for 9 nodes, but partition "main" has 4'),
        (Placement(), {"time_limit": "2h"}, "Slurm will never start it: Partition"),
        (Placement(), {"partition": "nowhere"}, "invalid partition"),
        (Placement(), {"constraint": "quantum"}, "Invalid feature"),
        (Placement(), {"sbatch_options": "--no-such-option"}, "unrecognized option"),
        (Placement(threads=64), {}, "it asks for 64 cores on a node"),
    ],
)
def test_a_job_that_can_never_start_is_refused_with_slurms_reason(
    make_job, slurm, home, placement, settings, reason
):
    ending = run(make_job("true", slurm.cluster(**settings), placement))
    assert ending.state == "refused"
    assert reason in ending.reason
    assert slurm.active_jobs(home) == []


def test_limits_are_known_before_anything_is_submitted(slurm, home):
    def refusal(placement, **settings):
        return live_refusal(home, Cluster.model_validate(slurm.cluster(**settings)), placement)

    assert refusal(Placement(nodes=4)) is None
    assert refusal(Placement(nodes=9)) == 'asks for 9 nodes, but partition "main" has 4'
    assert 'partition "main" allows 60' in refusal(Placement(), time_limit="61m")
    assert refusal(Placement(device="mig-1g.5gb", devices_per_node=1)) is None


def test_without_slurm_the_error_says_where_to_run(make_job, home, wrap):
    wrap("sinfo", "echo 'sinfo: command not found' >&2; exit 127")
    job = make_job("true", {"scheduler": "slurm"})
    assert live_refusal(home, job.cluster, job.placement) is None
    with pytest.raises(ClusterError, match=r"name one in cluster\.ssh"):
        jobs.start(job)
    assert job.ending() is None


def test_a_sites_banner_and_warnings_do_not_hide_the_id(make_job, slurm, wrap, home):
    wrap("sbatch", 'echo "Budget left:"; echo 12345; echo "sbatch: warning: x" >&2; "$real" "$@"')
    ending = run(make_job("true", slurm.cluster()))
    assert ending.scheduler_id == slurm.jobs(home)[0][0]


def test_a_failing_step_fails_the_job(make_job, slurm):
    ending = run(make_job(("srun", "bash", "-c", "exit 3"), slurm.cluster()))
    assert (ending.state, ending.exit_code) == ("failed", 3)


def test_accounting_that_is_off_keeps_no_job_waiting_for_its_energy(make_job, slurm):
    ending = run(make_job("true", slurm.cluster(exclusive=True)))
    assert (ending.state, ending.energy) == ("completed", None)


def test_a_job_gets_its_gpus_and_a_clock_can_be_asked_for(make_job, slurm):
    placement = Placement(ranks_per_node=2, device="cuda", devices_per_node=2)
    launcher = launcher_arguments(Cluster(scheduler="slurm"), placement, gpu_clock=1035)
    command = (*launcher, "bash", "-c", "echo $CUDA_VISIBLE_DEVICES")
    job = make_job(command, slurm.cluster(), placement)
    assert run(job).state == "completed", output_of(job)
    # Without real GPUs Slurm sets no clock and still succeeds, so the probe reads clocks back.
    assert "--gpu-freq=1035" in launcher
    assert output_of(job).splitlines().count("0,1") == 2


@pytest.mark.parametrize(
    ("device", "partition", "reason"),
    [
        ("cuda", "plain", 'partition "plain" has no cuda device; set cluster.partition to main'),
        ("mig-1g.5gb", "main", 'partition "main" has no mig-1g.5gb device'),
    ],
)
def test_a_device_that_the_cluster_lacks_ends_the_job_as_such(
    make_job, slurm, device, partition, reason
):
    placement = Placement(device=device, devices_per_node=1)
    ending = run(make_job("true", slurm.cluster(partition=partition), placement))
    assert ending.state == "no_device"
    assert reason in ending.reason


def run_copies(make_job, cluster, placement):
    """Each copy waits for the others, so they must run at once. Returns the GPUs of each rank."""
    launcher = " ".join(launcher_arguments(Cluster.model_validate(cluster), placement))
    rank = (
        "touch copy$0; echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES >>seen; "
        "until [ -e copy0 -a -e copy1 ]; do sleep 0.05; done"
    )
    both = f"for copy in 0 1; do {launcher} bash -c '{rank}' $copy & done; wait"
    job = make_job(both, cluster, placement)
    assert run(job).state == "completed", output_of(job)
    return sorted((job.folder / "seen").read_text().splitlines())


@pytest.mark.parametrize("options", [[], ["--mem=1G"]])
def test_copies_run_at_once_each_on_its_own_gpus(make_job, slurm, options):
    placement = Placement(nodes=2, threads=2, device="cuda", devices_per_node=1, copies=2)
    seen = run_copies(make_job, slurm.cluster(sbatch_options=options), placement)
    assert seen == ["n1 0", "n1 1", "n2 0", "n2 1"]


def test_copies_run_at_once_under_mpiexec(make_job, slurm):
    seen = run_copies(make_job, slurm.cluster(launcher="mpiexec"), Placement(nodes=2, copies=2))
    assert seen == ["n1", "n1", "n2", "n2"]


def test_mig_slices_are_asked_for_by_the_sites_name(make_job, monkeypatch, home):
    placement = Placement(device="mig-3g.20gb", devices_per_node=1, copies=2)
    with sandbox("--mig") as sliced:
        monkeypatch.setenv("SLURM_CONF", str(sliced.conf))
        assert run_copies(make_job, sliced.cluster(), placement) == ["n3 0", "n3 1"]
    (script,) = home.jobs.rglob("job.sh")
    assert "#SBATCH --gres=gpu:a100_3g.20gb:2\n" in script.read_text()


def test_a_copy_of_the_folder_can_be_submitted_by_hand(make_job, slurm, tmp_path):
    job = make_job(("sh", "-c", 'echo ran "$@"', "sh"), slurm.cluster())
    run(job)
    copy = shutil.copytree(job.folder, tmp_path / "a copy")
    again = ["sbatch", "--wait", "--job-name=again", "job.sh", "--again"]
    subprocess.run(again, cwd=copy, check=True)
    assert (copy / "output.log").read_text() == "ran\nran --again\n"


def test_only_this_homes_jobs_are_seen_or_cancelled(make_job, slurm, home):
    job = make_job("sleep 600", slurm.cluster())
    jobs.start(job)
    foreign = "sw-000000-0"
    other = slurm.run("sbatch", "--parsable", "--hold", "-J", foreign, "--wrap=true").strip()
    try:
        wait_for_state(job, "running")
        assert jobs.active_job_names(home, job.cluster) == {job.name}
        jobs.cancel_by_name(home, job.cluster, [job.name, foreign])
        assert ending_of(job).state == "cancelled"
        assert slurm.run("squeue", "-h", "-j", other, "-o", "%T") == "PENDING\n"
    finally:
        slurm.run("scancel", other)
