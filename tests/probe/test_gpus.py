"""GPUs in a launch: which each rank gets, and the time and energy that it reads."""

import pytest

from scalewatch.probe.devices.platforms import find_platform
from support.probe_jobs import ONCE, ProbeJob, figures, python39

pytestmark = pytest.mark.slow

SLEEP = """
    def case(benchmark):
        print(f"bound to {os.environ.get('CUDA_VISIBLE_DEVICES')};")
        benchmark(time.sleep, 0.2)
        assert benchmark.device == "cuda" and "torch" not in sys.modules
"""


def watts(case):
    """Over the whole window, which a busy machine stretches."""
    return figures(case)["energy"].value * case.calls / (case.window[1] - case.window[0])


def test_two_ranks_sharing_a_gpu_count_it_once(gpu_job, nvml):
    nvml.set(gpus=4)
    job = gpu_job(ranks_per_node=2).function(SLEEP, rounds=3)
    (case,) = job.run()
    measured = figures(case)
    # 50 J, where the calls take the 0.2 s that they ask for.
    assert watts(case) * 0.2 == pytest.approx(50, rel=0.05)
    assert measured["energy"].value == measured["energy_gpu"].value > 47.5
    energy = measured["energy"]
    assert (energy.components, energy.source, energy.shared) == ("gpu", "nvml", False)
    assert len(measured["time"].samples) == 3
    assert measured["device_memory"].value == 1e6
    launch = job.launch()
    assert launch.gpu == "NVIDIA A100"
    assert launch.environment["driver"] == "550.54"
    assert launch.environment["gpu_clock_reached"] == "1410 MHz"


def test_each_rank_gets_its_own_gpu_among_those_of_the_job(gpu_job, nvml):
    nvml.set(gpus=4)
    job = gpu_job(ranks_per_node=2, devices_per_node=2).function(SLEEP, rounds=1)
    job.env["CUDA_VISIBLE_DEVICES"] = "3,GPU-a1"
    assert watts(job.run()[0]) == pytest.approx(500, rel=0.05)
    assert "GPU-a1;" in job.output
    assert "GPU-a3;" in job.output


def test_gpus_that_the_scheduler_hides_from_the_first_rank_are_read_too(gpu_job, nvml):
    nvml.set(gpus=2)
    own_gpu = ["mpiexec", "-n", "2", "sh", "-c", 'CUDA_VISIBLE_DEVICES=$PMI_RANK exec "$@"', "sh"]
    job = gpu_job(ranks_per_node=2, devices_per_node=2).function(SLEEP, rounds=1, launcher=own_gpu)
    assert watts(job.run()[0]) == pytest.approx(500, rel=0.05)


def test_nodes_add_up(gpu_job):
    own_node = ["mpiexec", "-n", "2", "sh", "-c", 'SCALEWATCH_NODE=n$PMI_RANK exec "$@"', "sh"]
    job = gpu_job(nodes=2).function(SLEEP, rounds=1, launcher=own_node)
    assert watts(job.run()[0]) == pytest.approx(500, rel=0.05)


def test_copies_on_mig_slices_read_their_parent_once_and_mark_it_shared(gpu_job, nvml):
    nvml.set(slices=3)
    job = gpu_job(device="mig-1g.5gb", copies=2).function(SLEEP, rounds=1)
    job.env["CUDA_VISIBLE_DEVICES"] = "MIG-a0-0,MIG-GPU-a0/9/0"
    (case,) = job.run()
    assert watts(case) == pytest.approx(250, rel=0.05)
    assert figures(case)["energy"].shared
    assert "MIG-a0-0;" in job.output
    assert "MIG-a0-2;" in job.output
    assert job.launch().gpu == "NVIDIA A100 MIG 1g.5gb"
    assert job.launch().environment["gpu_uuids"] == "GPU-a0"


def test_power_is_integrated_where_there_is_no_counter_under_python_39(gpu_job, nvml):
    nvml.set(nvmlDeviceGetTotalEnergyConsumption=3)
    (case,) = gpu_job(python=python39()).function(SLEEP, rounds=1).run()
    assert watts(case) == pytest.approx(250, rel=0.05)
    assert figures(case)["energy"].source == "nvml power"


def test_a_gpu_lost_mid_run_keeps_the_timing(gpu_job):
    job = gpu_job().function("""
        def case(benchmark):
            def lose():
                os.chdir(os.environ["FAKE_NVML"])
                for reading in ("TotalEnergyConsumption", "FieldValues", "PowerUsage"):
                    with open("nvmlDeviceGet" + reading, "w") as file:
                        file.write("15")
            benchmark.pedantic(lose)
    """)
    measured = figures(job.run()[0])
    assert measured["time"].value > 0
    assert measured["energy"].value is None
    assert "GPU is lost" in measured["energy"].reason


def test_a_rounds_set_up_costs_no_energy_and_the_node_is_marked_shared(tmp_path, sysfs):
    counter = sysfs.rapl("intel-rapl:0", "package-0", 0)
    source = f"""
        joules = 0
        def spend(amount):
            global joules
            joules += amount
            with open("{counter}.new", "w") as file:
                file.write(str(joules * 10**6))
            os.replace("{counter}.new", "{counter}")
            time.sleep(0.1)
        def case(benchmark):
            benchmark.pedantic(lambda: spend(3), setup=lambda: spend(100), rounds=4)
    """
    job = ProbeJob(tmp_path).function(source)
    energy = figures(job.run()[0])["energy"]
    assert (energy.value, energy.shared) == (3, True)
    job.placement["exclusive"] = True
    counter.write_text("0")
    assert not figures(job.run("--again")[0])["energy"].shared


def test_fixed_calls_get_their_energy_from_a_second_start(gpu_job):
    job = gpu_job().function("""
        def case(benchmark):
            calls = []
            benchmark.pedantic(lambda: calls.append(time.sleep(0.5)), rounds=2)
            benchmark.record("calls", len(calls))
    """)
    job.write(
        "main.py",
        """
        import time, perun
        @perun.monitor()
        def steady(): time.sleep(0.5)
        @perun.monitor()
        def converges(delays=[0.5]): time.sleep(delays.pop() if delays else 0.01)
        steady(), converges()
        """,
    )
    pedantic, steady, converges = map(figures, job.add("perun", "main.py").run())
    assert pedantic["calls"].value == 2
    assert len(steady["time"].samples) == 1
    assert pedantic["energy"].value == pytest.approx(125, rel=0.2)
    assert steady["energy"].value == pytest.approx(125, rel=0.2)
    assert converges["energy"].value is None
    assert "repeated, a call took" in converges["energy"].reason


def test_a_benchmark_that_cannot_be_repeated_keeps_its_timing(gpu_job):
    (case,) = gpu_job().function("def case(benchmark): benchmark.pedantic([1].pop)").run()
    assert figures(case)["time"].value > 0
    assert "repeating them failed" in figures(case)["energy"].reason


def test_a_command_is_repeated_until_its_energy_can_be_told(gpu_job):
    long, short = (
        gpu_job().add("command", "sleep", "2", rounds=1).add("command", "true", rounds=1).run()
    )
    time, energy = (figures(long)[name] for name in ("time", "energy"))
    assert len(time.samples) == 1
    assert 0.9 * 500 < energy.value < 1.1 * 250 * (long.window[1] - long.window[0]) / long.calls
    assert "make the calls longer" in figures(short)["energy"].reason


@pytest.mark.parametrize(
    ("settings", "placement", "reason"),
    [
        ({"nvmlInitWithFlags": 9}, {}, "Driver Not Loaded"),
        ({"gpus": 0}, {}, "shows no device"),
        ({"gpus": 1}, {"ranks_per_node": 2, "devices_per_node": 2}, "needs 2 cuda devices"),
        ({"gpus": 1}, {"copies": 2}, "needs 2 cuda devices"),
        ({"slices": 7}, {"device": "mig-3g.20gb"}, "there is only mig-1g.5gb"),
        ({}, {"device": "rocm"}, "the amdgpu driver is not loaded"),
    ],
)
def test_a_missing_device_is_skipped_with_the_reason(gpu_job, nvml, settings, placement, reason):
    nvml.set(**settings)
    cases = gpu_job(**placement).function("os.abort()", calls=[{}, {}]).run()
    assert [case.status for case in cases] == ["skipped"] * 2
    assert reason in cases[1].error


def test_the_gpu_is_named_even_where_the_ranks_never_start(gpu_job):
    job = gpu_job().function(ONCE, launcher=["false"])
    assert job.run()[0].status == "failed"
    assert job.launch().gpu == "NVIDIA A100"


def test_timing_waits_for_torchs_work_on_the_device(gpu_job):
    job = gpu_job().function("""
        import types
        queue = []
        sys.modules["torch.cuda"] = types.SimpleNamespace(
            is_initialized=lambda: True,
            device_count=lambda: 1,
            synchronize=lambda index: queue and time.sleep(queue.pop()),
            max_memory_allocated=lambda index: 4096,
        )
        def case(benchmark):
            benchmark.pedantic(queue.append, args=(0.05,), rounds=2, setup=list)
    """)
    measured = figures(job.run()[0])
    assert min(measured["time"].samples) >= 0.05
    assert (measured["device_memory"].value, measured["device_memory"].source) == (4096, "torch")


AMDSMI = """
import time
class AmdSmiException(Exception): pass
def amdsmi_init(): pass
def amdsmi_get_processor_handles(): return [0, 1]
def amdsmi_get_gpu_device_bdf(handle): return f"0000:C{handle}:00.0"
def amdsmi_get_energy_count(handle):
    return {KEY: 0 if handle else time.monotonic() * 500e6 / 15.3, "counter_resolution": 15.3}
"""


@pytest.mark.parametrize(("key", "dies"), [("energy_accumulator", "0,1"), ("power", "1")])
def test_an_mi250_is_read_once_at_its_even_die(tmp_path, sysfs, key, dies):
    for index in range(2):
        sysfs.amd(index, device_id=0x7408)
    (tmp_path / "amdsmi.py").write_text(f"KEY = {key!r}{AMDSMI}")
    count = len(dies.split(","))
    env = {"PYTHONPATH": str(tmp_path), "ROCR_VISIBLE_DEVICES": dies}
    job = ProbeJob(tmp_path, env=env, device="rocm", ranks_per_node=count, devices_per_node=count)
    (case,) = job.function(SLEEP, rounds=1).run()
    assert watts(case) == pytest.approx(500, rel=0.05)
    energy = figures(case)["energy"]
    assert (energy.source, energy.shared) == ("amdsmi", count == 1)


def test_power_is_sampled_where_amds_counter_stands_still(tmp_path, sysfs):
    sysfs.amd(0, watts=300)
    stuck = AMDSMI.replace("time.monotonic()", "7")
    (tmp_path / "amdsmi.py").write_text(f"KEY = 'energy_accumulator'{stuck}")
    job = ProbeJob(tmp_path, env={"PYTHONPATH": str(tmp_path)}, device="rocm", devices_per_node=1)
    (case,) = job.function(SLEEP, rounds=1).run()
    assert watts(case) == pytest.approx(300, rel=0.05)


def test_the_probe_does_not_make_pynvml_importable_without_nvidias_driver(tmp_path, sysfs):
    sysfs.amd(0)
    job = ProbeJob(tmp_path, device="rocm", devices_per_node=1, python=python39())
    job.function("""
        import importlib.util
        def case(benchmark):
            assert not importlib.util.find_spec("pynvml")
            benchmark(int)
    """)
    assert figures(job.run()[0])


def test_an_mi250_counts_once_where_each_rank_is_shown_one_die(tmp_path, sysfs):
    for index in range(2):
        sysfs.amd(index, device_id=0x7408)
    (tmp_path / "amdsmi.py").write_text(f"KEY = 'energy_accumulator'{AMDSMI}")
    env = {"PYTHONPATH": str(tmp_path)}
    job = ProbeJob(tmp_path, env=env, device="rocm", ranks_per_node=2, devices_per_node=2)
    one_each = ["mpiexec", "-n", "2", "sh", "-c", 'ROCR_VISIBLE_DEVICES=$PMI_RANK exec "$@"', "sh"]
    (case,) = job.function(SLEEP, rounds=1, launcher=one_each).run()
    assert watts(case) == pytest.approx(500, rel=0.05)


def test_without_amd_smi_hwmons_power_is_integrated(tmp_path, sysfs):
    sysfs.amd(0, watts=300)
    (tmp_path / "amdsmi.py").write_text("raise KeyError('libamd_smi.so')")
    job = ProbeJob(tmp_path, env={"PYTHONPATH": str(tmp_path)}, device="rocm", devices_per_node=1)
    assert watts(job.function(SLEEP, rounds=1).run()[0]) == pytest.approx(300, rel=0.05)


def test_crays_accelerator_counters_stand_in_for_a_silent_gpu(tmp_path, sysfs):
    sysfs.amd(0)
    sysfs.cray(accel0_energy=0)
    job = ProbeJob(tmp_path, device="rocm", devices_per_node=1).function(f"""
        def work():
            with open("new", "w") as file:
                file.write("700 J 1 us")
            os.replace("new", "{sysfs.folder}/cray/pm_counters/accel0_energy")
            time.sleep(2.6)
        def case(benchmark):
            benchmark.pedantic(work)
    """)
    energy = figures(job.run()[0])["energy"]
    assert (energy.value, energy.source, energy.components) == (700, "cray", "gpu")


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda", "rocm"])
def test_a_real_gpu_gives_plausible_figures(tmp_path, device):
    if not (platform := find_platform(device)).gpus:
        pytest.skip(platform.reason)
    job = ProbeJob(tmp_path, env={"SCALEWATCH_SYSFS": "/sys"}, device=device, devices_per_node=1)
    job.function("""
        import torch
        def case(benchmark):
            matrix = torch.rand(8192, 8192, device=benchmark.device)
            benchmark(torch.matmul, matrix, matrix)
    """)
    measured = figures(job.run()[0])
    assert measured["time"].value > 2 * 8192**3 / 5e15, "faster than any GPU: it did not wait"
    assert 20 < measured["energy_gpu"].value / measured["time"].value < 1500
    assert measured["device_memory"].value >= 2 * 4 * 8192**2
