"""Builds of a working tree, with a Makefile that knows nothing of its header or its flags."""

import subprocess
import tarfile
from itertools import count

import pytest

from scalewatch.probe.description import Build, Code
from scalewatch.probe.driver.builds import perform_build
from scalewatch.probe.locks import locked
from scalewatch.probe.results import LOG_FILE, build_folder, read_build
from scalewatch.workflow.jobs.logs import build_excerpt

MAKEFILE = """\
FLAGS = -DFLAG=0
program: $(patsubst %.c,%.o,$(wildcard *.c))
\tcc -o $@ $^
%.o: %.c
\t@echo compiling $<
\t@cc $(FLAGS) -c $<
"""
WORKSHOP = f"{'0' * 16}-{'0' * 10}-tries"
FILES = {
    "Makefile": MAKEFILE,
    "size.h": "#define SIZE 10\n",
    "main.c": '#include "size.h"\nint part(); int main() { return SIZE + FLAG + part(); }\n',
    "part.c": "int part() { return 1; }\n",
}


@pytest.fixture
def attempt(tmp_path):
    numbers = count()

    def build(**edits):
        """Returns the program's exit code, or else the build's error, and what was compiled."""
        job = tmp_path / f"job{next(numbers)}"
        (job / "tree").mkdir(parents=True)
        for name, text in (FILES | {k.replace("_", "."): v for k, v in edits.items()}).items():
            (job / "tree" / name).write_text(text)
        with tarfile.open(job / "tree.tar.gz", "w:gz") as archive:
            archive.add(job / "tree", ".")
        prefix = tmp_path / "builds" / f"of-{job.name}"
        recipe, code = (
            'make; cp program "$SCALEWATCH_PREFIX"',
            Code("c", "tree.tar.gz", str(prefix)),
        )
        perform_build(Build(code, recipe, 60, 10**9, workshop=WORKSHOP), job)
        folder = build_folder(job, "c")
        lines = (folder / LOG_FILE).read_text().splitlines()
        compiled = sorted(line.split()[1] for line in lines if line.startswith("compiling"))
        if read_build(folder).status != "ok":
            return build_excerpt(folder), compiled
        return subprocess.run(prefix / "program").returncode, compiled

    return build


def test_only_an_edited_file_is_compiled_also_after_an_error_or_when_taken_back(attempt):
    assert attempt() == (11, ["main.c", "part.c"])
    assert attempt(part_c="int part() { return 2; }\n") == (12, ["part.c"])
    error, compiled = attempt(part_c="int part() { return oops; }\n")
    assert ("part.c:1" in error, compiled) == (True, ["part.c"])
    assert attempt() == (11, ["part.c"])


def test_no_stale_object_outlives_a_header_a_flag_or_a_deleted_file(attempt):
    attempt()
    assert attempt(size_h="#define SIZE 20\n")[0] == 21
    assert attempt(Makefile=MAKEFILE.replace("FLAG=0", "FLAG=5"))[0] == 16
    assert attempt(part_c="", other_c="int part() { return 3; }\n")[0] == 13
    assert "part" in attempt(part_c="")[0]


def test_the_compilers_dependency_lists_narrow_a_headers_edit(attempt):
    listing = MAKEFILE.replace("-DFLAG", "-MMD -DFLAG")
    attempt(Makefile=listing)
    assert attempt(Makefile=listing, size_h="#define SIZE 20\n") == (21, ["main.c"])


def test_a_second_try_at_once_builds_elsewhere(attempt, tmp_path):
    attempt()
    with locked(tmp_path / "builds" / f"{WORKSHOP}.lock"):
        assert attempt(part_c="int part() { return 2; }\n") == (12, ["main.c", "part.c"])
    assert attempt(part_c="int part() { return 3; }\n") == (13, ["part.c"])
