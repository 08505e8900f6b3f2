"""Whether a command's ranks form one world, which only a launcher that fits their MPI gives.

Where the launcher speaks the protocol that the library does, they do. Otherwise the library is
started once more under the same launcher, and asked. One that is linked statically cannot be.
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
from scalewatch.probe.origins import is_compiled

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

# Names of variables that the MPIs read, which stay in a stripped program.
_OF_OPEN_MPI, _OF_MPICH = b"OMPI_MCA_", b"MPIR_CVAR_"
_OF_OTHER_PROTOCOLS = ("I_MPI_PMI_LIBRARY", "ALPS_APP_PE", "PALS_RANKID", "MPIRUN_RANK")


class Doubt(NamedTuple):
    library: str
    has_other_launcher: bool
    """Whether the launcher is another MPI's own, which decides if the library cannot be asked."""

    @property
    def is_static(self) -> bool:
        """Whether `library` is the program itself, which cannot be asked."""
        return not mpi_among([self.library])

    def question(self, ranks: int) -> list[str]:
        """Gives the command that ends with SPLIT_EXIT_CODE unless the ranks are one world."""
        return [sys.executable, "-I", "-S", "-c", _ASK_WORLD, self.library, str(ranks)]

    def refusal(self, ranks: int) -> str:
        own = Path(self.library).resolve().parent.parent / "bin/mpiexec"
        is_known = not self.is_static and own.exists()
        return (
            f"the launcher gave {ranks} worlds of size 1 instead of one world of {ranks} ranks, "
            f"as it does not fit the program's MPI, {self.library}. Set cluster.launcher to "
            f"{own if is_known else 'the mpiexec of that MPI'}, or under Slurm to "
            "`srun --mpi=pmi2` for MPICH and Intel MPI or `srun --mpi=pmix` for Open MPI"
        )


def doubt_about(program: str, linked: Collection[str], mapped: Collection[str]) -> Doubt | None:
    """Judges a rank's program by the files that it links to, and that its processes loaded."""
    files = [*linked, *sorted(mapped)]

    def has(*names: str) -> bool:
        return any(Path(file).name.startswith(names) for file in files)

    # torch's ranks meet without MPI, whatever they have loaded.
    if has("libtorch"):
        return None
    if not (library := mpi_among(files)):
        programs = {program, *(file for file in mapped if ".so" not in Path(file).name)}
        misfits = (each for each in sorted(programs) if _holds_unfit_mpi(each, has("libpmi")))
        return next((Doubt(each, True) for each in misfits), None)
    is_open_mpi = has("libopen-pal")
    is_of_other = _is_launched_by_other(is_open_mpi)
    wanted = "PMIX_RANK" if is_open_mpi or has("libpmix") else "PMI_RANK"
    if wanted in os.environ and not is_of_other:
        return None
    if library in linked and not any(map(_starts_mpi, [program, *linked])):
        return None  # A serial program, on a library such as parallel HDF5.
    return Doubt(library, is_of_other)


def _is_launched_by_other(is_open_mpi: bool) -> bool:
    # Within a Slurm job, another MPI's launcher may pass on srun's variables for either protocol.
    return ("MPI_LOCALRANKID" if is_open_mpi else "OMPI_COMM_WORLD_SIZE") in os.environ


def _holds_unfit_mpi(program: str, links_to_pmi: bool) -> bool:
    """Tells whether an MPI is linked into a program that cannot speak with this launcher."""
    if not (is_compiled(program) and _holds(program, b"PMI_FD", b"PMIX_RANK")):
        return False
    is_open_mpi = not _holds(program, _OF_MPICH)
    if is_open_mpi and not _holds(program, _OF_OPEN_MPI):
        return False
    speaks_pmix = is_open_mpi or links_to_pmi or _holds(program, b"PMIX_SERVER_URI")
    if speaks_pmix and "PMIX_RANK" in os.environ and "MPI_LOCALRANKID" not in os.environ:
        return False
    if _is_launched_by_other(is_open_mpi):
        return True
    spoken = ("PMI_RANK", "PMI_ID", *_OF_OTHER_PROTOCOLS) if links_to_pmi or not is_open_mpi else ()
    return not any(name in os.environ for name in spoken)


def _starts_mpi(file: str) -> bool:
    is_mpis_own = Path(file).name.startswith(("libmpi", "libopen-", "libpmi"))
    return not is_mpis_own and _holds(file, *_STARTS_MPI)


def _holds(file: str, *names: bytes) -> bool:
    with suppress(OSError, ValueError), Path(file).open("rb") as opened:  # noqa: SIM117
        with mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(name) >= 0 for name in names)
    return False
