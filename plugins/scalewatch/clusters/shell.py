"""Running a few lines of bash where the scheduler is: here, or at the far end of SSH."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Protocol

from scalewatch.clusters.environment import job_environment
from scalewatch.model.errors import ClusterError, UnreachableError

# The script comes first on standard input, so no login shell of any family ever parses it.
# One that a dropped connection has cut short lacks its closing NUL, and is not run.
BASH = ("bash", "-c", 'IFS= read -r -d "" script && eval "$script"')
TIMEOUT_SECONDS = 120
# Printed first, to tell the script's output from what a start-up file prints.
_BEGINNING = b"scalewatch-output-follows\n"


@dataclass(frozen=True)
class Reply:
    code: int
    output: bytes
    errors: str

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    @property
    def complaint(self) -> str:
        """Standard error on one line."""
        lines = [line.strip() for line in self.errors.splitlines() if line.strip()]
        return "; ".join(dict.fromkeys(lines[-6:])) or f"exit code {self.code}"


class Shell(Protocol):
    def run(
        self,
        script: str,
        *,
        data: bytes = b"",
        secret_names: Collection[str] = (),
        timeout: float = TIMEOUT_SECONDS,
    ) -> Reply:
        """Runs a bash script, with `data` as its standard input."""


@dataclass(frozen=True)
class LocalShell:
    passed: Collection[str] = ()

    def run(
        self,
        script: str,
        *,
        data: bytes = b"",
        secret_names: Collection[str] = (),
        timeout: float = TIMEOUT_SECONDS,
    ) -> Reply:
        environment = job_environment(secret_names=secret_names, passed=self.passed)
        return exchange(BASH, script, data, environment, timeout)


def quote_path(path: str) -> str:
    """Quotes a path for bash, which is left to expand a leading `~/`."""
    if path == "~":
        return path
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)


def exchange(
    command: Sequence[str], script: str, data: bytes, environment: Mapping[str, str], timeout: float
) -> Reply:
    """Feed the script to a command that ends in BASH."""
    message = os.fsencode(f"echo {_BEGINNING.decode()}{script}\0") + data
    # Files, not pipes: SSH's multiplexer stays behind and may keep them open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            # A session of its own, so that Ctrl-C cannot stop a submission half way.
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                env=environment,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise ClusterError(f"{command[0]} is not installed, or not on PATH") from None
        try:
            process.communicate(message, timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            raise UnreachableError(f"the cluster gave no answer in {timeout:g} s") from None
        printed = _contents(output).partition(_BEGINNING)[2]
        return Reply(process.returncode, printed, _contents(errors).decode(errors="replace"))


def _contents(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
