import os
import sys

import pytest

from scalewatch.probe.description import Build, Code
from scalewatch.probe.results import build_folder, read_build
from support.probe_jobs import ProbeJob, figures, wait_until

pytestmark = pytest.mark.slow

WHICH = """
    import mylib
    def case(benchmark):
        benchmark.pedantic(int)
        benchmark.record("version", mylib.VERSION)
"""
FILL = 'head -c 1000 /dev/zero > "$SCALEWATCH_PREFIX/data"'


def building(folder, commit, recipe, *, name=None, files=None, timeout=120, max_size=10**9):
    job = ProbeJob(folder / (name or commit))
    code = job.code(commit, files or {"README": ""}, prefix=folder / "all builds" / commit)
    job.builds = [Build(code, recipe, timeout, max_size)]
    return job, code


def outcome(job):
    folder = build_folder(job.folder, job.builds[0].code.commit)
    return read_build(folder), (folder / "output.log").read_text()


def built(folder):
    return sorted(marker.parent.name for marker in folder.glob("all builds/*/.complete"))


def test_each_launch_imports_its_own_commit_and_not_the_copy_beside_the_benchmarks(tmp_path):
    job = ProbeJob(tmp_path)
    job.write("mylib/__init__.py", "VERSION = 0")
    flat = job.code("c1", {"mylib/__init__.py": "VERSION = 1"})
    in_src = job.code("c2", {"src/mylib/__init__.py": "VERSION = 2"})
    for code in (flat, in_src, flat):
        job.function(WHICH, code=code)
    assert [figures(case)["version"].value for case in job.run()] == [1, 2, 1]
    assert not (tmp_path / "checkouts").exists()


def test_the_commit_wins_for_a_namespace_package_too(tmp_path):
    job = ProbeJob(tmp_path)
    job.write("space/mylib.py", "VERSION = 0")
    code = job.code("c1", {"space/mylib.py": "VERSION = 1", "yaml/notes.txt": ""})
    source = WHICH.replace("import mylib", "from space import mylib; from yaml import load")
    assert figures(job.function(source, code=code).run()[0])["version"].value == 1


def test_a_benchmark_in_a_package_imports_its_neighbours(tmp_path):
    job = ProbeJob(tmp_path)
    job.write("suite/__init__.py", "")
    job.write("suite/data.py", "ROWS = 3")
    job.write("suite/run.py", "from .data import ROWS\ndef case(benchmark): benchmark(range, ROWS)")
    assert figures(job.add("python", "suite/run.py", "case", rounds=1).run()[0])


def test_a_damaged_archive_fails_its_launch_only(tmp_path):
    job = ProbeJob(tmp_path)
    damaged, whole = (job.code(commit, {"mylib.py": "VERSION = 1"}) for commit in ("c1", "c2"))
    (tmp_path / damaged.archive).write_bytes((tmp_path / damaged.archive).read_bytes()[:40])
    failed, fine = job.function(WHICH, code=damaged).function(WHICH, code=whole).run()
    assert "cannot unpack c1.tar.gz" in failed.error
    assert figures(fine)


@pytest.mark.parametrize(
    "site",
    [
        ".",
        "lib/pythonX/site-packages",
        "lib64/python3.1/site-packages",
        "local/lib/pythonX/dist-packages",
    ],
)
def test_launches_see_the_builds_programs_libraries_and_packages(tmp_path, site):
    site = site.replace("X", "{}.{}".format(*sys.version_info))
    recipe = f"""
        mkdir -p "$SCALEWATCH_PREFIX"/{{bin,lib,{site}}}
        cp mylib.py "$SCALEWATCH_PREFIX/{site}"
        install tool "$SCALEWATCH_PREFIX/bin"
    """
    files = {"mylib.py": "VERSION = 5", "tool": '#!/bin/sh\necho "$LD_LIBRARY_PATH"'}
    job, code = building(tmp_path, "c1", recipe, files=files)
    python, command = (
        job.function(WHICH, code=code).add("command", "tool", code=code, rounds=1).run()
    )
    assert figures(python)["version"].value == 5
    assert (job.results(1) / command.outputs[0]).read_text().startswith(f"{code.prefix}/lib")


def test_jobs_that_want_the_same_build_at_once_build_it_once(tmp_path):
    recipe = f'echo x >> "{tmp_path}/count"; sleep 1; {FILL}'
    jobs = [building(tmp_path, "c1", recipe, name=f"job-{n}")[0] for n in range(3)]
    for driver in [job.start() for job in jobs]:
        driver.communicate()
    assert (tmp_path / "count").read_text() == "x\n"
    results = [outcome(job)[0] for job in jobs]
    assert sorted((each.status, each.cached) for each in results) == [
        ("ok", False),
        ("ok", True),
        ("ok", True),
    ]


@pytest.mark.parametrize(
    ("recipe", "status", "words"),
    [
        (f"{FILL}\necho 'no compiler' >&2\nfalse\ntrue", "failed", "no compiler"),
        (f"{FILL}; false | cat", "failed", "exit code 1"),
        ("true", "failed", "installed nothing"),
        (f"{FILL}; sleep 3600", "timeout", "timed out after 1 s"),
    ],
)
def test_a_failed_build_keeps_its_log_and_leaves_nothing_cached(tmp_path, recipe, status, words):
    job, code = building(tmp_path, "c1", recipe, timeout=1 if status == "timeout" else 120)
    (case,) = job.function(WHICH, code=code).run()
    result, log = outcome(job)
    assert result.status == status
    assert words in log
    assert not (tmp_path / "all builds/c1").exists()
    assert case.status == "failed"
    assert f"the build is missing from {tmp_path}/all builds/c1" in case.error


def test_what_a_killed_build_left_is_built_afresh(tmp_path):
    (tmp_path / "all builds/c1").mkdir(parents=True)
    (tmp_path / "all builds/c1/half").touch()
    building(tmp_path, "c1", FILL)[0].run()
    assert {file.name for file in (tmp_path / "all builds/c1").iterdir()} == {".complete", "data"}


def test_eviction_takes_the_least_recently_used_but_never_one_in_use(tmp_path):
    for commit in ("busy", "old", "recent"):
        building(tmp_path, commit, FILL)[0].run()
    (tmp_path / "all builds/not ours").mkdir()
    user = ProbeJob(tmp_path / "user")
    wait = f"cd {tmp_path}; touch started; until [ -e go ]; do sleep 0.05; done"
    user.add(
        "command",
        "sh",
        "-c",
        wait,
        rounds=1,
        code=Code("busy", prefix=f"{tmp_path}/all builds/busy"),
    )
    with user.start() as driver:
        try:
            wait_until((tmp_path / "started").exists)
            for age, commit in enumerate(("busy", "old", "recent")):
                os.utime(tmp_path / "all builds" / commit / ".complete", (age, age))
            building(tmp_path, "new", FILL, max_size=3500)[0].run()
        finally:
            (tmp_path / "go").touch()
            driver.communicate()
    assert built(tmp_path) == ["busy", "new", "recent"]
    building(tmp_path, "huge", FILL, max_size=1)[0].run()
    assert built(tmp_path) == ["huge"]
    assert (tmp_path / "all builds/not ours").exists()


def test_a_job_does_not_evict_its_own_builds(tmp_path):
    job, _ = building(tmp_path, "c1", FILL, max_size=1)
    second = job.code("c2", {"README": ""}, prefix=tmp_path / "all builds/c2")
    job.builds.append(Build(second, FILL, 120, 1))
    job.run()
    assert built(tmp_path) == ["c1", "c2"]


def test_the_code_in_an_image_wins_over_the_copy_beside_the_benchmarks(tmp_path):
    (tmp_path / "image").mkdir()
    (tmp_path / "image/mylib.py").write_text("VERSION = 1")
    job = ProbeJob(tmp_path / "job", env={"PYTHONPATH": str(tmp_path / "image")})
    job.write("mylib/__init__.py", "VERSION = 0")
    assert figures(job.function(WHICH, code=Code("c1")).run()[0])["version"].value == 1
