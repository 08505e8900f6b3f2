"""What a first study needs to know of this machine's Slurm."""

import getpass
import subprocess
from dataclasses import dataclass

_PATIENCE = 10


@dataclass(frozen=True)
class Slurm:
    partition: str
    nodes: int
    accounts: tuple[str, ...]


def slurm_here() -> Slurm | None:
    """Returns the default partition and the user's accounts, if a controller answers."""
    rows = [line.split("|") for line in _lines("sinfo", "--noheader", "--format=%P|%a|%D")]
    usable = [row for row in rows if len(row) == 3 and row[1] == "up" and row[2].isdigit()]
    if not usable:
        return None
    partition, _, nodes = min(usable, key=lambda row: not row[0].endswith("*"))
    user = f"user={getpass.getuser()}"
    accounts = _lines("sacctmgr", "-nP", "show", "associations", user, "format=account")
    return Slurm(partition.removesuffix("*"), int(nodes), tuple(sorted(set(accounts))))


def _lines(*command: str) -> list[str]:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=_PATIENCE, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return done.stdout.split()
