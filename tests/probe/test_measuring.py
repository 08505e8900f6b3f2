import os
from pathlib import Path

import pytest

from support.needs import program
from support.probe_jobs import ProbeJob, figures, is_running

pytestmark = pytest.mark.slow

TRIVIAL = """
    def case(benchmark):
        benchmark(sum, range(10))
"""


def test_the_slowest_rank_counts(two):
    two.function(
        """
        def case(benchmark):
            benchmark(time.sleep, [0.01, 0.05][benchmark.comm.rank])
        """,
        rounds=9,
    )
    time = figures(two.run()[0])["time"]
    assert len(time.samples) == 9
    assert min(time.samples) >= 0.05
    assert time.value == pytest.approx(time.rank_values[1], rel=0.1)
    assert 0.01 <= time.rank_values[0] < time.rank_values[1]


def test_ranks_agree_on_the_calls_so_a_collective_does_not_hang(two):
    two.function("""
        def case(benchmark):
            calls = []
            def work():
                calls.append(sum(range(1 + 2000 * benchmark.comm.rank)))
                return benchmark.comm.allreduce(1)
            assert benchmark(work) == 2
            benchmark.record("calls", len(calls))
    """)
    counts = figures(two.run()[0])["calls"].rank_values
    assert counts[0] == counts[1] > 1
    environment = two.launch().environment
    assert "MPI" in environment["mpi"]
    assert "package mpi4py" in environment


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        (
            "raise KeyError('no such row')",
            "failed",
            ["KeyError: 'no such row' (on rank 1)", "in case"],
        ),
        ("sys.exit(0)", "failed", ["SystemExit"]),
        ("import ctypes; ctypes.string_at(0)", "failed", ["a rank crashed: Segmentation fault"]),
        ("os.kill(os.getpid(), 9)", "failed", ["the ranks ended with"]),
        ("time.sleep(3600)", "timeout", ["timed out after 8 s", "line 7 in case"]),
    ],
)
def test_a_fault_on_one_rank_costs_that_case_only(two, fault, status, words):
    two.function(
        f"""
        def case(benchmark, number):
            open(f"pid-{{os.getpid()}}", "w").close()
            if number == 1:
                if benchmark.comm.rank == 1:
                    {fault}
            benchmark(benchmark.comm.barrier)
        """,
        calls=[{"number": number} for number in range(3)],
        timeout=8 if status == "timeout" else 120,
        rounds=2,
    )
    cases = two.run()
    assert [(case.call, case.status) for case in cases] == [(0, "ok"), (1, status), (2, "ok")]
    for word in words:
        assert word in cases[1].error
    assert "scalewatch/probe" not in cases[1].error.partition("\n")[0]
    pids = [file.name[4:] for file in (two.folder / "written").glob("pid-*")]
    assert len(pids) == 4
    assert not any(map(is_running, pids))


def test_a_failure_after_the_timed_calls_leaves_no_result(two):
    two.function("""
        def case(benchmark):
            benchmark(sum, [])
            time.sleep(0.3 * benchmark.comm.rank)
            assert benchmark.comm.rank == 0, "wrong answer"
    """)
    (case,) = two.run()
    assert (case.status, case.figures) == ("failed", [])
    assert case.error.startswith("AssertionError: wrong answer (on rank 1)")


def test_worlds_of_size_one_are_a_failure_that_names_the_remedy(two):
    twice = ["sh", "-c", '"$@" & "$@"; wait', "sh"]
    two.function(TRIVIAL, launcher=twice, calls=[{}, {}])
    for case in two.run():
        assert "2 worlds of size 1" in case.error
        assert "srun --mpi=pmi2" in case.error


def test_the_wrong_number_of_ranks_or_nodes_is_a_failure(tmp_path):
    job = ProbeJob(tmp_path, nodes=2)
    job.function(TRIVIAL, launcher=[program("mpiexec"), "-n", "3"])
    job.function(TRIVIAL, launcher=[program("mpiexec"), "-n", "2"])
    too_many, one_node = job.run()
    assert "a world of size 3, but 2 was planned" in too_many.error
    assert "1 on each of 2 node(s), but started as 2 on" in one_node.error


def test_more_ranks_than_cores_yield_when_idle(tmp_path):
    job = ProbeJob(tmp_path, ranks_per_node=2, threads=os.cpu_count())
    job.function("""
        def case(benchmark):
            assert os.environ["MPIR_CVAR_ENABLE_HEAVY_YIELD"] == "1"
            assert os.environ["OMP_NUM_THREADS"] == str(os.cpu_count())
            benchmark(benchmark.comm.barrier)
    """)
    assert figures(job.run()[0])
    assert job.launch().environment["oversubscribed"] == "yes"


def test_a_fast_function_is_looped_and_reported_per_call(one):
    one.function(
        """
        def case(benchmark):
            assert benchmark(lambda a, function: a + function, 1, function=2) == 3
            assert not {"torch", "numpy", "mpi4py", "pandas", "pynvml"} & set(sys.modules)
        """,
        rounds=4,
    )
    (case,) = one.run()
    assert case.calls > 100
    assert len(figures(case)["time"].samples) == 4
    assert figures(case)["time"].value * case.calls < 4 * (case.window[1] - case.window[0])


@pytest.mark.parametrize(("warmup", "calls"), [(None, 4), (0, 3), (2, 5)])
def test_a_slow_function_is_called_no_more_than_asked(one, warmup, calls):
    one.function(
        """
        def case(benchmark):
            calls = []
            benchmark(lambda: calls.append(time.sleep(0.02)))
            benchmark.record("calls", len(calls))
        """,
        rounds=3,
        warmup=warmup,
    )
    measured = figures(one.run()[0])
    assert measured["calls"].value == calls
    assert measured["energy"].value is None
    assert "no energy sensor" in measured["energy"].reason


def test_pedantic_makes_exactly_the_calls_asked_for(one):
    one.function("""
        def case(benchmark):
            events = []
            def setup():
                events.append("setup")
                time.sleep(0.5)
                return (len(events),), {}
            result = benchmark.pedantic(
                lambda n: events.append("call") or n,
                setup=setup, teardown=lambda n: events.append("teardown"),
                rounds=2, warmup_rounds=1,
            )
            assert events == ["setup", "call", "teardown"] * 3 and result == 7
            benchmark.operations = 12
            benchmark.record("accuracy", 0.5, unit="%", better="higher")
    """)
    (case,) = one.run()
    assert len(figures(case)["time"].samples) == 2
    assert figures(case)["time"].value < 0.5
    accuracy = figures(case)["accuracy"]
    assert (accuracy.value, accuracy.unit, accuracy.better, case.operations) == (
        0.5,
        "%",
        "higher",
        12,
    )


def test_misuse_of_the_benchmark_argument_is_explained(one):
    misuses = {
        "pass": "timed nothing",
        "benchmark(int); benchmark(int)": "calls benchmark twice",
        "benchmark.record('time', 1)": "not a built-in metric",
        "benchmark.record('loss', float('nan'))": "cannot record loss: it is nan",
        "benchmark.record('loss', 1, better='less')": '"lower" or "higher"',
        "benchmark.pedantic(int, rounds=0)": "start at 1",
    }
    one.function(
        "def case(benchmark, line): exec(line)",
        calls=[{"line": line} for line in misuses],
        rounds=1,
    )
    one.add("python", "suite_0.py", "absent")
    errors = [case.error for case in one.run()]
    for error, words in zip(errors, [*misuses.values(), 'no function "absent"'], strict=True):
        assert words in error


def test_peak_memory_does_not_carry_over_to_the_next_case(one):
    one.function(
        "def case(benchmark, size): benchmark(lambda: len(b'x' * size))",
        calls=[{"size": 200_000_000}, {"size": 1}],
        rounds=1,
    )
    large, small = (figures(case)["memory"].value for case in one.run())
    assert large - small == pytest.approx(200e6, rel=0.05)


def test_generators_are_seeded_even_when_imported_late(one):
    source = """
        def case(benchmark):
            import random, numpy, yaml
            benchmark(int)
            benchmark.record("drawn", random.random() + numpy.random.rand() + hash("a") % 1000)
    """
    one.function(source, calls=[{}, {}], rounds=1).function(source, rounds=1)
    assert len({figures(case)["drawn"].value for case in one.run()}) == 1
    assert {"package numpy", "package pyyaml"} <= set(one.launch().environment)


def test_hardware_is_the_same_whether_a_case_passed_crashed_or_never_started(one):
    one.function(TRIVIAL).function("os.abort()").function(TRIVIAL, launcher=["no-such-mpiexec"])
    passed, crashed, unstarted = one.run()
    assert (passed.status, crashed.status) == ("ok", "failed")
    assert "scalewatch[local]" in unstarted.error
    assert len({(one.launch(n).cpu, one.launch(n).gpu) for n in range(3)}) == 1
    assert one.launch().cpu


def test_a_placement_on_the_cpu_sees_no_gpu(tmp_path):
    job = ProbeJob(tmp_path, env={"CUDA_VISIBLE_DEVICES": "0"}).function("""
        def case(benchmark):
            assert os.environ["CUDA_VISIBLE_DEVICES"] == os.environ["HIP_VISIBLE_DEVICES"] == "-1"
            benchmark(int)
    """)
    assert figures(job.run()[0])


def test_copies_run_their_rounds_together_and_report_a_joint_throughput(tmp_path):
    job = ProbeJob(tmp_path, ranks_per_node=2, copies=2)
    job.function(
        """
        def case(benchmark):
            copy = int(os.environ["SCALEWATCH_COPY"])
            assert benchmark.comm.size == 2
            time.sleep(copy)
            def work():
                with open("order", "a") as file:
                    file.write(str(copy))
                time.sleep([0.3, 0.6][copy])
            benchmark(work)
        """,
        rounds=3,
        warmup=0,
    )
    measured = figures(job.run()[0])
    order = (tmp_path / "written/order").read_text()
    assert [sorted(order[first : first + 4]) for first in (0, 4, 8)] == [list("0011")] * 3
    quick, slow = measured["copy_time"].samples
    assert 0.3 <= quick < slow
    assert measured["time"].value >= 0.6
    assert measured["throughput"].value == pytest.approx(1 / quick + 1 / slow)
    assert measured["throughput"].better == "higher"


def test_a_copy_that_fails_ends_the_others(tmp_path):
    job = ProbeJob(tmp_path, copies=3).function("""
        def case(benchmark):
            assert os.environ["SCALEWATCH_COPY"] != "2"
            benchmark(int)
    """)
    assert job.run()[0].error.startswith("AssertionError (on copy 2)")


def test_the_example_in_the_docs_runs(two):
    page = (Path(__file__).parents[2] / "docs/benchmarks.md").read_text()
    two.write("suite.py", page.partition("```python\n")[2].partition("```")[0])
    two.add("python", "suite.py", "allreduce", calls=[{"values": 200}], rounds=2)
    assert figures(two.run()[0])["message"].value == 800
