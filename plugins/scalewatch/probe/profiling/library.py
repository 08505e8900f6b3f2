"""Compiles the sampling library on the cluster, and has the ranks preload it."""

from __future__ import annotations

import os
import pkgutil
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

FOLDER = ".profiler"
LIBRARY = "libscalewatch-sampler.so"
SAMPLES_VARIABLE = "SCALEWATCH_SAMPLES"
"""Makes each process that starts sample itself, into a file that begins with this path."""
COUNTS_VARIABLE = "SCALEWATCH_COUNTS"
"""Makes each Python that starts count its calls, into a file in this folder."""
RECORDS_VARIABLE = "SCALEWATCH_RECORDS"
"""Tells the ranks what their launch records."""

_SOURCES = ("sampler.c", "log.c", "stacks.c", "python.c", "mpi.c", "sleeps.c")
_FOR_MEMORY = ("allocations.c", "-DRECORDS_MEMORY")
_COMPILERS = ("gcc", "cc", "clang", "mpicc")
_FLAGS = ("-O1", "-shared", "-fPIC", "-fasynchronous-unwind-tables", "-static-libgcc")
_LIBRARIES = ("-ldl", "-lrt", "-lpthread")
_PATIENCE_SECONDS = 120
_ASK_MPI_VERSION = (
    "import mpi4py; mpi4py.rc.initialize = False; "
    "from mpi4py import MPI; print(MPI.Get_version()[0])"
)


class NoLibraryError(Exception):
    """The library cannot be made here."""


def compiled(job_folder: Path, *, for_memory: bool = False) -> Path:
    """Returns the library's folder, and compiles it first if this environment has not yet."""
    if sys.platform != "linux":
        raise NoLibraryError("the sampling library needs Linux")
    # The variants of one job may load different MPIs.
    paths = [sys.executable, *(os.environ.get(name, "") for name in ("PATH", "LD_LIBRARY_PATH"))]
    paths += _FOR_MEMORY if for_memory else ()
    folder = job_folder / FOLDER / f"{zlib.crc32(os.fsencode(''.join(paths))):08x}"
    if (folder / LIBRARY).exists():
        return folder
    (folder / "python").mkdir(parents=True, exist_ok=True)
    for name in (*_SOURCES, "allocations.c", "shared.h"):
        (folder / name).write_bytes(_source(name))
    (folder / "python" / "sitecustomize.py").write_bytes(_source("python_frames.py"))
    (folder / "python" / "scalewatch_call_counter.py").write_bytes(_source("call_counter.py"))
    # mpi4py takes the large-count routines that it finds, so none may exist that MPI lacks.
    is_old_mpi = _run([sys.executable, "-c", _ASK_MPI_VERSION], folder).stdout.strip() in ("2", "3")
    flags = [*_FLAGS, *(["-DWITHOUT_LARGE_COUNTS"] if is_old_mpi else [])]
    flags += [*(_FOR_MEMORY if for_memory else ()), *_LIBRARIES]
    problem = "the compute node has no C compiler on PATH"
    for compiler in filter(shutil.which, _COMPILERS):
        done = _run([compiler, *_SOURCES, "-o", "draft.so", *flags], folder)
        if not done.returncode:
            (folder / "draft.so").replace(folder / LIBRARY)
            return folder
        complaint = next(iter(done.stderr.strip().splitlines()), "")
        problem = f"{compiler} could not compile the sampling library ({complaint})"
    raise NoLibraryError(problem)


def preloading(folder: Path, variables: dict[str, str]) -> dict[str, str]:
    """Returns the variables that preload the library, given those that the ranks get anyway."""
    given = {**os.environ, **variables}
    # By its bare name, since LD_PRELOAD cannot hold a path with a space.
    ours = {"LD_LIBRARY_PATH": str(folder), "LD_PRELOAD": LIBRARY}
    return {name: ":".join(filter(None, [given.get(name), own])) for name, own in ours.items()}


def _source(name: str) -> bytes:
    content = pkgutil.get_data(__package__, name)
    assert content
    return content


def _run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
