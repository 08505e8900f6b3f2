import subprocess
import sys
from pathlib import Path

import pytest

from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.limits import refusal
from scalewatch.clusters.settings import Cluster
from scalewatch.model.placement import Placement
from support.needs import program
from support.probe_jobs import ProbeJob

VARIABLES = "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR"


def only_loopback():
    """The words that run a program without other interfaces, where this machine allows that."""
    words = [program("unshare"), "--net"]
    # Slurm needs a second address.
    words += ["sh", "-c", 'ip link set lo up && ip addr add 192.0.2.1/32 dev lo && exec "$@"', "-"]
    return [] if subprocess.run([*words, "true"], capture_output=True).returncode else words


@pytest.mark.slow
def test_torch_distributed_works_under_each_launcher_without_mpi4py():
    # torch listens on every interface, and Slurm must be on the same network as the ranks.
    tests = Path(__file__).with_name("torch_launches.py")
    command = [*only_loopback(), sys.executable, "-m", "pytest", "-q", "--tb=short", tests]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def printed_by(job, **settings):
    line = " ".join(f"${name}" for name in VARIABLES.split())
    (case,) = job.add("command", "sh", "-c", f"echo {line}", rounds=1, **settings).run()
    return sorted((job.results() / case.outputs[0]).read_text().splitlines())


def test_mpiexec_gives_its_ranks_the_variables_of_torchrun(tmp_path):
    job = ProbeJob(tmp_path, ranks_per_node=2)
    assert printed_by(job) == ["0 2 0 2 127.0.0.1", "1 2 1 2 127.0.0.1"]


def test_a_studys_own_use_of_such_a_variable_stands(tmp_path):
    job = ProbeJob(tmp_path, env={"RANK": "40"})
    assert printed_by(job, env={"MASTER_ADDR": "localhost"}) == ["40 1 0 1 localhost"]


def test_ranks_with_neither_mpi4py_nor_torch_give_no_figure(tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError('not installed')")
    job = ProbeJob(tmp_path / "job", env={"PYTHONPATH": str(tmp_path)}, ranks_per_node=2)
    (case,) = job.function("def case(benchmark): benchmark(int)", rounds=1).run()
    assert (case.status, case.cause) == ("failed", "cluster")
    assert "cannot load mpi4py" in case.error


def test_torchrun_is_refused_on_hosts_that_it_cannot_reach():
    cluster = Cluster(launcher="torchrun", hosts=["a", "b"])
    assert "only through Slurm" in refusal(cluster, Placement(nodes=2))


def test_a_launchers_placeholders_are_filled_also_where_its_flags_are_added():
    cluster = Cluster(launcher="mpiexec -ppn {ranks_per_node} -x A=${nodes} {other}")
    words = launcher_arguments(cluster, Placement.of_ranks(2, 125))
    assert " ".join(words) == "mpiexec -ppn 63 -x A=${nodes} {other} -n 125"
