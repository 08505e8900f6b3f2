"""Profiles of a main thread that waits for threads and workers."""

import pytest

from scalewatch.probe.profiles import (
    COMPUTING,
    IDLE,
    PROCESS,
)
from support.needs import program
from support.profiled import LIBRARY, compiled, main_stack, profiles, seconds

pytestmark = pytest.mark.slow

OPEN_MP = """
#include <omp.h>
#include <time.h>
__attribute__((noipa)) void work(long nanoseconds) {
    struct timespec began, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began);
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - began.tv_sec) * 1000000000 + now.tv_nsec - began.tv_nsec < nanoseconds);
}
int main(void) {
    #pragma omp parallel num_threads(2)
    work(omp_get_thread_num() ? 300000000 : 30000000);
}
"""
HELPERS = """
import multiprocessing, threading, lib

def nap():
    time.sleep(0.06)

def beat():
    while True:
        time.sleep(0.003)

def step(pool):
    pool.apply(lib.spin, (0.06,))
    napping = threading.Thread(target=nap)
    napping.start()
    napping.join()

def case(benchmark):
    with multiprocessing.get_context("%s").Pool(1) as pool:
        threading.Thread(target=beat, daemon=True).start()
        benchmark.pedantic(step, (pool,), rounds=3, warmup_rounds=1)
"""


@pytest.mark.parametrize("policy", ["active", "passive"])
def test_waiting_at_a_barrier_is_the_late_threads_time_and_spinning_is_no_work(one, policy):
    compiled(one, program("gcc"), "solver.c", OPEN_MP, "-O1", "-g", "-fopenmp")
    one.placement["threads"] = 2
    one.add("command", "./solver", profiled=True, rounds=1, env={"OMP_WAIT_POLICY": policy})
    (profile,) = profiles(one)
    assert seconds(profile, COMPUTING, "work") == [pytest.approx(0.3, rel=0.25)]
    assert sum(profile.work.values()) == pytest.approx(0.33, rel=0.15)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_waiting_goes_to_the_worker_or_thread_that_was_waited_for(one, method):
    one.function(HELPERS % method, profiled=True, code=one.code("a" * 40, {"lib.py": LIBRARY}))
    (profile,) = profiles(one)
    assert seconds(profile, COMPUTING, "spin") == [pytest.approx(0.06, rel=0.3)]
    # On crowded cores, part of the wait is time without a core.
    assert seconds(profile, IDLE, "nap")[0] > 2 * seconds(profile, IDLE, "beat")[0]
    waiting, link = main_stack(profile, COMPUTING, "spin").frames[:2]
    assert (waiting.function, link.function) == ("step", PROCESS)
