"""Profiles of ranks that exchange messages, through MPI or torch.distributed."""

import pytest

from scalewatch.probe.profiles import (
    COMPUTING,
    EXCHANGING,
    IDLE,
    PACKING,
    Traffic,
)
from support.needs import TOOLS, missing, program
from support.probe_jobs import ProbeJob
from support.profiled import compiled, main_stack, profiles, seconds

pytestmark = pytest.mark.slow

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


def test_a_message_to_nobody_has_no_bytes(two):
    source = """
        def case(benchmark):
            from mpi4py import MPI
            benchmark.pedantic(benchmark.comm.Send, (bytearray(800), MPI.PROC_NULL))
    """
    (profile,) = profiles(two.function(source, profiled=True))
    assert profile.traffic == {"MPI_Send": Traffic(1, 0)}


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
