"""File locks that hold between the nodes of a cluster.

`flock` is local to a node on GPFS and fails on Cray's DVS, while fcntl's locks work on both. We
take the kind that belongs to the open file: it excludes other threads, and ends when that closes.
"""

from __future__ import annotations

import errno
import fcntl
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

# F_OFD_SETLK and F_OFD_SETLKW, which a Python that was built for old systems does not name.
_TRY, _WAIT = 37, 38


def lock(file: IO[Any], *, shared: bool = False, wait: bool = True) -> bool:
    """Locks an open file, and tells whether it could. A shared lock needs it open for reading."""
    try:
        _lock(file, shared, wait)
    except (BlockingIOError, PermissionError):
        if wait:
            raise
        return False
    return True


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Holds a lock file for the block, and yields whether it was got.

    The file stays, since removing it would let two in.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        yield lock(file, shared=shared, wait=wait)


def _lock(file: IO[Any], shared: bool, wait: bool) -> None:
    if sys.platform == "linux":
        whole_file = struct.pack(
            "hhqqi4x", fcntl.F_RDLCK if shared else fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0
        )
        try:
            fcntl.fcntl(file, _WAIT if wait else _TRY, whole_file)
        except OSError as error:
            if error.errno != errno.EINVAL:  # The kernel lacks this kind.
                raise
        else:
            return
    fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
