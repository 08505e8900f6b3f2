"""Scores `explain` on edits of known effect in threads, workers, calls and memory.

Each is one commit on a small program. Arguments choose them by a word of their name. It needs two
idle cores and gcc, and prints each sentence with whether its kind, function and origin are right.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import probe_job  # noqa: F401  It puts this environment's scalewatch on PATH.

PYTHON = """\
import threading, time
import numpy as np

def crunch(cells):
    return sum(cell * cell for cell in range(cells))

def in_worker():
    return crunch(100_000)

def flush():
    time.sleep(0.002)

def smooth(grid):
    return grid[1:] - grid[:-1]

def step(pool, grid):
    pool.apply(in_worker)
    flusher = threading.Thread(target=flush)
    flusher.start()
    flusher.join()
    for _ in range(1):
        crunch(50_000)
    return smooth(grid)
"""
SUITE = """\
import multiprocessing, numpy, solver
def step(benchmark):
    with multiprocessing.Pool(1) as pool:
        benchmark(solver.step, pool, numpy.ones(2_000_000))
"""
C = """\
#include <stdlib.h>
#include <string.h>
static volatile double sink;

__attribute__((noipa)) double row(long length) {
    double x = 1;
    for (long i = 0; i < length; i++) x = x * 0.999 + 1;
    return x;
}

__attribute__((noipa)) void sweep(void) {
    #pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 100; i++) sink = row(i * i * 40);
}

__attribute__((noipa)) char *mesh(void) {
    size_t size = 20 << 20;
    return memset(malloc(size), 1, size);
}

int main(void) {
    char *cells = mesh();
    for (int step = 0; step < 10; step++) sweep();
    return cells[0] - 1;
}
"""
BUILD = 'mkdir -p "$SCALEWATCH_PREFIX/bin"; gcc -O2 -g -fopenmp solver.c -o "$SCALEWATCH_PREFIX/bin/solver"'  # noqa: E501
PRAGMA = "    #pragma omp parallel for schedule(dynamic)\n"


class Injection(NamedTuple):
    name: str
    source: str
    old: str
    new: str
    kind: str | None = None
    function: str | None = None
    origin: str | None = None


INJECTIONS = [
    Injection("slower worker", PYTHON, "100_000", "900_000", "compute", "crunch", "in_worker"),
    Injection("sleeping thread", PYTHON, "0.002", "0.05", "idle", "flush", "flush"),
    Injection("more calls", PYTHON, "range(1)", "range(15)", "compute", "crunch", "step"),
    Injection(
        "array memory",
        PYTHON,
        "grid[1:] -",
        "grid.repeat(4)[1::4][1:] -",
        "memory",
        "smooth",
        "smooth",
    ),
    Injection("harmless Python", PYTHON, "def flush():", "def flush():  # To disk."),
    Injection("uneven threads", C, "dynamic", "static", "threads", "sweep", "sweep"),
    Injection("lost threads", C, PRAGMA, "", "threads", "sweep", "sweep"),
    Injection("slower threads", C, "i < length", "i < 3 * length", "compute", "row", "row"),
    Injection("malloc memory", C, "20 << 20", "60 << 20", "memory", "mesh", "mesh"),
    Injection("harmless C", C, "int step = 0; step < 10; step++", "int t = 0; t < 10; t++"),
]


def explain(injection: Injection, folder: Path) -> dict:
    code, is_python = folder / "code", injection.source is PYTHON
    code.mkdir()
    git = ["git", "-C", str(code), "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-qb", "main"], check=True)
    for source in (injection.source, injection.source.replace(injection.old, injection.new)):
        (code / ("solver.py" if is_python else "solver.c")).write_text(source)
        subprocess.run([*git, "add", "-A"], check=True)
        subprocess.run([*git, "commit", "-qm", "Change"], check=True)
    benchmark = {"python": "suite.py:step"} if is_python else {"command": ["solver"]}
    study = {
        "name": "injected",
        "source": {"repository": str(code), **({} if is_python else {"build": BUILD})},
        "matrix": {"threads": 1 if is_python else 2},
        "benchmarks": [{"name": "step", "rounds": 1, **benchmark}],
    }
    (folder / "study").mkdir()
    (folder / "study" / "study.yaml").write_text(json.dumps(study))
    (folder / "study" / "suite.py").write_text(SUITE)
    metric = "memory" if injection.kind == "memory" else "time"
    arguments = ["main~1", "main", "--metric", metric, "--json", "--no-report"]
    output = subprocess.check_output(
        ["scalewatch", "explain", folder / "study", *arguments],
        env=os.environ | {"SCALEWATCH_HOME": str(folder / "home")},
        stderr=subprocess.DEVNULL,
    )
    return json.loads(output)[0]


def main(words: list[str]) -> None:
    chosen = [each for each in INJECTIONS if not words or set(words) & set(each.name.split())]
    right = 0
    for injection in chosen:
        with tempfile.TemporaryDirectory() as folder:
            answer = explain(injection, Path(folder))
        first = next((each for each in answer["causes"] if each["kind"] != "unexplained"), {})
        found = first.get("kind"), first.get("function"), (answer["origin"] or {}).get("function")
        right += (is_right := found == injection[4:])
        print(
            f"{injection.name:16} {'right' if is_right else 'WRONG'} {answer['summary']}",
            flush=True,
        )
    print(f"{right} of {len(chosen)} right")


if __name__ == "__main__":
    main(sys.argv[1:])
