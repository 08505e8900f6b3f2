"""Asking the system about a program or a launcher. What cannot be told comes back empty."""

from __future__ import annotations

import functools
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

_PATIENCE_SECONDS = 5
_MPI = re.compile(r"lib(mpi|mpich|mpi_(abi|cray|gnu|ibm)\w*)(-\w+)?\.so(\.\d+)*")


@functools.cache
def linked_libraries(program: str) -> list[str]:
    """Lists the files that the loader would give a program that this process starts."""
    return re.findall(r"^\s*\S+ => (/.*) \(0x", output_of("ldd", program), re.MULTILINE)


def mpi_among(libraries: Iterable[str]) -> str | None:
    return next((file for file in libraries if _MPI.fullmatch(Path(file).name)), None)


def is_mpi_launcher(program: str) -> bool:
    return bool(re.fullmatch(r"mpi(exec|run)(\.\w+)?", Path(program).name))


@functools.cache
def launcher_version(program: str) -> str:
    """Gives what an MPI's own launcher says of itself. Others might take the question for a job."""
    return output_of(program, "--version") if is_mpi_launcher(program) else ""


def output_of(*command: str, env: Mapping[str, str] | None = None, cwd: str | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            env=env,
            cwd=cwd,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace")
