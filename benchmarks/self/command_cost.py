"""What one scalewatch command costs, from this checkout or from another release's."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU, {self.megabytes:.0f} MB"

    def over(self, other: "Cost") -> str:
        clock, cpu = self.seconds / other.seconds, self.cpu_seconds / other.cpu_seconds
        return f"{clock:.2f} times the time and {cpu:.2f} times the CPU time"


def of_python(code: str, *arguments: str | Path, **variables: str) -> Cost:
    started = time.perf_counter()
    command = [sys.executable, "-c", code, *arguments]
    process = subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - started, cpu_seconds, usage.ru_maxrss * 1024 / 1e6)


def of_command(home: Path, *arguments: str | Path, checkout: Path | None = None) -> Cost:
    code = "from scalewatch.cli.main import main; main()"
    source = {"PYTHONPATH": str(checkout / "plugins")} if checkout else {}
    return of_python(code, *arguments, SCALEWATCH_HOME=str(home), **source)
