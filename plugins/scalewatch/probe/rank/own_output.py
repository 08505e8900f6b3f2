"""Keeping what one rank's program prints, which the launcher mixes with the other ranks' output."""

from __future__ import annotations

import os
import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scalewatch.probe.capped_output import END_BYTES
from scalewatch.probe.rank.session import Session
from scalewatch.probe.task import printed_prefix

_CHUNK = 1 << 20


@contextmanager
def own_output(session: Session) -> Iterator[list[tuple[int, int, int]]]:
    """Gives posix_spawn's file actions. The output still reaches the launcher as it is printed."""
    task = session.task
    if task.ranks == 1 or not task.has_patterns:
        yield []
        return
    (reading, writing), (ended, ending) = os.pipe(), os.pipe()
    kept, limit = bytearray(), max(task.max_output // task.ranks, END_BYTES)

    def relay() -> None:
        is_last = False
        # A process that the program left behind may hold the pipe open, or write on for ever.
        while not is_last and reading in (ready := select.select([reading, ended], [], [])[0]):
            is_last, chunk = ended in ready, os.read(reading, _CHUNK)
            kept.extend(chunk)
            if len(kept) > limit:
                del kept[: kept.find(b"\n", -limit) + 1 or -limit]
            with suppress(OSError):
                while chunk:
                    chunk = chunk[os.write(1, chunk) :]

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield [(os.POSIX_SPAWN_DUP2, writing, 1), (os.POSIX_SPAWN_DUP2, writing, 2)]
    finally:
        os.write(ending, b".")
        thread.join()
    if kept:
        prefix = printed_prefix(session.world.rank // task.ranks)
        (session.scratch / f"{prefix}{session.own_rank:06}").write_bytes(kept)
