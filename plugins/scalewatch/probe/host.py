"""Facts about the machine that this process runs on."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from scalewatch.probe.errors import SensorError

_ARM_PART = re.compile(r"^CPU implementer\s*: (\S+).*?^CPU part\s*: (\S+)", re.M | re.S)


def node_name() -> str:
    # Slurm's nodes can share a host name.
    return (
        os.environ.get("SCALEWATCH_NODE")
        or os.environ.get("SLURMD_NODENAME")
        or os.uname().nodename
    )


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cpu_model() -> str:
    if sys.platform == "darwin":
        import subprocess

        return subprocess.getoutput("sysctl -n machdep.cpu.brand_string")
    try:
        # The first processor is enough, and the kernel is slow to describe hundreds.
        with Path("/proc/cpuinfo").open(errors="replace") as file:
            return parse_cpu_model(file.read(4096)) or os.uname().machine
    except OSError:
        return os.uname().machine


def parse_cpu_model(cpuinfo: str) -> str | None:
    if named := re.search(r"^(?:model name|cpu)\s*: (.+)", cpuinfo, re.M):
        return " ".join(named[1].split())
    part = _ARM_PART.search(cpuinfo)
    return f"Arm implementer {part[1]} part {part[2]}" if part else None


def sysfs(path: str) -> Path:
    """Returns a path under /sys, which containers may mount elsewhere."""
    return Path(os.environ.get("SCALEWATCH_SYSFS", "/sys"), path)


def read_attribute(file: Path) -> str:
    try:
        return file.read_text().strip()
    except PermissionError:
        raise SensorError(f"no permission to read {file}") from None
    except OSError as error:
        raise SensorError(f"cannot read {file}: {error.strerror}") from None


def read_number(file: Path) -> float:
    """Reads a file's first word, since Cray's counters go on with a unit and a timestamp."""
    text = read_attribute(file)
    try:
        return float(text.split()[0])
    except (ValueError, IndexError):
        raise SensorError(f"{file} holds {text[:40]!r}, which is not a number") from None
