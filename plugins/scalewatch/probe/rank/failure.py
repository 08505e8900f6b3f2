"""Putting an exception into words, and saying whose it is."""

from __future__ import annotations

import sys
import traceback
from dataclasses import replace

from scalewatch.probe.errors import ProbeError, ProgramError, UnfitClusterError
from scalewatch.probe.faults import is_fault
from scalewatch.probe.results import masked_here
from scalewatch.probe.task import Stop, Task

_LOCAL_EXTRA = ("torch", "mpi4py")
_MAX_LENGTH = 20_000


def stop_for(
    error: BaseException, where: str, details: str | None = None, *, met: bool = True
) -> Stop:
    """How an exception ends a start. Before the ranks have `met`, only the probe has run."""
    words = _describe(error, where, details)
    stop = Stop("failed", words, see_output=isinstance(error, ProgramError))
    if is_fault(error) or not (met or isinstance(error, ProbeError)):
        return stop.as_fault()
    if not met or isinstance(error, UnfitClusterError) or _lacks_our_extra(error):
        return replace(stop, cause="cluster")
    return stop


def _lacks_our_extra(error: BaseException) -> bool:
    return isinstance(error, ModuleNotFoundError) and error.name in _LOCAL_EXTRA


def _describe(error: BaseException, where: str, details: str | None) -> str:
    """Gives a line that stands alone in a table, then the traceback through the user's code."""
    if isinstance(error, ProbeError):
        return str(error)
    message = masked_here(str(error)).strip().partition("\n")[0][:300]
    headline = f"{type(error).__name__}: {message}" if message else type(error).__name__
    headline += where
    if _lacks_our_extra(error):
        headline += (
            f". {sys.executable} lacks it: on a laptop, `pip install 'scalewatch[local]'`; "
            "on a cluster, load it in cluster.setup"
        )
    return f"{headline}\n{masked_here(details or _traceback(error))[-_MAX_LENGTH:]}".strip()


def _traceback(error: BaseException) -> str:
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [
        frame
        for frame in described.stack
        if "scalewatch/probe/" not in frame.filename and not frame.filename.startswith("<frozen")
    ]
    return "".join(described.format())


def place_of(task: Task, rank: int) -> str:
    """Names a rank for people. `rank` counts through all copies."""
    copy, own = divmod(rank, task.ranks)
    places = [f"rank {own}"] * (task.ranks > 1) + [f"copy {copy}"] * (task.copies > 1)
    return f" (on {' of '.join(places)})" if places else ""
