import sys
from pathlib import Path

import pytest

from scalewatch.probe.description import Build
from support.needs import program
from support.probe_jobs import ProbeJob, figures, is_running, python39

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "benchmarks/examples/c_mpi"


def test_each_monitored_function_is_a_case_timed_by_its_slowest_rank(two):
    two.write(
        "cb/kernels.py",
        """
        import time
        from mpi4py import MPI
        from perun import monitor

        @monitor()
        def uneven(seconds):
            time.sleep(seconds[MPI.COMM_WORLD.rank])
            return "done"

        @monitor("reduction")
        def reduce():
            return MPI.COMM_WORLD.allreduce(1)
        """,
    )
    two.write(
        "cb/main.py",
        """
        import sys
        from kernels import reduce, uneven

        if __name__ == "__main__":
            assert sys.argv[1:] == ["--rows=5"]
            assert uneven([0.01, 0.05]) == "done"
            assert [reduce() for _ in range(3)] == [2] * 3
            sys.exit(0)
        """,
    )
    uneven, reduction = two.add("perun", "cb/main.py", calls=[{"rows": 5}], rounds=2).run()
    assert (uneven.name, reduction.name) == ("uneven", "reduction")
    assert min(figures(uneven)["time"].samples) >= 0.05
    assert [len(figures(case)["time"].samples) for case in (uneven, reduction)] == [2, 6]


def test_a_monitored_function_that_fails_costs_that_case_only(two):
    two.write(
        "main.py",
        """
        import os, perun
        from mpi4py import MPI

        def step(name, fault=int):
            perun.monitor(name)(fault if MPI.COMM_WORLD.rank else int)()

        step("first")
        step("raises", lambda: 1 / 0)
        step("between")
        step("crashes", os.abort)
        step("later")
        step("later", lambda: [][0])
        step("last")
        """,
    )
    cases = two.add("perun", "main.py").run()
    assert [(case.name, case.status) for case in cases] == [
        ("first", "ok"),
        ("raises", "failed"),
        ("between", "ok"),
        ("crashes", "failed"),
        ("later", "failed"),
        ("last", "ok"),
    ]
    assert cases[1].error.startswith("ZeroDivisionError: division by zero (on rank 1)")


def test_a_function_that_passed_is_not_failed_by_anothers_missing_result(two):
    two.write(
        "main.py",
        """
        import perun
        total, make = perun.monitor("total")(sum), perun.monitor("make")(lambda: 1 / 0)
        total([1])
        total(make())
        """,
    )
    cases = two.add("perun", "main.py").run()
    assert [(case.name, case.status) for case in cases] == [("total", "ok"), ("make", "failed")]


def test_a_script_that_fails_between_functions_or_monitors_nothing_says_so(two):
    two.write("late.py", "import perun; perun.monitor()(int)(); raise OSError('no file')")
    two.write("none.py", "import perun")
    two.write(
        "lone.py", "import os, perun\nif os.environ['PMI_RANK'] == '0': perun.monitor()(int)()"
    )
    kept, late, none, lone = (
        two.add("perun", "late.py").add("perun", "none.py").add("perun", "lone.py").run()
    )
    assert (kept.status, late.name) == ("ok", None)
    assert late.error.startswith("OSError: no file")
    assert "called no function that carries @monitor()" in none.error
    assert "every rank must call the monitored functions" in lone.error


def test_nested_monitored_functions_work_under_python_39(tmp_path):
    job = ProbeJob(tmp_path, python=python39())
    job.write(
        "main.py",
        """
        import time
        from perun.api.decorator import monitor

        @monitor()
        def inner(depth):
            return inner(depth - 1) if depth else time.sleep(0.02)

        @monitor()
        def outer():
            inner(3), inner(3)

        outer()
        """,
    )
    inner, outer = (figures(case)["time"] for case in job.add("perun", "main.py").run())
    assert len(inner.samples) == 2
    assert outer.value >= 0.04


def test_a_command_gets_its_arguments_as_they_are_and_each_round_keeps_its_output(two):
    arguments = ["a b", "$(touch hacked)", ":", "-n", "'"]
    script = (
        "import os, sys, time; time.sleep(0.2 * int(os.environ['PMI_RANK'])); print(sys.argv[1:])"
    )
    (case,) = two.add("command", sys.executable, "-c", script, *arguments, rounds=2, warmup=1).run()
    time = figures(case)["time"]
    assert len(time.samples) == len(case.outputs) == 2
    assert min(time.samples) >= 0.2
    assert time.rank_values[0] < time.rank_values[1]
    for output in case.outputs:
        assert (two.results() / output).read_text().count(str(arguments)) == 2


def test_a_command_reports_its_own_peak_memory(tmp_path):
    job = ProbeJob(tmp_path).add("command", sys.executable, "-c", "b'x' * 300_000_000", rounds=1)
    assert figures(job.run()[0])["memory"].value == pytest.approx(310e6, rel=0.05)


def test_a_command_that_fails_hangs_or_is_missing_says_so(two):
    two.add(
        "command", "sh", "-c", 'if [ $PMI_RANK = 1 ]; then echo "diverged"; exit 7; fi; sleep 3600'
    )
    two.add("command", "sh", "-c", "trap '' TERM; touch pid-$$; sleep 3600", timeout=4)
    two.add("command", "./absent")
    failed, hung, missing = two.run()
    assert failed.error.startswith("sh ended with exit code 7 (on rank 1)")
    assert "diverged" in failed.error
    assert hung.status == "timeout"
    assert not any(is_running(file.name[4:]) for file in two.folder.glob("written/pid-*"))
    assert 'cannot start "./absent"' in missing.error


def test_copies_of_a_command_start_together(tmp_path):
    # Each copy ends only once it has seen the other.
    meet = "touch $SCALEWATCH_COPY; until [ -e 0 -a -e 1 ]; do sleep 0.01; done"
    (case,) = ProbeJob(tmp_path, copies=2).add("command", "sh", "-c", meet, rounds=1).run()
    assert len(figures(case)["copy_time"].samples) == len(case.outputs) == 2


def test_the_c_example_is_built_and_starts_mpi_under_the_probe(two, tmp_path):
    program("mpicc"), program("cc"), program("make")
    sources = {name: (EXAMPLE / name).read_text() for name in ("Makefile", "heat1d.c")}
    code = two.code("c1", sources, prefix=tmp_path / "builds/c1")
    two.builds = [Build(code, 'make install PREFIX="$SCALEWATCH_PREFIX"', 300, 10**9)]
    (case,) = two.add("command", "heat1d", "1001", "50", code=code, rounds=2).run()
    assert figures(case)
    output = (two.results() / case.outputs[0]).read_text()
    assert "ranks: 2\n" in output
    assert "check: passed" in output
