import pytest

from support.probe_jobs import ProbeJob, figures

pytestmark = pytest.mark.slow

SRUN = ["srun", "--nodes=2", "--ntasks=2"]
FITTING = [*SRUN, "--mpi=pmi2"]


def test_faults_across_nodes_cost_their_own_case_and_plain_srun_is_found_out(slurm, tmp_path):
    job = ProbeJob(tmp_path, within=["salloc", "--nodes=2"], env={"SLURM_WAIT": "5"}, nodes=2)
    source = """
        def case(benchmark, fault="pass"):
            if benchmark.comm.rank == 1:
                exec(fault)
            benchmark(benchmark.comm.barrier)
    """
    faults = [{"fault": fault} for fault in ("os.abort()", "os._exit(0)", "1 / 0", "pass")]
    job.function(source, launcher=FITTING, calls=faults, rounds=2)
    job.function(source, launcher=SRUN)
    job.add("command", "printenv", "SLURMD_NODENAME", launcher=FITTING, rounds=1)

    crashed, left, raised, fine, misfit, command = job.run()

    assert crashed.error.startswith("a rank crashed: Aborted")
    assert left.status == "failed"
    assert raised.error.startswith("ZeroDivisionError: division by zero (on rank 1)")
    assert len(figures(fine)["time"].rank_values) == 2
    assert job.launch().environment["job_id"].isdigit()
    assert "2 worlds of size 1" in misfit.error
    assert len(set((job.results(2) / command.outputs[0]).read_text().split())) == 2
