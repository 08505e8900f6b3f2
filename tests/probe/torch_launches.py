"""Tests that start torch.distributed. test_torch.py runs them where only loopback exists."""

import sys

import pytest

from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.settings import Cluster
from scalewatch.model.placement import Placement
from support.probe_jobs import ProbeJob, figures

SUM = """
    import os, time, torch, torch.distributed as dist

    def total():
        time.sleep(0.3 * (dist.get_rank() == dist.get_world_size() - 1))
        value = torch.tensor([dist.get_rank() + 1])
        dist.all_reduce(value, async_op=True).wait()
        return value.item()

    def case(benchmark):
        dist.init_process_group("gloo")
        benchmark.record("total", benchmark(total))
        dist.destroy_process_group()

    if __name__ == "__main__":
        dist.init_process_group("gloo")
        print(f"total={total()}\\n", end="")
        dist.destroy_process_group()
"""


def job_without_mpi4py(folder, launcher, placement, scheduler="local", within=()):
    (folder / "hidden").mkdir()
    (folder / "hidden/mpi4py.py").write_text("raise ImportError('not installed')")
    env = {"PYTHONPATH": str(folder / "hidden"), "GLOO_SOCKET_IFNAME": "lo"}
    job = ProbeJob(folder / "job", env=env, within=within, **placement.shape)
    job.write("sum.py", SUM)
    return job, launcher_arguments(Cluster(scheduler=scheduler, launcher=launcher), placement)


def test_torchrun_on_one_machine_runs_commands_and_a_fault_is_told_plainly(tmp_path):
    job, launcher = job_without_mpi4py(tmp_path, "torchrun", Placement(ranks_per_node=2))
    job.add("command", sys.executable, "sum.py", launcher=launcher, rounds=1)
    failing = '[ $RANK = 0 ] || { echo "diverged"; exit 7; }'
    job.add("command", "sh", "-c", failing, launcher=launcher)
    fine, failed = job.run()
    assert figures(fine)["time"].value >= 0.3
    assert (job.results() / fine.outputs[0]).read_text().count("total=3") == 2
    assert failed.cause == "benchmark"
    assert failed.error.startswith("sh ended with exit code 7 (on rank 1)\ndiverged")


@pytest.mark.parametrize("name", ["torchrun", "srun", "mpiexec"])
def test_ranks_on_two_slurm_nodes_form_one_process_group(slurm, tmp_path, name):
    within = ["salloc", "--nodes=2", "--ntasks-per-node=2"]
    job, launcher = job_without_mpi4py(tmp_path, name, Placement.of_ranks(2, 3), "slurm", within)
    job.add("python", "sum.py", "case", launcher=launcher, rounds=1, warmup=0)
    measured = figures(job.run()[0])
    assert measured["total"].value == 6
    assert measured["time"].value == max(measured["time"].rank_values) >= 0.3
    assert len(measured["time"].rank_values) == 3
