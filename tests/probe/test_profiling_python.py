"""Profiles of Python: its time in each kind of benchmark, its calls and its memory."""

import sys

import pytest

from scalewatch.probe.profiles import (
    COMPUTING,
    HOLDING,
    IDLE,
)
from support.probe_jobs import ProbeJob, python39
from support.profiled import LIBRARY, main_stack, profiles, seconds

pytestmark = pytest.mark.slow

STEP = """
def case(benchmark):
    import lib
    benchmark.pedantic(lib.step, args=(lib.Grid(),), rounds=5)
"""


@pytest.mark.parametrize("python", [lambda: sys.executable, python39], ids=["current", "3.9"])
def test_python_time_goes_to_the_function_that_spent_it_even_in_a_native_operator(tmp_path, python):
    job = ProbeJob(tmp_path / "a job's folder", python=python())
    job.function(STEP, profiled=True, code=job.code("a" * 40, {"lib.py": LIBRARY}))
    (profile,) = profiles(job)

    assert seconds(profile, COMPUTING, "spin") == [pytest.approx(0.03, rel=0.3)]
    assert seconds(profile, COMPUTING, "Grid.square")[0] > 0.005
    assert seconds(profile, IDLE, "Grid.rest")[0] > 0.02
    assert seconds(profile, IDLE, "spin")[0] < 0.005
    sleeping = main_stack(profile, IDLE, "Grid.rest")
    assert (sleeping.site.file, sleeping.line, sleeping.inside) == ("lib.py", 17, "time.sleep")
    assert sum(each[0] for each in profile.sites.values()) == pytest.approx(profile.seconds, 0.01)


def test_without_a_compiler_python_is_still_profiled_and_the_gap_is_told(tmp_path):
    job = ProbeJob(tmp_path / "job", env={"PATH": str(tmp_path)})
    job.function(STEP, profiled=True, code=job.code("a" * 40, {"lib.py": LIBRARY}))
    (profile,) = profiles(job)

    assert seconds(profile, IDLE, "Grid.rest")[0] > 0.02
    assert seconds(profile, COMPUTING, "spin")[0] > 0.02
    assert "no C compiler" in profile.blind_spots[0]


def test_an_ordinary_launch_loads_nothing_of_the_profiler(one):
    one.function("""
        def case(benchmark):
            benchmark.pedantic(int)
            assert "sampler" not in open("/proc/self/maps").read()
            assert not [name for name in sys.modules if "probe.profil" in name]
    """)
    assert profiles(one) == [None]
    assert not (one.folder / ".profiler").exists()


def test_a_command_in_python_shows_its_python_functions(one):
    one.write("main.py", "import lib\nlib.step(lib.Grid())")
    code = one.code("a" * 40, {"lib.py": LIBRARY})
    one.add("command", sys.executable, "main.py", profiled=True, rounds=2, warmup=1, code=code)
    (profile,) = profiles(one)

    assert seconds(profile, COMPUTING, "spin") == [pytest.approx(0.03, rel=0.3)]


def test_each_monitored_function_of_a_script_has_its_own_profile(one):
    one.write(
        "script.py",
        """
        import lib
        from perun import monitor

        @monitor()
        def inner():
            lib.spin(0.05)

        @monitor()
        def outer():
            inner()
            lib.Grid().rest()

        outer()
        """,
    )
    one.add("perun", "script.py", profiled=True, code=one.code("a" * 40, {"lib.py": LIBRARY}))
    inner, outer = profiles(one)

    assert [case.name for case in one.cases()] == ["inner", "outer"]
    assert seconds(inner, COMPUTING, "spin")[0] > 0.03 < seconds(outer, COMPUTING, "spin")[0]
    assert seconds(inner, IDLE, "Grid.rest")[0] == 0 < seconds(outer, IDLE, "Grid.rest")[0]


def test_each_test_of_a_suite_has_its_own_profile(one):
    one.write(
        "test_lib.py",
        """
        import lib

        def test_spin(benchmark):
            benchmark(lib.spin, 0.02)

        def test_rest(benchmark):
            benchmark(lib.Grid().rest)
        """,
    )
    code = one.code("a" * 40, {"lib.py": LIBRARY})
    spin, rest = profiles(one.add("pytest", "test_lib.py", profiled=True, rounds=1, code=code))

    assert seconds(spin, COMPUTING, "spin")[0] > 0.01 > seconds(rest, COMPUTING, "spin")[0]
    assert seconds(rest, IDLE, "Grid.rest")[0] > 0.02


def test_calls_are_counted_by_caller_with_the_lines_that_ran(one):
    library = "def cells():\n    yield from range(9)\ndef f(n):\n    if n:\n        sum(cells())\n"
    library += "    else:\n        f(1), f(2)\n    return\n    f(3)\n"
    source = "import lib\ndef case(benchmark):\n    benchmark.pedantic(lib.f, (0,), rounds=3)"
    code = one.code("a" * 40, {"lib.py": library})
    (profile,) = profiles(one.function(source, profiled=True, records="calls", code=code))
    calls = {(call.caller, call.function): count for call, count in profile.calls.items()}
    assert (calls["f", "f"], calls["f", "cells"]) == (2, 2)
    assert profile.lines_run["lib.py"] == [2, 4, 5, 7, 8]


def test_the_kernels_of_the_timed_calls_are_listed_beside_their_counts(one):
    source = """
        from types import SimpleNamespace as Fake
        traced = []
        def run(name, device="CUDA"):
            lasted = Fake(elapsed_us=lambda: 500)
            traced.append(Fake(name=name, device_type=Fake(name=device), time_range=lasted))
        profiler = Fake(start=traced.clear, stop=int, events=traced.copy)
        sys.modules["torch"] = Fake(
            __name__="torch",
            autograd=Fake(_profiler_enabled=bool),
            profiler=Fake(profile=lambda activities: profiler, ProfilerActivity=Fake(CUDA=1)),
        )
        sys.modules["torch.cuda"] = Fake(is_initialized=lambda: True, device_count=int)
        def step():
            run("gemm"), run("gemm"), run("cudaLaunchKernel", "CPU"), run("ncclDevKernel")
        def case(benchmark):
            benchmark.pedantic(step, setup=lambda: run("fill"), rounds=3)
    """
    (profile,) = profiles(one.function(source, profiled=True, records="calls"))
    assert profile.kernels == {"gemm": pytest.approx([2, 0.001])}


def test_memory_is_what_was_touched_and_alive_at_the_peak(one):
    library = """
import numpy as np
def early(): np.ones(2_000_000)
def reserved(): return np.empty(50_000_000)
def array(): return np.ones(4_000_000)
def objects(): return [str(n) * 9 for n in range(200_000)]
def step(): early(); return reserved(), array(), objects()
"""
    source = "import lib\ndef case(benchmark):\n    benchmark.pedantic(lib.step)"
    code = one.code("a" * 40, {"lib.py": library})
    (profile,) = profiles(one.function(source, profiled=True, records="memory", code=code))
    assert seconds(profile, HOLDING, "array") == [pytest.approx(32e6, rel=0.05)]
    assert seconds(profile, HOLDING, "objects") == [pytest.approx(23e6, rel=0.25)]
    assert seconds(profile, HOLDING, "early")[0] + seconds(profile, HOLDING, "reserved")[0] < 5e6
