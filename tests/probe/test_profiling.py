"""Real programs under the profiler. Each spins for a fixed processor time, whatever the load."""

import subprocess
import sys

import pytest

from scalewatch.probe.profiles import (
    COMPUTING,
    EXCHANGING,
    HOLDING,
    IDLE,
    PACKING,
    PROCESS,
    Site,
    Traffic,
    read_profile,
)
from support.needs import TOOLS, missing, program
from support.probe_jobs import ProbeJob, python39

pytestmark = pytest.mark.slow

LIBRARY = """
import time

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(cell for cell in range(1000))

class Grid:
    def __init__(self):
        self.big = 7 ** 200_000

    def square(self):
        return self.big * self.big

    def rest(self):
        time.sleep(0.03)

def step(grid):
    grid.square()
    spin(0.03)
    grid.rest()
"""
STEP = """
def case(benchmark):
    import lib
    benchmark.pedantic(lib.step, args=(lib.Grid(),), rounds=5)
"""
C_PLUS_PLUS = """
#include <mpi.h>
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <unistd.h>
#include <vector>
#define APART __attribute__((noipa))
namespace mesh {
struct Mesh {
    std::vector<int> cells = std::vector<int>(500000);
    APART void refine(int seed) {
        for (int &cell : cells) cell = seed = seed * 1103515245u + 12345;
        std::sort(cells.begin(), cells.end());
    }
};
}
APART int checkpoint() { return usleep(50000); }
APART void halo(int other) {
    static double edge[1000], ghost[1000];
    MPI_Request requests[2];
    MPI_Irecv(ghost, 1000, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, requests);
    MPI_Isend(edge, 1000, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}
int main(int argc, char **argv) {
    int rank, ranks[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ranks, 1, MPI_INT, MPI_COMM_WORLD);
    mesh::Mesh mesh;
    for (int step = 0; step < 3; step++) {
        if (rank == 1) mesh.refine(step);
        if (checkpoint()) return 9;
        halo(1 - rank);
    }
    return MPI_Finalize();
}
"""
FORTRAN = """
module physics
contains
  subroutine relax(x)
    real(8) :: x
    integer :: i
    do i = 1, 30000000
      x = x * 0.999d0 + 1
    end do
  end subroutine
end module

program solver
  use %s
  use physics
  real(8) :: x(10) = 1
  integer :: error
  call MPI_Init(error)
  call relax(x(1))
  call MPI_Allreduce(MPI_IN_PLACE, x, 10, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
"""


def profiles(job):
    cases = job.run()
    assert [case.error for case in cases] == [None] * len(cases)
    return [read_profile(job.results(), number) for number in range(len(cases))]


def seconds(profile, activity, function):
    """Each rank's."""
    found = [s for site, s in profile.sites.items() if site[:2] == (activity, function)]
    return found[0] if found else [0] * profile.ranks


def main_stack(profile, activity, function):
    own = [stack for stack in profile.stacks if stack.site[:2] == (activity, function)]
    return max(own, key=profile.stacks.get)


def compiled(job, compiler, name, source, *flags):
    file = job.write(name, source)
    subprocess.run([compiler, *flags, name, "-o", "solver"], cwd=file.parent, check=True)
    return job


@pytest.fixture(params=["MPICH", "Open MPI"])
def under_either_mpi(request, tmp_path):
    """A job of two ranks, the folder of its MPI's programs, and its launcher."""
    if request.param == "MPICH":
        folder, flags = tmp_path.joinpath(program("mpiexec")).parent, []
    else:
        folder = TOOLS / "openmpi" / "bin"
        flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        if not folder.exists():
            missing("Open MPI is not installed")
    job = ProbeJob(tmp_path / "a job's folder", python=folder / "python", ranks_per_node=2)
    return job, folder, [str(folder / "mpiexec"), *flags, "-n", "2"]


@pytest.mark.parametrize("python", [lambda: sys.executable, python39], ids=["current", "3.9"])
def test_python_time_goes_to_the_function_that_spent_it_even_in_a_native_operator(tmp_path, python):
    job = ProbeJob(tmp_path / "a job's folder", python=python())
    job.function(STEP, profiled=True, code=job.code("a" * 40, {"lib.py": LIBRARY}))
    (profile,) = profiles(job)

    assert seconds(profile, COMPUTING, "spin") == [pytest.approx(0.03, rel=0.3)]
    assert seconds(profile, COMPUTING, "Grid.square")[0] > 0.005
    assert seconds(profile, IDLE, "Grid.rest")[0] > 0.02
    assert seconds(profile, IDLE, "spin")[0] < 0.005
    sleeping = main_stack(profile, IDLE, "Grid.rest")
    assert (sleeping.site.file, sleeping.line, sleeping.inside) == ("lib.py", 17, "time.sleep")
    assert sum(each[0] for each in profile.sites.values()) == pytest.approx(profile.seconds, 0.01)


def test_without_a_compiler_python_is_still_profiled_and_the_gap_is_told(tmp_path):
    job = ProbeJob(tmp_path / "job", env={"PATH": str(tmp_path)})
    job.function(STEP, profiled=True, code=job.code("a" * 40, {"lib.py": LIBRARY}))
    (profile,) = profiles(job)

    assert seconds(profile, IDLE, "Grid.rest")[0] > 0.02
    assert seconds(profile, COMPUTING, "spin")[0] > 0.02
    assert "no C compiler" in profile.blind_spots[0]


def test_an_ordinary_launch_loads_nothing_of_the_profiler(one):
    one.function("""
        def case(benchmark):
            benchmark.pedantic(int)
            assert "sampler" not in open("/proc/self/maps").read()
            assert not [name for name in sys.modules if "probe.profil" in name]
    """)
    assert profiles(one) == [None]
    assert not (one.folder / ".profiler").exists()


def test_mpi4py_calls_are_counted_and_pickling_is_communication(under_either_mpi):
    job, _, launcher = under_either_mpi
    source = """
        def pickled(comm, values):
            comm.bcast(values)

        def step(comm, values):
            for _ in range(3):
                comm.Bcast(bytearray(100))
            pickled(comm, values)

        def case(benchmark):
            benchmark.pedantic(step, (benchmark.comm, list(map(str, range(200_000)))), rounds=4)
            benchmark.comm.Barrier()
    """
    (profile,) = profiles(job.function(source, profiled=True, launcher=launcher))

    assert list(profile.traffic) == ["MPI_Bcast"]
    assert profile.traffic["MPI_Bcast"].calls == 5  # Pickling sends the length first.
    assert profile.traffic["MPI_Bcast"].bytes > 1_000_000
    assert seconds(profile, PACKING, "pickled")[0] > seconds(profile, COMPUTING, "pickled")[0]


@pytest.mark.parametrize("debugging", [["-g"], []], ids=["with symbols", "without"])
def test_a_compiled_program_shows_its_functions_ranks_and_messages(under_either_mpi, debugging):
    job, folder, launcher = under_either_mpi
    compiled(job, folder / "mpicxx", "mesh.cc", C_PLUS_PLUS, "-O2", *debugging)
    job.write("wrapper.sh", "./solver; exit $?")
    job.add("command", "bash", "wrapper.sh", profiled=True, rounds=1, launcher=launcher)
    (profile,) = profiles(job)

    early, late = seconds(profile, COMPUTING, "mesh::Mesh::refine")
    assert early == 0 < late
    assert main_stack(profile, COMPUTING, "mesh::Mesh::refine").line == (14 if debugging else 0)
    # Its call of usleep is a jump, and a signal would have made that fail.
    assert min(seconds(profile, IDLE, "checkpoint")) > 0.1
    assert main_stack(profile, EXCHANGING, "halo").inside == "MPI_Waitall"
    assert profile.traffic["MPI_Isend"] == Traffic(3, 24_000)
    assert profile.traffic["MPI_Allgather"] == Traffic(1, 8)


@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
def test_fortran_is_seen_through_both_of_its_modules(tmp_path, module):
    folder = TOOLS / "fortran" / "bin"
    if not folder.exists():
        missing("gfortran is not installed")
    job = ProbeJob(tmp_path / "job", ranks_per_node=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=":")
        compiled(job, "mpifort", "solver.f90", FORTRAN % module, "-O0", "-g")
    launcher = [str(folder / "mpiexec"), "-n", "2"]
    (profile,) = profiles(
        job.add("command", "./solver", profiled=True, rounds=1, launcher=launcher)
    )

    assert main_stack(profile, COMPUTING, "physics::relax").site.file.endswith("solver.f90")
    assert profile.traffic["MPI_Allreduce"] == Traffic(1, 80)


@pytest.mark.parametrize(("flag", "told"), [("-static", "statically linked"), ("-s", "stripped")])
def test_a_program_that_hides_its_functions_is_measured_and_the_gap_is_told(one, flag, told):
    source = "int main(void) { for (volatile long i = 0; i < 100000000; i++); }"
    compiled(one, program("gcc"), "solver.c", source, flag)
    (profile,) = profiles(one.add("command", "./solver", profiled=True, rounds=1))

    assert profile.sites[Site(COMPUTING)][0] > 0
    assert told in profile.blind_spots[0]


def test_a_command_in_python_shows_its_python_functions(one):
    one.write("main.py", "import lib\nlib.step(lib.Grid())")
    code = one.code("a" * 40, {"lib.py": LIBRARY})
    one.add("command", sys.executable, "main.py", profiled=True, rounds=2, warmup=1, code=code)
    (profile,) = profiles(one)

    assert seconds(profile, COMPUTING, "spin") == [pytest.approx(0.03, rel=0.3)]


def test_each_monitored_function_of_a_script_has_its_own_profile(one):
    one.write(
        "script.py",
        """
        import lib
        from perun import monitor

        @monitor()
        def inner():
            lib.spin(0.05)

        @monitor()
        def outer():
            inner()
            lib.Grid().rest()

        outer()
        """,
    )
    one.add("perun", "script.py", profiled=True, code=one.code("a" * 40, {"lib.py": LIBRARY}))
    inner, outer = profiles(one)

    assert [case.name for case in one.cases()] == ["inner", "outer"]
    assert seconds(inner, COMPUTING, "spin")[0] > 0.03 < seconds(outer, COMPUTING, "spin")[0]
    assert seconds(inner, IDLE, "Grid.rest")[0] == 0 < seconds(outer, IDLE, "Grid.rest")[0]


def test_each_test_of_a_suite_has_its_own_profile(one):
    one.write(
        "test_lib.py",
        """
        import lib

        def test_spin(benchmark):
            benchmark(lib.spin, 0.02)

        def test_rest(benchmark):
            benchmark(lib.Grid().rest)
        """,
    )
    code = one.code("a" * 40, {"lib.py": LIBRARY})
    spin, rest = profiles(one.add("pytest", "test_lib.py", profiled=True, rounds=1, code=code))

    assert seconds(spin, COMPUTING, "spin")[0] > 0.01 > seconds(rest, COMPUTING, "spin")[0]
    assert seconds(rest, IDLE, "Grid.rest")[0] > 0.02


def test_torch_calls_are_named_and_its_collectives_are_communication(two):
    pytest.importorskip("torch")
    source = f"""
        import torch
        import torch.distributed as dist

        def multiply(matrix):
            return torch.mm(matrix, matrix)

        def average(gradient):
            dist.all_reduce(gradient)

        def case(benchmark):
            os.environ["GLOO_SOCKET_IFNAME"] = "lo"
            store = dist.FileStore({str(two.folder / "store")!r}, 2)
            dist.init_process_group("gloo", store=store, rank=benchmark.comm.rank, world_size=2)
            matrix, gradient = torch.ones(700, 700), torch.zeros(4_000_000)
            benchmark.pedantic(lambda: (multiply(matrix), average(gradient)), rounds=5)
    """
    (profile,) = profiles(two.function(source, profiled=True))

    assert main_stack(profile, COMPUTING, "multiply").inside == "torch.mm"
    assert main_stack(profile, EXCHANGING, "average").inside == "torch.distributed.all_reduce"


TIMED_SOCKET = """
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>
static char bytes[1 << 20];
int main(void) {
    int ends[2];
    sigset_t none;
    struct timeval wait = {0, 30000};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
    if (recv(ends[0], bytes, 1, 0) < 0 && errno != EAGAIN) return 5;
    if (read(ends[0], bytes, 1) < 0 && errno != EAGAIN) return 6;
    sigemptyset(&none);
    if (ppoll(0, 0, &(struct timespec){0, 30000000}, &none)) return 7;
    if (pipe(ends) || !fork()) {
        close(ends[1]);
        while (read(ends[0], bytes, sizeof bytes) > 0) usleep(2000);
        _exit(0);
    }
    _exit(write(ends[1], bytes, sizeof bytes) == sizeof bytes ? 0 : 8);
}
"""
THROWS_AFTER_A_JIT = """
#include <cstring>
#include <link.h>
extern "C" void __register_frame(void *);
int main() {
    dl_iterate_phdr([](dl_phdr_info *module, size_t, void *) {
        for (auto *part = module->dlpi_phdr;; part++) {
            if (part->p_type != PT_GNU_EH_FRAME) continue;
            char *field = (char *)module->dlpi_addr + part->p_vaddr + 4;
            __register_frame(field + *(int *)field);
            return 1;
        }
    }, nullptr);
    for (int i = 0; i < 300000; i++) try { throw i; } catch (int) {}
}
"""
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


def test_calls_that_a_signal_would_cut_short_are_left_whole_and_exit_loses_nothing(one):
    compiled(one, program("gcc"), "solver.c", TIMED_SOCKET)
    (profile,) = profiles(one.add("command", "./solver", profiled=True, rounds=1))
    assert seconds(profile, IDLE, "main")[0] > 0.05
    assert profile.blind_spots == []


def test_exceptions_after_a_jit_has_registered_frames_do_not_hang(one):
    compiled(one, program("g++"), "solver.cc", THROWS_AFTER_A_JIT)
    (profile,) = profiles(one.add("command", "./solver", profiled=True, rounds=1, timeout=30))
    assert seconds(profile, COMPUTING, "main")[0] > 0


def test_a_message_to_nobody_has_no_bytes(two):
    source = """
        def case(benchmark):
            from mpi4py import MPI
            benchmark.pedantic(benchmark.comm.Send, (bytearray(800), MPI.PROC_NULL))
    """
    (profile,) = profiles(two.function(source, profiled=True))
    assert profile.traffic == {"MPI_Send": Traffic(1, 0)}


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


def test_calls_are_counted_by_caller_with_the_lines_that_ran(one):
    library = "def cells():\n    yield from range(9)\ndef f(n):\n    if n:\n        sum(cells())\n"
    library += "    else:\n        f(1), f(2)\n    return\n    f(3)\n"
    source = "import lib\ndef case(benchmark):\n    benchmark.pedantic(lib.f, (0,), rounds=3)"
    code = one.code("a" * 40, {"lib.py": library})
    (profile,) = profiles(one.function(source, profiled=True, records="calls", code=code))
    calls = {(call.caller, call.function): count for call, count in profile.calls.items()}
    assert (calls["f", "f"], calls["f", "cells"]) == (2, 2)
    assert profile.lines_run["lib.py"] == [2, 4, 5, 7, 8]


def test_memory_is_what_was_touched_and_alive_at_the_peak(one):
    library = """
import numpy as np
def early(): np.ones(2_000_000)
def reserved(): return np.empty(50_000_000)
def array(): return np.ones(4_000_000)
def objects(): return [str(n) * 9 for n in range(200_000)]
def step(): early(); return reserved(), array(), objects()
"""
    source = "import lib\ndef case(benchmark):\n    benchmark.pedantic(lib.step)"
    code = one.code("a" * 40, {"lib.py": library})
    (profile,) = profiles(one.function(source, profiled=True, records="memory", code=code))
    assert seconds(profile, HOLDING, "array") == [pytest.approx(32e6, rel=0.05)]
    assert seconds(profile, HOLDING, "objects") == [pytest.approx(23e6, rel=0.25)]
    assert seconds(profile, HOLDING, "early")[0] + seconds(profile, HOLDING, "reserved")[0] < 5e6
