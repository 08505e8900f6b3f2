"""Whether a command's ranks form one world, which only a launcher that fits their MPI gives.

Where the launcher speaks the protocol that the library does, they do. Otherwise the library is
started once more under the same launcher, and asked.
"""

from __future__ import annotations

import mmap
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scalewatch.probe.linking import mpi_among

SPLIT_EXIT_CODE = 86
# The handle of MPI_COMM_WORLD is an address in Open MPI, and else a number that the ABI fixes.
_ASK_WORLD = f"""\
import ctypes, sys
mpi, size = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL), ctypes.c_int()
world = getattr(mpi, "ompi_mpi_comm_world", 0x101 if "_abi" in sys.argv[1] else 0x44000000)
mpi.MPI_Init(None, None)
failed = mpi.MPI_Comm_size(ctypes.cast(world, ctypes.c_void_p), ctypes.byref(size))
mpi.MPI_Finalize()
sys.exit(failed or (0 if size.value == int(sys.argv[2]) else {SPLIT_EXIT_CODE}))
"""
_STARTS_MPI = (b"MPI_Init\0", b"MPI_Init_thread\0", b"mpi_init_", b"MPI_Session_init\0")


class Doubt(NamedTuple):
    library: str
    has_other_launcher: bool
    """Whether the launcher is another MPI's own, which decides if the library cannot be asked."""

    def question(self, ranks: int) -> list[str]:
        """Gives the command that ends with SPLIT_EXIT_CODE unless the ranks are one world."""
        return [sys.executable, "-I", "-S", "-c", _ASK_WORLD, self.library, str(ranks)]

    def refusal(self, ranks: int) -> str:
        own = Path(self.library).resolve().parents[1] / "bin/mpiexec"
        return (
            f"the launcher gave {ranks} worlds of size 1 instead of one world of {ranks} ranks, "
            f"as it does not fit the program's MPI, {self.library}. Set cluster.launcher to "
            f"{own if own.exists() else 'the mpiexec of that MPI'}, or under Slurm to "
            "`srun --mpi=pmi2` for MPICH and Intel MPI or `srun --mpi=pmix` for Open MPI"
        )


def doubt_about(program: str, linked: Collection[str], mapped: Collection[str]) -> Doubt | None:
    """Judges a rank's program by the files that it links to, and that its processes loaded."""
    files = [*linked, *sorted(mapped)]

    def has(*names: str) -> bool:
        return any(Path(file).name.startswith(names) for file in files)

    # torch's ranks meet without MPI, whatever they have loaded.
    if not (library := mpi_among(files)) or has("libtorch"):
        return None
    is_open_mpi = has("libopen-pal")
    # Within a Slurm job, another MPI's launcher may pass on srun's variables for either protocol.
    is_of_other = ("MPI_LOCALRANKID" if is_open_mpi else "OMPI_COMM_WORLD_SIZE") in os.environ
    wanted = "PMIX_RANK" if is_open_mpi or has("libpmix") else "PMI_RANK"
    if wanted in os.environ and not is_of_other:
        return None
    if library in linked and not any(map(_starts_mpi, [program, *linked])):
        return None  # A serial program, on a library such as parallel HDF5.
    return Doubt(library, is_of_other)


def _starts_mpi(file: str) -> bool:
    if Path(file).name.startswith(("libmpi", "libopen-", "libpmi")):
        return False
    with suppress(OSError, ValueError), Path(file).open("rb") as opened:  # noqa: SIM117
        with mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(name) >= 0 for name in _STARTS_MPI)
    return False
