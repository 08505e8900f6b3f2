"""What profiling costs: time in the timed region (limit 5%), and bytes and time for many ranks.

Launches differ by more than the overhead, so each process takes short turns with the sampler on and
off, and the median ratio of their processor times is printed. With the argument `ranks`, it sums up
simulated ranks instead, and with `passes` it times the launches that count calls and follow memory.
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

import probe_job  # It also puts this environment's mpicc on PATH.

from scalewatch.probe.profiling import library
from scalewatch.probe.profiling.collector import Collector
from scalewatch.probe.profiling.raw_samples import PythonFrame, Trace
from scalewatch.probe.profiling.recordings import RankRecordings, Recording, note_name

PYTHON = """
import ctypes, os, time, numpy as np
from scalewatch.probe.profiling.python_frames import show_python_frames
sampler = ctypes.CDLL(None)
sampler.scalewatch_prepare(os.environb[b"LOGS"])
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
    ((int (*)(char *))dlsym(RTLD_DEFAULT, "scalewatch_prepare"))(getenv("LOGS"));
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
THREADS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static volatile double sink;

int main(void) {
    sigset_t samples;
    sigemptyset(&samples);
    sigaddset(&samples, SIGURG);
    ((int (*)(char *))dlsym(RTLD_DEFAULT, "scalewatch_prepare"))(getenv("LOGS"));
    ((void (*)(int))dlsym(RTLD_DEFAULT, "scalewatch_enter"))(1);
    for (int pair = 0; pair < 60; pair++) {
        double seconds[2] = {0, 0};
        for (int turn = pair; turn < pair + 2; turn++) {
            #pragma omp parallel num_threads(2) reduction(+ : seconds[:2])
            {
                struct timespec began, ended;
                double x = 1;
                pthread_sigmask(turn % 2 ? SIG_UNBLOCK : SIG_BLOCK, &samples, NULL);
                clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began);
                for (long i = 0; i < 10000000; i++) x = x * 0.999 + 1;
                sink = x;
                clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ended);
                seconds[turn % 2] += ended.tv_sec - began.tv_sec + 1e-9 * (ended.tv_nsec - began.tv_nsec);
            }
        }
        printf("%g %g 0\\n", seconds[0], seconds[1]);
    }
}
"""  # noqa: E501
PASSES = """
import time, numpy as np

def add(a, b):
    return a + b

WORK = {
    "300,000 small Python calls": lambda: [add(n, 1) for n in range(300_000)],
    "500,000 small objects": lambda: [str(n) for n in range(500_000)],
    "200 arrays of 8 MB": lambda: [np.ones(1_000_000).sum() for _ in range(200)],
}

def case(benchmark):
    def timed():
        for name, work in WORK.items():
            began = time.thread_time()
            work()
            benchmark.record(name, time.thread_time() - began)
    benchmark.pedantic(timed, warmup_rounds=1)
"""


def passes() -> None:
    plain = probe_job.measure(PASSES)
    for records in ("calls", "memory"):
        watched = probe_job.measure(PASSES, records=records)
        for name in (name for name in plain if name[0].isdigit()):
            print(f"{records:7} {name:28} {watched[name].value / plain[name].value:5.1f} times")


def overhead(name: str, command: list[str], launcher: list[str], folder: Path) -> None:
    variables = library.preloading(library.compiled(folder), {}) | {"LOGS": f"{folder}/log-"}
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
    file = f"{folder}/lib.py"
    traces = [
        Trace(python=(PythonFrame(file, at, f"function{at % 100}"), PythonFrame(file, 1, "step")))
        for at in range(200)
    ]
    for rank in range(ranks):
        chains = [[[at], generator.random() / 100, 0, 0] for at in range(200)]
        recording = Recording([1], calls=1, own_seconds=1.5, slowest_seconds=1.5, chains=chains)
        note = RankRecordings({0: recording}, traces).note()
        (scratch / note_name(rank)).write_text(json.dumps(note))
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
        if sys.argv[1:] == ["passes"]:
            passes()
            return
        (folder / "threads.c").write_text(THREADS)
        compiling = ["gcc", "-O2", "-fopenmp", "threads.c", "-o", "threads", "-ldl"]
        subprocess.run(compiling, cwd=folder, check=True)
        overhead("C, two busy threads", [str(folder / "threads")], [], folder)
        overhead("Python, 20 frames deep", [sys.executable, "-c", PYTHON], [], folder)
        (folder / "loop.c").write_text(C)
        subprocess.run(["mpicc", "-O2", "loop.c", "-o", "loop", "-ldl"], cwd=folder, check=True)
        for work in (1_000_000, 4000, 0):
            command = [str(folder / "loop"), str(work)]
            overhead(f"C, {work:,} steps a call", command, ["mpiexec", "-n", "2"], folder)


if __name__ == "__main__":
    main()
