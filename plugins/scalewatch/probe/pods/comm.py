"""What the ranks need to agree on rounds and timings, under mpi4py's names but without MPI."""

from __future__ import annotations

import functools
import json
import os
import time
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from scalewatch.probe.pods import wire
from scalewatch.probe.task import RENDEZVOUS

_PATIENCE_SECONDS = 10


class SocketComm:
    """A communicator as a star: rank 0 has a link to every other rank, in order, and back."""

    def __init__(self, rank: int, size: int, links: list[Connection]) -> None:
        self.rank = rank
        self.size = size
        self._links = links

    def allgather(self, value: Any) -> list[Any]:
        try:
            return self._exchange(value)
        except (EOFError, OSError):
            # If the other rank has failed, podrun ends this one, and the first fault is reported.
            time.sleep(_PATIENCE_SECONDS)
            raise ConnectionError("another rank ended before the benchmark did") from None

    def _exchange(self, value: Any) -> list[Any]:
        if self.rank:
            self._links[0].send(value)
            return list(self._links[0].recv())
        values = [value, *(link.recv() for link in self._links)]
        for link in self._links:
            link.send(values)
        return values

    def bcast(self, value: Any, root: int = 0) -> Any:
        return self.allgather(value if self.rank == root else None)[root]

    def barrier(self) -> None:
        self.allgather(None)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f'these ranks were started without MPI, so benchmark.comm has no "{name}"; use '
            "torch.distributed, or set cluster.launcher to mpiexec for MPI within one pod"
        )


@functools.cache
def connect() -> SocketComm:
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    host, port, key = json.loads(os.environ[RENDEZVOUS])
    if rank:
        link = wire.dial(host, port, key)
        link.send(rank)
        return SocketComm(rank, size, [link])
    with wire.listen(host, port) as listener:
        links = [wire.accept(listener, key) for _ in range(size - 1)]
    return SocketComm(0, size, sorted(links, key=lambda link: link.recv()))
