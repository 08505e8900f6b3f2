"""What the ranks need to agree on rounds and timings, under mpi4py's names but without MPI."""

from __future__ import annotations

import json
import os
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from secrets import token_hex
from typing import Any, NoReturn

from scalewatch.probe import wire
from scalewatch.probe.rank.world import FolderWorld, in_pods, launcher_rank, launcher_size
from scalewatch.probe.task import RENDEZVOUS
from scalewatch.probe.torch_variables import LOOPBACK, first_host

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
            # If the other has failed, the launcher ends this rank, and the first fault is reported.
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
            "torch.distributed, or set cluster.launcher to mpiexec, which spans one pod at most"
        )


_joined: list[SocketComm] = []


def connect(folder: Path | None = None, planned: int = 1) -> SocketComm:
    """Returns the ranks of this copy, which the first call joins.

    Pods are told where by podrun. Other ranks agree on it through `folder`, which they all see.
    """
    if not _joined:
        rank, size = launcher_rank(), launcher_size() or planned
        with ExitStack() as stack:
            _joined.append(SocketComm(rank, size, _links(rank, size, folder, stack)))
    return _joined[0]


def _links(rank: int, size: int, folder: Path | None, stack: ExitStack) -> list[Connection]:
    if size == 1:
        return []
    if in_pods():
        host, port, key = json.loads(os.environ[RENDEZVOUS])
        listener = None if rank else stack.enter_context(wire.listen(host, port))
    else:
        assert folder
        files = FolderWorld(folder, rank, size)
        host = first_host(files.allgather(os.uname().nodename))
        # A node's own name may resolve to its loopback address, where no other could reach it.
        interface = host if host == LOOPBACK else ""
        listener = None if rank else stack.enter_context(wire.listen(interface, 0))
        port, key = files.allgather(listener and [listener.getsockname()[1], token_hex()])[0]
    if listener is None:
        link = wire.dial(host, port, key)
        link.send(rank)
        return [link]
    links = [wire.accept(listener, key) for _ in range(size - 1)]
    return sorted(links, key=lambda link: link.recv())
