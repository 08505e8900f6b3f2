"""A round ends when the GPU has finished, whichever library gave it the work."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.needs import program
from support.probe_jobs import ProbeJob, figures

pytestmark = pytest.mark.slow


def test_a_round_waits_for_each_device_in_use_and_leaves_the_others_alone(gpu_job, tmp_path):
    driver, source = tmp_path / "libcuda.so.1", Path(__file__).parents[1] / "support/cuda.c"
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    subprocess.run([program("cc"), *flags, "-o", driver, source], check=True)
    job = gpu_job().function(
        f"""
        import ctypes
        def case(benchmark):
            cuda = ctypes.CDLL("{driver}")
            benchmark.pedantic(cuda.launch, (1, 30_000), setup=list, rounds=2)
            assert (cuda.users(0), cuda.users(1)) == (0, 1)
        """
    )
    assert min(figures(job.run()[0])["time"].samples) >= 0.03


# Each defines `start`, which queues long work and returns, and `wait`, the library's own way.
LIBRARIES = {
    "cupy": """
        import cupy
        a, stream = cupy.ones((8192, 8192), "float32"), cupy.cuda.Stream(non_blocking=True)
        def start():
            with stream:
                a @ a
        wait = stream.synchronize
    """,
    "numba": """
        import math
        from numba import cuda
        @cuda.jit
        def spin(out):
            for _ in range(300_000):
                out[0] = math.cos(out[0])
        out = cuda.to_device([0.0])
        def start():
            spin[1, 1](out)
        wait = cuda.synchronize
    """,
    "jax": """
        import jax
        a, square, last = jax.numpy.ones((16384, 16384)), jax.jit(lambda a: a @ a), {}
        def start():
            last["product"] = square(a)
            return {"step": 1, "state": (None, last["product"])}
        def wait():
            last["product"].block_until_ready()
    """,
    "torch": """
        import torch
        a = torch.ones(8192, 8192, device="cuda")
        def start():
            a @ a
        wait = torch.cuda.synchronize
    """,
}
COMPARED = """
        def case(benchmark):
            for _ in range(3):
                began = time.perf_counter()
                start()
                wait()
                seconds = time.perf_counter() - began
            benchmark.record("waiting", seconds)
            benchmark.pedantic(start, setup=list, rounds=5)
"""


@pytest.mark.gpu
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_real_gpu_is_timed_as_if_the_benchmark_had_waited(tmp_path, library):
    pytest.importorskip(library)
    if not shutil.which("nvidia-smi"):
        pytest.skip("there is no NVIDIA GPU")
    job = ProbeJob(tmp_path, device="cuda", devices_per_node=1)
    found = figures(job.function(LIBRARIES[library] + COMPARED).run()[0])
    assert found["time"].value == pytest.approx(found["waiting"].value, rel=0.3)
