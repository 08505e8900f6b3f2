"""The probe says whose doing it is when a case or a build has no result."""

from types import SimpleNamespace

import pytest

from scalewatch.probe.description import Build
from scalewatch.probe.driver import starts
from scalewatch.probe.results import build_folder, read_build
from scalewatch.probe.task import STARTED, write_note
from support.probe_jobs import ProbeJob

pytestmark = pytest.mark.slow

BENCHMARKS = ("benchmark", False)
LASTING = ("cluster", False)
PASSING = ("cluster", True)
FINE = "def case(benchmark): benchmark(int)"


def causes(job):
    return [(case.cause, case.passing) for case in job.run()]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import a_module_that_was_removed", BENCHMARKS),
        ("os.kill(os.getpid(), 9)", BENCHMARKS),
        ("os._exit(0)", BENCHMARKS),
        ("raise RuntimeError('the build is missing')", BENCHMARKS),
        ("os.write(os.open('/dev/full', os.O_WRONLY), b'.')", PASSING),
        ("print('srun: error: Node failure on n2'); os._exit(1)", PASSING),
        (FINE, (None, False)),
    ],
)
def test_what_ends_ranks_that_have_met_is_the_benchmarks_doing_unless_it_is_a_fault(
    tmp_path, source, expected
):
    assert causes(ProbeJob(tmp_path).function(source)) == [expected]


def test_a_crash_of_one_rank_on_import_is_the_benchmarks_doing(tmp_path):
    source = "if os.environ['PMI_RANK'] == '1': os.abort()\n" + FINE
    assert causes(ProbeJob(tmp_path, ranks_per_node=2).function(source)) == [BENCHMARKS]


@pytest.mark.parametrize("kind", ["python", "command"])
@pytest.mark.parametrize(
    ("launcher", "expected"),
    [
        (["false"], PASSING),
        (["true"], PASSING),
        (["sh", "-c", "sleep 600"], PASSING),
        (["no-such-launcher"], LASTING),
    ],
)
def test_ranks_that_never_met_are_the_clusters_doing(tmp_path, kind, launcher, expected):
    job = ProbeJob(tmp_path).add(kind, "a", "b", launcher=launcher, timeout=2)
    assert causes(job) == [expected]


def test_the_time_for_which_a_launcher_stalls_is_not_taken_from_the_timeout(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(starts, "time", clock)
    now = 0
    watch = starts._Watch(tmp_path, tmp_path, timeout=200)
    now = 130
    write_note(tmp_path, STARTED, {})
    assert not watch.is_over()
    now = 329
    assert not watch.is_over()
    now = 331
    assert watch.is_over()


def test_a_world_of_the_wrong_size_is_the_clusters_doing_and_will_not_pass(tmp_path):
    job = ProbeJob(tmp_path).function(FINE, launcher=["mpiexec", "-n", "2"])
    assert causes(job) == [LASTING]


def test_a_test_that_skips_itself_is_told_from_a_missing_device(tmp_path):
    suite = "import pytest\ndef test_it(benchmark): pytest.skip('not today')"
    for device, expected in (("cpu", "benchmark"), ("rocm", "no_device")):
        job = ProbeJob(tmp_path / device, device=device)
        job.write("test_it.py", suite)
        [case] = job.add("pytest", "test_it.py").run()
        assert (case.status, case.cause) == ("skipped", expected)


@pytest.mark.parametrize(
    ("recipe", "obstacle", "expected"),
    [
        ("false", None, "build"),
        ("true", None, "build"),
        ("cp file /dev/full", None, "cluster"),
        ('cp file "$SCALEWATCH_PREFIX"', "abc.lock", "cluster"),
        ('cp file "$SCALEWATCH_PREFIX"', "abc", "cluster"),
        ('cp file "$SCALEWATCH_PREFIX"', None, None),
    ],
)
def test_a_build_is_the_commits_fault_only_if_its_recipe_had_a_fair_try(
    tmp_path, recipe, obstacle, expected
):
    job = ProbeJob(tmp_path / "job", env={"LC_ALL": "C"})
    if obstacle:  # Unlike permissions, a dangling link also stops root.
        (tmp_path / obstacle).symlink_to(tmp_path / "unmounted" / "disk")
    job.builds.append(Build(job.code("abc", {"file": "."}, tmp_path / "abc"), recipe, 120, 10**9))
    job.run()
    assert read_build(build_folder(job.folder, "abc")).cause == expected
