import pytest

from support.needs import program
from support.probe_jobs import ProbeJob, figures

pytestmark = pytest.mark.slow


def suite_job(folder, **placement):
    # The other plugins of this environment take seconds to load, in every launch.
    return ProbeJob(folder, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, **placement)


def by_name(cases):
    return {(case.name, *case.params.values()): case for case in cases}


def test_a_suite_runs_unchanged_under_mpi(tmp_path):
    program("mpiexec")
    job = suite_job(tmp_path, ranks_per_node=2)
    job.write(
        "bench/conftest.py",
        """
        import pytest
        from mpi4py import MPI

        @pytest.fixture
        def comm():
            yield MPI.COMM_WORLD
            MPI.COMM_WORLD.barrier()
        """,
    )
    job.write(
        "bench/test_ops.py",
        """
        import os, time, pytest

        @pytest.mark.benchmark(group="collectives")
        @pytest.mark.parametrize("size", [1, 2])
        def test_allreduce(benchmark, comm, size):
            assert benchmark(comm.allreduce, size) == 2 * size
            benchmark.extra_info.update(pid=os.getpid(), dtype="int")
            assert benchmark.stats["mean"] == benchmark.stats.stats.mean > 0

        class TestUneven:
            def test_sleep(self, benchmark, comm):
                benchmark.pedantic(time.sleep, args=([0.01, 0.05][comm.rank],), rounds=3)

        def test_wrong(benchmark, comm):
            assert comm.rank == 0
            benchmark(comm.barrier)

        def test_crash(benchmark, comm):
            benchmark(os.abort if comm.rank else comm.barrier)

        @pytest.mark.skipif(True, reason="needs a GPU")
        def test_skipped(benchmark): ...

        def test_ordinary():
            raise AssertionError
        """,
    )
    cases = by_name(job.add("pytest", "bench", rounds=2).run())

    assert {key: case.status for key, case in cases.items()} == {
        ("test_allreduce", 1): "ok",
        ("test_allreduce", 2): "ok",
        ("test_sleep",): "ok",
        ("test_wrong",): "failed",
        ("test_crash",): "failed",
        ("test_skipped",): "skipped",
    }
    pids = [figures(cases["test_allreduce", size])["pid"] for size in (1, 2)]
    assert pids[0].value != pids[1].value
    assert pids[0].source == "extra_info"
    samples = figures(cases["test_sleep",])["time"].samples
    assert len(samples) == 3
    assert min(samples) >= 0.05
    assert cases["test_wrong",].error.startswith("AssertionError: assert 1 == 0 (on rank 1)")
    assert cases["test_skipped",].error == "needs a GPU"
    assert cases["test_crash",].selector == "bench/test_ops.py::test_crash"
    assert job.launch().environment["test_allreduce[1] group"] == "collectives"
    assert job.launch().environment["test_allreduce[1] dtype"] == "int"


def test_a_selector_measures_one_test_under_the_same_name(tmp_path):
    job = suite_job(tmp_path)
    job.write(
        "test_a.py",
        """
        import pytest

        @pytest.fixture
        def rows():
            return 1

        @pytest.mark.parametrize("function", [min, max])
        def test_extreme(benchmark, function, rows):
            benchmark(function, range(rows))
            benchmark.record("rows", rows)
        """,
    )
    first, second = job.add("pytest", "test_a.py", calls=[{"rows": 7}], rounds=1).run()
    assert first.params != second.params
    assert figures(first)["rows"].value == 7
    job.add("pytest", "test_a.py", calls=[{"rows": 7}], rounds=1, selector=second.selector)
    job.add("pytest", "test_a.py", selector="test_a.py::test_gone")
    again, gone = job.run()[2:]
    assert (again.name, again.params, again.status) == (second.name, second.params, "ok")
    assert "did not collect test_a.py::test_gone" in gone.error


def test_a_file_that_cannot_be_collected_costs_only_its_own_tests(tmp_path):
    job = suite_job(tmp_path)
    job.write("bench/test_broken.py", "import absent_library")
    job.write("bench/test_optional.py", "import pytest; pytest.importorskip('absent_library')")
    job.write("bench/test_fine.py", "def test_fine(benchmark): benchmark(int)")
    broken, optional, fine = job.add("pytest", "bench", rounds=1).run()
    assert [case.status for case in (broken, optional, fine)] == ["failed", "skipped", "ok"]
    assert "No module named 'absent_library'" in broken.error.partition("\n")[0]


def test_a_suite_without_benchmarks_or_with_a_broken_conftest_is_a_failure(tmp_path):
    job = suite_job(tmp_path)
    job.write("plain/test_plain.py", "def test_plain(): pass")
    job.write("broken/conftest.py", "raise OSError('no data set')")
    empty, broken = job.add("pytest", "plain").add("pytest", "broken").run()
    assert "no test in plain uses `benchmark`" in empty.error
    assert broken.status == "failed"
    assert "no data set" in broken.error


@pytest.mark.parametrize("installed", [True, False])
def test_settings_meant_for_pytest_benchmark_are_accepted(tmp_path, installed):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --of-another-project")
    job = ProbeJob(tmp_path / "job") if installed else suite_job(tmp_path / "job")
    if not installed:
        (tmp_path / "sitecustomize.py").write_text(
            "import sys; sys.modules['pytest_benchmark'] = None"
        )
        job.env["PYTHONPATH"] = str(tmp_path)
    job.write(
        "pyproject.toml",
        f"""
        [tool.pytest.ini_options]
        addopts = "--strict-markers --benchmark-skip --benchmark-min-rounds 5 {"-n 2" * installed}"
        required_plugins = ["pytest-benchmark"]
        python_files = ["bench_*.py"]
        """,
    )
    job.write("bench/conftest.py", "def pytest_benchmark_update_json(config, output_json): ...")
    job.write(
        "bench/bench_a.py",
        """
        import pytest
        from pytest_benchmark.fixture import BenchmarkFixture

        @pytest.mark.benchmark(min_rounds=3)
        def test_a(benchmark: BenchmarkFixture):
            benchmark(int)
        """,
    )
    (case,) = job.add("pytest", "bench", rounds=1).run()
    assert figures(case)["time"].value > 0


def test_the_commit_gives_the_library_and_the_study_gives_the_tests(tmp_path):
    job = suite_job(tmp_path)
    job.write("mylib/__init__.py", "AGE = 'today'")
    job.write("tests/__init__.py", "")
    test = """
        import mylib
        def test_age(benchmark):
            assert benchmark(lambda: mylib.AGE) == "old"
    """
    job.write("tests/test_age.py", test)
    old = {
        "mylib/__init__.py": "AGE = 'old'",
        "tests/__init__.py": "",
        "tests/test_age.py": "1 / 0",
    }
    (case,) = job.add("pytest", "tests", rounds=1, code=job.code("c1", old)).run()
    assert figures(case)


def test_namesakes_are_told_apart_by_their_files_also_when_measured_alone(tmp_path):
    job = suite_job(tmp_path)
    for name in "ab":
        job.write(f"bench/test_{name}.py", "def test_sum(benchmark): benchmark(int)")
    a, b = job.add("pytest", "bench", rounds=1).run()
    assert (a.name, b.name) == ("bench/test_a.py::test_sum", "bench/test_b.py::test_sum")
    assert job.add("pytest", "bench", rounds=1, selector=b.selector).run()[-1].name == b.name


def test_a_suite_may_lie_outside_the_studys_folder(tmp_path):
    job = suite_job(tmp_path)
    job.write("tests/bench/test_fine.py", "def test_fine(benchmark): benchmark(int)")
    (case,) = job.add("pytest", "../tests/bench", directory="benchmarks/study", rounds=1).run()
    assert (case.name, case.status) == ("test_fine", "ok"), case.error
