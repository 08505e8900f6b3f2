"""Recognising the cluster's passing faults, in an exception or in what other programs print."""

from __future__ import annotations

import errno
import os
import re

from scalewatch.probe.errors import FaultError

_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.ESTALE)
SLURM_DAEMON = r"(?:slurmstepd|\[[^\]\n]*\d:\d\d[^\]\n]*\] error: )"
"""How its lines in a job's output begin. From Slurm 25.05 on, that is with the time."""
# Not "CANCELLED AT" alone: Slurm also says that of the other ranks when one has crashed.
_SLURM_COMPLAINT = re.compile(
    rf"^(?:srun\b|{SLURM_DAEMON}).*(Node failure|DUE TO (NODE FAILURE|PREEMPTION)|Task launch for"
    r"|Unable to (contact slurm controller|confirm allocation|create step)"
    r"|Communication connection failure|Socket timed out)",
    re.MULTILINE,
)


def is_fault(error: BaseException) -> bool:
    """Whether an exception is a fault of the cluster, even if the benchmark's code raised it."""
    return isinstance(error, FaultError) or (
        isinstance(error, OSError) and error.errno in _OF_THE_DISK
    )


def reports_fault(output: str) -> bool:
    """Whether a program that failed has met a full disk, or Slurm has lost a node or a daemon."""
    of_the_disk = any(os.strerror(number) in output for number in _OF_THE_DISK)
    return of_the_disk or bool(_SLURM_COMPLAINT.search(output))
