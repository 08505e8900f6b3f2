import json
import os
import signal
import subprocess
import sys

import pytest

from support.probe_jobs import ProbeJob, figures, is_running, python39, wait_until

pytestmark = pytest.mark.slow

TRIVIAL = """
    def case(benchmark):
        benchmark(sum, range(10))
"""


def test_python_39_needs_nothing_installed_and_names_the_cure_for_what_is_missing(tmp_path):
    job = ProbeJob(tmp_path, python=python39())
    job.function(TRIVIAL).function("import torch").function("def case(benchmark): benchmark.comm")
    job.add("command", "true", rounds=1)
    plain, torch, mpi, command = job.run()
    assert figures(plain)["time"].value > 0
    assert figures(command)["time"].value > 0
    assert job.launch().environment["python"].startswith("3.9.")
    assert "scalewatch[local]" in torch.error.partition("\n")[0]
    assert "scalewatch[local]" in mpi.error


def test_every_module_of_the_probe_loads_under_python_39(one):
    script = """
import importlib, sys, zipfile
sys.path.insert(0, "probe.pyz")
for name in zipfile.ZipFile("probe.pyz").namelist():
    if name.startswith("scalewatch/probe") and name.endswith(".py"):
        try:
            importlib.import_module(name[:-3].replace("/", "."))
        except Exception as error:
            assert "pytest" in name and "pytest" in str(error), error
"""
    subprocess.run([python39(), "-c", script], cwd=one.folder, check=True)


def test_the_archive_is_the_same_in_every_process(one):
    script = "import sys, scalewatch.probe.zipapp as z; sys.stdout.buffer.write(z.probe_archive())"
    archives = {
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(archives) == 1


def test_finished_launches_are_repeated_only_on_request(one):
    one.function(TRIVIAL)
    one.run()
    first = one.launch()
    one.run()
    assert one.launch() == first
    assert len(one.run("--again")) == 1
    assert one.launch().started_at > first.started_at
    assert {file.name for file in one.folder.iterdir()} == {
        "benchmarks",
        "job.json",
        "probe.pyz",
        "results",
    }


def test_a_job_starts_nothing_further_once_its_time_is_up(tmp_path):
    job = ProbeJob(tmp_path, stop_after=0).function(TRIVIAL).function(TRIVIAL)
    assert len(job.run()) == 1
    assert job.launch(1) is None


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_ending_the_job_ends_its_ranks_and_keeps_finished_cases(two, number):
    two.function(
        """
        def case(benchmark, hang):
            if hang:
                open(f"pid-{os.getpid()}", "w").close()
                time.sleep(3600)
            benchmark(int)
        """,
        calls=[{"hang": False}, {"hang": True}],
    )
    with two.start() as driver:
        wait_until(lambda: len(list(two.folder.glob("work/*/pid-*"))) == 2 and two.cases())
        pids = [file.name[4:] for file in two.folder.glob("work/*/pid-*")]
        driver.send_signal(number)
    assert driver.returncode != 0
    wait_until(lambda: not any(map(is_running, pids)))
    assert [case.status for case in two.cases()] == ["ok"]
    assert two.launch() is None


def test_a_daemon_that_a_benchmark_leaves_behind_is_ended(one):
    one.function("""
        import subprocess
        def case(benchmark):
            benchmark(int)
            benchmark.record("pid", subprocess.Popen(["sleep", "3600"], start_new_session=True).pid)
    """)
    assert not is_running(int(figures(one.run()[0])["pid"].value))


def test_ranks_that_never_exit_after_their_work_do_not_use_up_the_timeout(one):
    one.function(
        """
        import threading
        def case(benchmark):
            threading.Thread(target=time.sleep, args=(3600,)).start()
            benchmark(int)
        """,
        timeout=3600,
    )
    assert figures(one.run()[0])


def test_endless_output_is_cut_and_odd_bytes_stay_storable(one):
    one.function(r"""
        sys.stdout.buffer.write((b"\xff" * 999 + b"\n") * 30_000)
        raise OSError(os.fsdecode(b"caf\xe9"))
    """)
    one.start().communicate()
    assert one.cases()[0].error.encode().startswith(b"OSError: caf?")
    assert (one.results() / "output.log").stat().st_size < 21e6


def test_hello_prints_a_line_from_each_rank(two):
    command = ["mpiexec", "-n", "2", sys.executable, "probe.pyz", "hello"]
    lines = subprocess.check_output(command, cwd=two.folder, text=True).splitlines()
    assert sorted((line["rank"], line["size"]) for line in map(json.loads, lines)) == [
        (0, 2),
        (1, 2),
    ]
