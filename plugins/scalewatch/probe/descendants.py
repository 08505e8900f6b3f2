"""The processes that this one has started, and those that they have started."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


def descendants(spared: Collection[int] = ()) -> set[int]:
    if sys.platform != "linux":
        return set()
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return set()  # the usual case, which spares us reading all of /proc
    children: dict[int, list[int]] = {}
    for file in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent, *_ = (file / "stat").read_bytes().rpartition(b")")[2].split()
            if state != b"Z" and int(file.name) not in spared:
                children.setdefault(int(parent), []).append(int(file.name))
    found = [os.getpid()]
    for pid in found:
        found += children.get(pid, [])
    return set(found[1:])
