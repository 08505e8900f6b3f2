"""`scheduler: allocation`: under the real Slurm, and on what the other systems tell their jobs."""

import json
import subprocess

import pytest

from scalewatch.clusters import jobs
from scalewatch.clusters.allocation.discovery import expand_hosts, find_allocation
from scalewatch.clusters.backends import scheduler_of
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.limits import refusal
from scalewatch.clusters.settings import Cluster
from scalewatch.model.errors import ClusterError
from scalewatch.model.placement import Placement
from scalewatch.model.records import JobRecord, LaunchRecord
from support.jobs import output_of, run, status_of, wait_for_state
from support.slurm import ENVIRONMENT

ALLOCATION = {"scheduler": "allocation"}
ON_TWO_NODES = "mpiexec --host a:2,b:2 -n 4"


@pytest.fixture
def inside(tmp_path, monkeypatch):
    """Sets a batch system's variables. `{file}` in a value is a host file with these lines."""

    def enter(lines="", **variables):
        (tmp_path / "hosts").write_text(lines)
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(file=tmp_path / "hosts"))

    return enter


@pytest.mark.parametrize(
    ("lines", "variables"),
    [
        ("a\nb\nc\n", {"PBS_NODEFILE": "{file}"}),
        ("a\na\nb\nb\n\nc\nc\na\n", {"PBS_NODEFILE": "{file}"}),
        ("a\na\nb\nb\nc\nc\n", {"LSB_JOBID": "7", "LSB_DJOB_HOSTFILE": "{file}"}),
        ("", {"LSB_JOBID": "7", "LSB_MCPU_HOSTS": "a 2 b 2 c 2 "}),
        (
            "",
            {
                "LSB_JOBID": "7",
                "LSB_MCPU_HOSTS": "batch1 1 a 42 b 42 c 42",
                "CSM_ALLOCATION_ID": "",
            },
        ),
    ],
)
def test_pbs_and_lsf_name_the_nodes_that_launches_use(inside, lines, variables):
    inside(lines, **variables)
    cluster = Cluster(**ALLOCATION)

    assert " ".join(launcher_arguments(cluster, Placement(2, 2))) == ON_TWO_NODES
    assert refusal(cluster, Placement(3)) is None
    assert "has 3; ask for a larger allocation" in refusal(cluster, Placement(4))


def test_flux_is_asked_for_its_nodes_and_counts_over_the_job_around_it(inside, wrap):
    wrap("flux", '[ "$*" = "getattr hostlist" ] && echo "fluke[8-10]"')
    inside(FLUX_URI="local:///tmp/flux-test/local-0", SLURM_JOB_NODELIST="n1")

    assert find_allocation().hosts == ("fluke8", "fluke9", "fluke10")
    words = launcher_arguments(Cluster(**ALLOCATION), Placement(2, 3, 4))
    assert " ".join(words) == "flux run --nodes=2 --ntasks=6 --cores-per-task=4"


def test_host_lists_keep_their_zeros_and_may_have_several_ranges():
    hosts = "n08 n09 n10 n12 login r1g0-ib r1g1-ib r2g0-ib r2g1-ib"
    assert expand_hosts("n[08-10,12],login,r[1-2]g[0-1]-ib") == tuple(hosts.split())


@pytest.mark.parametrize(
    ("file", "complaint"), [("/none", "cannot read PBS"), ("{file}", "no nodes")]
)
def test_a_host_file_that_is_missing_or_empty_is_named(inside, file, complaint):
    inside(PBS_NODEFILE=file)
    with pytest.raises(ClusterError, match=complaint):
        find_allocation()


def test_outside_an_allocation_a_study_can_be_planned_and_is_not_run(library, home):
    library.commit()
    library.study["cluster"] = ALLOCATION

    assert library.scalewatch("plan", library.save(), "--scripts").code == 0
    done = library.run()
    assert done.code == 2
    assert "start this command with salloc" in done.err
    assert not list(home.jobs.glob("*/*/sw-*"))


def test_a_job_gets_its_systems_variables_and_one_of_an_earlier_allocation_is_lost(
    inside, make_job, home
):
    inside("localhost\n", PBS_NODEFILE="{file}", PBS_JOBID="1.head")
    cut_off = make_job("sleep 100", ALLOCATION)
    jobs.start(cut_off)
    wait_for_state(cut_off, "running")
    first = scheduler_of(home, cut_off.cluster)

    inside("localhost\n", PBS_JOBID="2.head")
    job = make_job("echo $PBS_JOBID", ALLOCATION)
    assert (run(job).state, output_of(job)) == ("completed", "2.head\n")
    assert status_of(cut_off).state == "lost"
    first.cancel([cut_off.name])


@pytest.mark.slow
@pytest.mark.parametrize("around", ["salloc", "srun"])
def test_a_study_runs_one_job_at_a_time_within_one_slurm_job(library, site, tmp_path, around):
    (tmp_path / "suite.py").write_text(
        "import os\n"
        "def world(benchmark):\n"
        "    assert os.environ['SLURM_HINT'] == 'nomultithread'\n"
        "    benchmark(benchmark.comm.barrier)\n"
    )
    library.commit()
    library.study |= {
        "cluster": ALLOCATION | {"env": ENVIRONMENT},
        "matrix": {"nodes": [1, 2], "ranks_per_node": 2},
        "benchmarks": [{"name": "world", "python": f"{tmp_path}/suite.py:world", "rounds": 3}],
    }
    command = f"scalewatch run {library.save()} --no-report"
    request = ["--account=heat", "--nodes=2", "--exclusive", "--time=10"]
    rest = {
        "salloc": command.split(),
        "srun": ["sh", "-c", f'[ "$SLURM_PROCID" != 0 ] || {command}'],
    }
    before = site.run("squeue", "--noheader", "--states=all", "--format=%i").split()

    done = subprocess.run([around, *request, *rest[around]])

    assert done.returncode == 0
    after = site.run("squeue", "--noheader", "--states=all", "--format=%i").split()
    assert len(set(after) - set(before)) == 1
    used = [json.loads(each.environment)["nodes"] for each in library.stored(LaunchRecord)]
    assert sorted({len(nodes.split(",")) for nodes in used}) == [1, 2]
    first, second = sorted(library.stored(JobRecord), key=lambda job: job.started_at)[:2]
    assert first.ended_at <= second.started_at
