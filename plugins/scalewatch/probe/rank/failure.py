"""Putting an exception into words."""

from __future__ import annotations

import sys
import traceback

from scalewatch.probe.errors import ProbeError
from scalewatch.probe.task import Task

_LOCAL_EXTRA = ("torch", "mpi4py")
_MAX_LENGTH = 20_000


def describe_failure(error: BaseException, where: str, details: str | None = None) -> str:
    """A line that stands alone in a table, then the traceback through the user's code."""
    if isinstance(error, ProbeError):
        return str(error)
    message = str(error).strip().partition("\n")[0][:300]
    headline = f"{type(error).__name__}: {message}" if message else type(error).__name__
    headline += where
    if isinstance(error, ModuleNotFoundError) and error.name in _LOCAL_EXTRA:
        headline += (
            f". {sys.executable} lacks it: on a laptop, `pip install 'scalewatch[local]'`; "
            "on a cluster, load it in cluster.setup"
        )
    return f"{headline}\n{(details or _traceback(error))[-_MAX_LENGTH:]}".strip()


def _traceback(error: BaseException) -> str:
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [
        frame
        for frame in described.stack
        if "scalewatch/probe/" not in frame.filename and not frame.filename.startswith("<frozen")
    ]
    return "".join(described.format())


def place_of(task: Task, rank: int) -> str:
    """`rank` counts through all copies."""
    copy, own = divmod(rank, task.ranks)
    places = [f"rank {own}"] * (task.ranks > 1) + [f"copy {copy}"] * (task.copies > 1)
    return f" (on {' of '.join(places)})" if places else ""
