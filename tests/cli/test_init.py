"""`init` writes a study that fits the repository around it."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from scalewatch.probe.description import Build, Code
from scalewatch.probe.driver.builds import perform_build
from scalewatch.probe.results import LOG_FILE, build_folder
from scalewatch.study.file import load_study
from support.needs import program
from support.repository import Repository

MAIN = '#include <stdio.h>\nint main(void) { puts("solved"); }\n'
CMAKE = "cmake_minimum_required(VERSION 3.15)\nproject(heat C)\n"
PACKAGE = '[project]\nname = "heat"\nversion = "1"\n'
SUITE = "def test_sum(\n    size, benchmark\n):\n    benchmark(sum, range(size))\n"


@pytest.fixture(autouse=True)
def answer(tmp_path, monkeypatch):
    """Puts a program that prints a given text on PATH. No Slurm answers unless a test says so."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def answer(name, text, code=0):
        (folder / name).write_text(f"#!/bin/sh\nprintf '{text}'\nexit {code}\n")
        (folder / name).chmod(0o755)

    answer("sinfo", "", 1)
    return answer


@pytest.fixture
def study_for(scalewatch, tmp_path):
    def study_for(files, folder="bench", *options):
        project = Repository(tmp_path / "heat")
        project.commit(files=files)
        done = scalewatch("init", project.path / folder, *options)
        assert done.code == 0, done.err
        assert scalewatch("plan", project.path / folder).code == 0
        return load_study(project.path / folder).study

    return study_for


BUILDS = {
    "cmake that installs": (
        "cmake",
        {
            "CMakeLists.txt": CMAKE + "add_executable(unit_test main.c)\n"
            "add_executable(${PROJECT_NAME} main.c)\ninstall(TARGETS ${PROJECT_NAME})\n"
        },
    ),
    "cmake with a library and no install rule": (
        "cmake",
        {
            "CMakeLists.txt": CMAKE + "add_library(core SHARED core.c)\nadd_subdirectory(app)\n",
            "core.c": "int core(void) { return 0; }\n",
            "app/CMakeLists.txt": "# add_executable(old old.c)\nadd_executable(heat ../main.c)\n"
            "target_link_libraries(heat core)\n",
        },
    ),
    "meson": ("meson", {"meson.build": "project('p', 'c')\nexecutable('heat', files('main.c'))\n"}),
    "meson that installs": (
        "meson",
        {"meson.build": "project('p', 'c')\nexecutable('heat', 'main.c', install : true)\n"},
    ),
    "autotools": (
        "automake",
        {
            "configure.ac": "AC_INIT([heat], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
            "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
            "Makefile.am": "bin_PROGRAMS = \\\n  heat\nheat_SOURCES = main.c\n",
        },
    ),
    "make whose install rule ignores the prefix": (
        "make",
        {"Makefile": "EXE := heat\n$(EXE): main.o\n\tcc $^ -o $@\ninstall:\n\tfalse\n"},
    ),
    "make in one of several folders": (
        "make",
        {
            "cuda/Makefile": "heat: main.cu\n\tnvcc -o heat main.cu\n",
            "openmp/Makefile": "CC = cc\nheat:\n\t$(CC) ../main.c -o heat; echo done\n",
        },
    ),
    "make that installs": (
        "make",
        {
            "Makefile": "heat: main.c\n\t$(CC) -o heat main.c\n"
            "install:\n\tinstall -D heat $(PREFIX)/bin/heat\n"
        },
    ),
}


def build(study, tmp_path):
    """Runs the recipe as a job does, and then moves the checkout out of its reach."""
    prefix = tmp_path / "prefix"
    prefix.mkdir()
    variables = {"SCALEWATCH_PREFIX": str(prefix), "SCALEWATCH_PYTHON": sys.executable}
    shell = ["bash", "-ec", study.source.build]
    subprocess.run(shell, cwd=tmp_path / "heat", env=os.environ | variables, check=True)
    (tmp_path / "heat").rename(tmp_path / "gone")
    return prefix


@pytest.mark.slow
@pytest.mark.parametrize(("tool", "files"), BUILDS.values(), ids=BUILDS)
def test_the_recipe_builds_the_program_that_the_study_starts(study_for, tmp_path, tool, files):
    program(tool)
    study = study_for(files | {"main.c": MAIN, "pyproject.toml": "[tool.ruff]\n"})
    assert list(study.benchmarks[0].command) == ["heat"]
    built = build(study, tmp_path) / "bin/heat"
    assert subprocess.check_output(built) == b"solved\n"
    assert b".debug_info" in built.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(("tool", "files"), [*BUILDS.values()][:4], ids=[*BUILDS][:4])
def test_a_working_trees_next_try_compiles_only_its_edit(study_for, tmp_path, tool, files):
    program(tool)
    files = {
        name: text.replace("main.c)", "main.c ${CMAKE_SOURCE_DIR}/part.c)")
        for name, text in files.items()
    }
    files = {name: text.replace("'main.c'", "'main.c', 'part.c'") for name, text in files.items()}
    recipe = study_for(files | {"main.c": MAIN, "part.c": "int part;"}).source.build
    shutil.rmtree(tmp_path / "heat/.git")
    for word in ("solved", "mended"):
        job, prefix = tmp_path / word, tmp_path / "builds" / f"of-{word}"
        (tmp_path / "heat/main.c").write_text(MAIN.replace("solved", word))
        code = Code("c", shutil.make_archive(job / "tree", "gztar", tmp_path / "heat"), str(prefix))
        perform_build(Build(code, recipe, 60, 10**9, workshop="tries"), job)
        assert subprocess.check_output(prefix / "bin/heat", text=True) == f"{word}\n"
    compiled = re.findall(r"(\w+)\.c\.o", (build_folder(job, "c") / LOG_FILE).read_text())
    assert {name.rpartition("_")[2] for name in compiled} == {"main"}


def test_a_pure_package_is_not_built_and_its_benchmark_imports_it(study_for, tmp_path):
    files = {"pyproject.toml": PACKAGE, "src/heat/__init__.py": "from mpi4py import MPI\n"}
    study = study_for(files | {"Makefile": "test:\n\tpytest\n", "tests/__init__.py": ""}, ".")
    assert (study.name, study.source.build) == ("heat", None)
    assert list(study.matrix.ranks_per_node) == [1, 2]
    assert "\nimport heat\n" in (tmp_path / "heat/suite.py").read_text()


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "setup(ext_modules=[core])\n", "CMakeLists.txt": CMAKE},
        {"pyproject.toml": PACKAGE, "heat/__init__.py": "from ._version import version\n"},
        {"pyproject.toml": PACKAGE, "heat/version.py": "__version__ = version('heat')\n"},
    ],
)
def test_pip_builds_other_packages_and_leaves_the_users_installation_alone(study_for, files):
    recipe = study_for({"heat/__init__.py": ""} | files).source.build
    assert "pip install --no-deps --ignore-installed" in recipe


@pytest.mark.slow
def test_a_pytest_suite_runs_with_the_fixtures_above_it(study_for, scalewatch, tmp_path):
    study = study_for(
        {
            "heat.py": "",
            "conftest.py": "import pytest\n@pytest.fixture\ndef size():\n    return 9\n",
            "tests/test_plain.py": "def test_benchmark_names(name):\n    pass\n",
            "tests/speed/test_sum.py": SUITE,
            "vendor/other/test_theirs.py": SUITE,
        }
    )
    assert [each.pytest for each in study.benchmarks] == ["../tests/speed/test_sum.py"]
    assert not (tmp_path / "heat/bench/suite.py").exists()
    done = scalewatch("run", tmp_path / "heat/bench", "--trial")
    assert (done.code, "test_sum::test_sum" in done.out) == (0, True), done.out + done.err


def test_slurms_default_partition_and_the_only_account_are_used(study_for, answer):
    answer("sinfo", r"debug|up|1\nbatch*|up|40\n")
    answer("sacctmgr", r"007\n007\n")
    study = study_for({"heat.py": "import mpi4py\n"})
    assert (study.cluster.partition, study.cluster.account) == ("batch", "007")
    assert list(study.matrix.nodes) == [1, 2]


def test_torch_ranks_are_started_by_torchrun_in_ci_too(study_for):
    study = study_for({"heat.py": "import torch.distributed\n"}, "bench", "--ci", "github")
    assert "torchrun" in study.cluster.launcher


def test_a_repository_with_nothing_to_go_by_gets_the_example(study_for):
    study = study_for({"notes.txt": "", "Makefile": "html:\n\tsphinx-build . out\n"})
    assert (study.name, study.source, study.benchmarks[0].name) == ("bench", None, "pi")


def test_a_package_that_does_without_its_generated_version_is_not_built(study_for):
    guarded = "try:\n    from heat._version import v\nexcept ImportError:\n    v = None\n"
    packaging = PACKAGE + "[tool.setuptools_scm]\n"
    study = study_for({"pyproject.toml": packaging, "heat/__init__.py": guarded})
    assert study.source.build is None


def test_asv_and_perun_suites_are_found(study_for):
    asv, perun = study_for(
        {
            "heat/__init__.py": "",
            "asv.conf.json": "{}",
            "benchmarks/__init__.py": "",
            "cb/linalg.py": "from perun import monitor\n",
            "cb/main.py": "import os\nfrom linalg import run\nrun(os.environ['HEAT_DEVICE'])\n",
        }
    ).benchmarks
    assert (asv.asv, perun.perun) == ("../asv.conf.json", "../cb/main.py")
    assert perun.env == {"HEAT_DEVICE": "{device}"}


def test_a_program_gets_no_torchrun_and_init_says_what_to_fill_in(scalewatch, tmp_path):
    project = Repository(tmp_path / "heat")
    files = {
        "Makefile": "CC = /no/such/cc\nrun: run.c\n\t$(CC) -o run run.c\n",
        "run.c": 'char *help = "Usage: run <checkpoint>\\n", *deck = "run.in";\n',
        "run.in": "",
        "train.py": "import torch.distributed\n",
    }
    project.commit(files=files)
    said = scalewatch("init", project.path / "bench").out
    for words in ("CC=YOUR_COMPILER", "run <checkpoint>", "copy run.in", "--trial"):
        assert words in said
    assert "torchrun" not in (project.path / "bench/study.yaml").read_text()
