"""What profiling costs: time in the timed region (limit 5%), and bytes and time for many ranks.

Launches differ by more than the overhead, so each process takes short turns with the sampler on and
off, and the median ratio of their processor times is printed. With the argument `ranks`, it sums up
simulated ranks instead.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import probe_job  # noqa: F401  It puts this environment's mpicc on PATH.

from scalewatch.probe.profiling import library
from scalewatch.probe.profiling.collector import Collector
from scalewatch.probe.profiling.recorder import note_name, samples_prefix

PYTHON = """
import ctypes, time, numpy as np
from scalewatch.probe.profiling.python_frames import show_python_frames
sampler = ctypes.CDLL(None)
sampler.scalewatch_prepare()
show_python_frames(sampler)
cells = np.random.default_rng(0).random(100_000)

def work(depth):
    return work(depth - 1) if depth else (sum(i * i for i in range(100_000)), cells.argsort())

def turn(region):
    sampler.scalewatch_enter(region)
    began = time.thread_time()
    work(20)
    seconds = time.thread_time() - began
    sampler.scalewatch_enter(0)
    return seconds

for number in range(300):
    first = number % 2
    seconds = {first: turn(first), 1 - first: turn(1 - first)}
    print(seconds[0], seconds[1], 0)
"""
C = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static volatile double sink;
static double cpu_seconds(void) { return clock() / (double)CLOCKS_PER_SEC; }

int main(int argc, char **argv) {
    long work = atol(argv[1]), calls = 4000000 / (work + 400);
    int rank;
    Dl_info mpi;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    dladdr(dlsym(RTLD_DEFAULT, "MPI_Comm_rank"), &mpi);
    __typeof__(&MPI_Allreduce) allreduce[] = {
        dlsym(dlopen(mpi.dli_fname, RTLD_LAZY), "MPI_Allreduce"), MPI_Allreduce};
    void (*enter)(int) = dlsym(RTLD_DEFAULT, "scalewatch_enter");
    ((int (*)(void))dlsym(RTLD_DEFAULT, "scalewatch_prepare"))();
    for (int pair = 0; pair < 200; pair++) {
        double seconds[2], x = 1, sum;
        for (int turn = pair; turn < pair + 2; turn++) {
            MPI_Barrier(MPI_COMM_WORLD);
            enter(turn % 2);
            double began = cpu_seconds();
            for (long call = 0; call < calls; call++) {
                for (long i = 0; i < work; i++) x = x * 0.999 + 1;
                allreduce[turn % 2](&x, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            }
            seconds[turn % 2] = cpu_seconds() - began;
            enter(0);
        }
        sink = x;
        if (!rank) printf("%g %g %ld\\n", seconds[0], seconds[1], calls);
    }
    return MPI_Finalize();
}
"""


def overhead(name: str, command: list[str], launcher: list[str], folder: Path) -> None:
    variables = library.preloading(library.compiled(folder), {})
    settings = [f"{key}={value}" for key, value in variables.items()]
    output = subprocess.check_output([*launcher, "env", *settings, *command], text=True)
    turns = [[float(word) for word in line.split()] for line in output.splitlines()]
    ratio = statistics.median(on / off for off, on, _ in turns)
    rate = statistics.median(calls / off for off, _, calls in turns)
    print(f"{name:28} {rate:11,.0f} MPI calls a second   {ratio - 1:+.1%}", flush=True)


def many_ranks(ranks: int, folder: Path) -> None:
    """Sums up simulated ranks, each with 200 stacks in 100 functions, as the driver would."""
    scratch, results = folder / f"scratch-{ranks}", folder / f"results-{ranks}"
    scratch.mkdir()
    generator = random.Random(0)
    recording = {"regions": [1], "calls": 1, "own_seconds": 1.5, "slowest_seconds": 1.5}
    for rank in range(ranks):
        samples = (
            f"sample\t1\t{generator.randrange(10**7)}\t0\t\n"
            f'  File "{folder}/lib.py", line {stack} in function{stack % 100}\n'
            f'  File "{folder}/lib.py", line 1 in step\n'
            for stack in range(200)
        )
        header = f"process\t{rank + 1}\t0\t{sys.executable}\n"
        (scratch / f"{samples_prefix(rank)}1").write_text(header + "".join(samples))
        (scratch / note_name(rank)).write_text(json.dumps([[0, recording]]))
    task: Any = SimpleNamespace(
        ranks=ranks, copies=1, kind="python", first_number=0, results=results
    )
    task.code_paths, task.directory = [os.fspath(folder)], os.fspath(folder)
    collector = Collector(folder, {}, sys.exit)
    began = time.process_time()
    collector.gather(scratch, task)
    seconds, size = time.process_time() - began, next(results.iterdir()).stat().st_size
    print(f"{ranks:5} ranks: {seconds:5.1f} s of CPU and {size / 1e6:.2f} MB a launch", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if sys.argv[1:] == ["ranks"]:
            for ranks in (256, 1024, 4096):
                many_ranks(ranks, folder)
            return
        overhead("Python, 20 frames deep", [sys.executable, "-c", PYTHON], [], folder)
        (folder / "loop.c").write_text(C)
        subprocess.run(["mpicc", "-O2", "loop.c", "-o", "loop", "-ldl"], cwd=folder, check=True)
        for work in (1_000_000, 4000, 0):
            command = [str(folder / "loop"), str(work)]
            overhead(f"C, {work:,} steps a call", command, ["mpiexec", "-n", "2"], folder)


if __name__ == "__main__":
    main()
