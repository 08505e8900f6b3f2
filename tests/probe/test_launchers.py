"""Real launchers of three MPIs, with programs of their own and of each other."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.settings import Cluster
from scalewatch.model.placement import Placement
from scalewatch.probe.dialects import fitted
from scalewatch.probe.results import RANKS_SEPARATOR
from support.needs import TOOLS, missing, program
from support.probe_jobs import ProbeJob, figures

pytestmark = pytest.mark.slow

WORLD = """
#include <mpi.h>
#include <stdio.h>
int main(int c, char **v) {
    int size;
    MPI_Init(&c, &v);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("world of %d\\n", size);
    return MPI_Finalize();
}
"""
AS_ROOT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@pytest.fixture(scope="module")
def mpis(tmp_path_factory):
    """Gives the launcher of MPICH and of Open MPI, each with a program of its own."""
    folder = tmp_path_factory.mktemp("mpis")
    (folder / "world.c").write_text(WORLD)
    homes = {"mpich": Path(sys.executable).parent, "openmpi": Path(program("prterun")).parent}
    for name, home in homes.items():
        subprocess.run([home / "mpicc", "world.c", "-o", name], cwd=folder, check=True)
    return {
        name: ([str(home / "mpiexec"), "-n", "2"], str(folder / name))
        for name, home in homes.items()
    }


def test_a_program_under_another_mpis_launcher_is_refused(tmp_path, mpis):
    job = ProbeJob(tmp_path, ranks_per_node=2, env=AS_ROOT)
    (hydra, of_mpich), (prterun, of_open_mpi) = mpis.values()
    job.add("command", of_open_mpi, launcher=hydra, rounds=1)
    job.add("command", "sh", "-c", f"{of_open_mpi}; true", launcher=hydra, rounds=1)
    job.add("command", of_open_mpi, launcher=prterun, rounds=1)
    job.add("command", of_mpich, launcher=prterun, rounds=1)
    direct, in_script, fitting, reverse = job.run()
    for case in (direct, in_script):
        assert f"Set cluster.launcher to {Path(prterun[0]).resolve()}" in case.error
    assert figures(fitting)
    assert reverse.error or "world of 1" not in (job.results(3) / "output.log").read_text()


def test_a_statically_linked_mpi_is_known_by_the_variables_that_it_reads(tmp_path):
    job = ProbeJob(tmp_path / "job", ranks_per_node=2)
    hydra = [str(Path(sys.executable).with_name("mpiexec")), "-n", "2"]
    for name, read in (("openmpi", "OMPI_MCA_ PMI_FD PMIX_RANK"), ("mpich", "MPIR_CVAR_ PMI_FD")):
        source = f'#include <unistd.h>\nchar *read_ = "{read}"; int main() {{ usleep(200000); }}'
        subprocess.run(
            ["cc", "-s", "-xc", "-", "-o", tmp_path / name], input=source.encode(), check=True
        )
    job.add("command", f"{tmp_path}/openmpi", launcher=hydra, rounds=1)
    job.add("command", "sh", "-c", f"{tmp_path}/openmpi; true", launcher=hydra, rounds=1)
    job.add("command", f"{tmp_path}/mpich", launcher=hydra, rounds=1)
    direct, in_script, fitting = job.run()
    for case in (direct, in_script):
        assert f"does not fit the program's MPI, {tmp_path}/openmpi" in case.error
    assert figures(fitting)


def test_each_ranks_output_is_kept_apart(two):
    (case,) = two.add("command", "sh", "-c", "echo $RANK; echo late $RANK >&2", rounds=1).run()
    log = two.results() / case.outputs[0]
    whole, by_rank = log.read_text(), log.with_suffix(".ranks").read_text()
    assert sorted(whole.splitlines()) == ["0", "1", "late 0", "late 1"]
    assert by_rank.split(RANKS_SEPARATOR) == ["0\nlate 0\n", "1\nlate 1\n", ""]


def test_intel_mpi_starts_ranks_on_named_hosts(tmp_path):
    home = TOOLS / "intelmpi/impi"
    if not home.exists():
        missing("Intel MPI is not installed")
    env = {
        "PATH": f"{home}/bin:{os.environ['PATH']}",
        "I_MPI_ROOT": str(home),
        "LD_LIBRARY_PATH": f"{home}/lib",
        "I_MPI_FABRICS": "shm",
    }
    launcher = launcher_arguments(Cluster(hosts=["localhost"]), Placement(1, 2, 2))
    job = ProbeJob(tmp_path, ranks_per_node=2, threads=2, env=env)
    words = ["IMB-MPI1", "PingPong", "-msglog", "0:0", "-iter", "1"]
    assert figures(job.add("command", *words, launcher=launcher, rounds=1).run()[0])
    assert "#processes = 2" in job.output


def test_open_mpi_passes_the_jobs_variables_to_other_nodes(tmp_path, mpis):
    ssh = tmp_path / "remote"
    ssh.write_text('#!/bin/sh\nshift; exec env -i HOME="$HOME" PATH=/usr/bin:/bin sh -c "$*"\n')
    ssh.chmod(0o755)
    env = {**AS_ROOT, "PRTE_MCA_plm_ssh_agent": str(ssh), "FROM_SETUP": "arrived"}
    launcher = [mpis["openmpi"][0][0], "--host", "elsewhere.invalid:1", "-n", "1"]
    job = ProbeJob(tmp_path / "job", env=env)
    (case,) = job.add("command", "printenv", "FROM_SETUP", launcher=launcher, rounds=1).run()
    assert "arrived" in (job.results() / case.outputs[0]).read_text()


def test_crays_launcher_gets_its_own_spelling(tmp_path):
    (pals := tmp_path / "mpiexec").write_text("#!/bin/sh\necho mpiexec version 1.2.12 revision a\n")
    pals.chmod(0o755)
    cluster = Cluster(hosts=["a", "b"], launcher=str(pals))
    words, _ = fitted(launcher_arguments(cluster, Placement(2, 2, 4)), {}, tmp_path)
    assert " ".join(words[1:]) == "--hosts a,b --ppn 2 --cpu-bind none -n 4"


@pytest.mark.parametrize(
    ("given", "gres", "kept"),
    [
        ("srun --gres=gpu:2", ["--gres=gpu:2"], False),
        ("srun --ntasks=1 torchrun", ["--gres=gpu:4"], False),
        ("srun --ntasks=4", [], True),
    ],
)
def test_a_step_with_gpus_of_its_own_does_not_inherit_the_jobs_request(tmp_path, given, gres, kept):
    inherited = {"SLURM_GPUS_PER_NODE": "4", "SLURM_GPUS_PER_TASK": "1"}
    words, variables = fitted(given.split(), inherited, tmp_path, gpus_per_node=4)
    assert [word for word in words if "gres" in word] == gres
    assert variables == (inherited if kept else {})


def test_a_program_that_picks_its_gpu_by_rank_gets_to_see_them_all(gpu_job, nvml):
    nvml.set(gpus=2)
    picking = "case $CUDA_VISIBLE_DEVICES in *,*) ;; *) echo Invalid number of GPUs; exit 1;; esac"
    job = gpu_job(ranks_per_node=2, devices_per_node=2)
    assert figures(job.add("command", "sh", "-c", picking, rounds=1).run()[0])
