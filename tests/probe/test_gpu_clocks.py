"""Holding a GPU's clock and power limit for a launch, and restoring them."""

import signal

import pytest

from support.probe_jobs import ONCE, figures, wait_until

pytestmark = pytest.mark.slow


def state(nvml):
    return nvml.get("clock0"), nvml.get("limit0")


@pytest.mark.parametrize(
    ("way_out", "status"),
    [
        ("pass", "ok"),
        ("1 / 0", "failed"),
        ("os.kill(os.getpid(), 9)", "failed"),
        ("kill_holder_too()", "failed"),
        ("time.sleep(3600)", "timeout"),
    ],
)
def test_clock_and_power_limit_apply_and_are_restored_on_every_way_out(
    gpu_job, nvml, way_out, status
):
    job = gpu_job(ranks_per_node=2).function(
        f"""
        import psutil, shutil
        def kill_holder_too():
            for process in [*psutil.Process().children(), psutil.Process()]:
                process.kill()
        def case(benchmark):
            benchmark.pedantic(int, setup=list)
            if benchmark.comm.rank == 0:
                shutil.copytree(os.environ["FAKE_NVML"], "during")
                {way_out}
        """,
        gpu_clock=1035,
        power_limit=200,
        timeout=8 if status == "timeout" else 120,
    )
    assert job.run()[0].status == status
    during = job.folder / "written/during"
    assert [(during / name).read_text() for name in ("clock0", "limit0")] == ["1035", "200000"]
    assert state(nvml) == (1410, 400000)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_clocks_are_restored_when_the_job_is_ended(gpu_job, nvml, number):
    nvml.set(clock0=1410)
    job = gpu_job().function("time.sleep(3600)", gpu_clock=1035, power_limit=200)
    with job.start() as driver:
        wait_until(lambda: nvml.get("clock0") == 1035)
        driver.send_signal(number)
    wait_until(lambda: state(nvml) == (1410, 400000))
    assert job.launch() is None


@pytest.mark.parametrize(
    ("settings", "launch", "words"),
    [
        (
            {"nvmlDeviceSetGpuLockedClocks": 4},
            {"gpu_clock": 1035, "power_limit": 200},
            "Insufficient Permissions",
        ),
        ({"deaf": 1}, {"gpu_clock": 1035}, "GPU-a0 ran at 1410 MHz"),
        ({"deaf": 1}, {"power_limit": 200}, "GPU-a0 stayed at 400 W"),
        (
            {},
            {"gpu_clock": 1035, "launcher": ["sh", "-c", '"$@"', "--gpu-freq=1035"]},
            "ran at 1410",
        ),
        ({"slices": 2}, {"gpu_clock": 1035}, "only on whole NVIDIA GPUs"),
    ],
)
def test_a_setting_that_was_not_applied_is_a_failure(gpu_job, nvml, settings, launch, words):
    nvml.set(clock0=1410, limit0=400000, **settings)
    (case,) = gpu_job().function(ONCE, **launch).run()
    assert (case.status, case.figures) == ("failed", [])
    assert "was not applied" in case.error
    assert words in case.error
    assert state(nvml) == (1410, 400000)


def test_a_clock_that_the_launcher_has_set_needs_no_permission(gpu_job, nvml):
    nvml.set(clock0=1035, nvmlDeviceSetGpuLockedClocks=4)
    srun = ["sh", "-c", '"$@"', "--gpu-freq=1035"]
    assert figures(gpu_job().function(ONCE, gpu_clock=1035, launcher=srun).run()[0])
