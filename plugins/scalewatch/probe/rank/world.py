"""How the ranks of a launch reach each other."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Protocol

from scalewatch.probe.clock import Clock
from scalewatch.probe.task import RENDEZVOUS, read_note, write_note

# Innermost first: an mpiexec within a Slurm job leaves Slurm's variables as they were.
# torch's come last, since set-up lines often export them once for all ranks.
_RANK = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID", "RANK")
_SIZE = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "WORLD_SIZE")
_LOCAL_RANK = (
    "MPI_LOCALRANKID",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "FLUX_TASK_LOCAL_ID",
    "SLURM_LOCALID",
    "LOCAL_RANK",
)


class World(Protocol):
    """The part of an mpi4py communicator that the probe uses. Values are plain JSON data."""

    @property
    def rank(self) -> int: ...

    @property
    def size(self) -> int: ...

    def barrier(self) -> None: ...

    def allgather(self, value: Any, /) -> list[Any]: ...


class Alone:
    rank = 0
    size = 1

    def barrier(self) -> None:
        """Does nothing, since there is nobody to wait for."""

    def allgather(self, value: Any) -> list[Any]:
        return [value]


class FolderWorld:
    """Ranks that talk through files where MPI is not ours: around a command, or between copies."""

    def __init__(self, folder: Path, rank: int, size: int) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)  # The key to their sockets may pass through it.
        self.rank, self.size, self._folder, self._exchange = rank, size, folder, 0

    def barrier(self) -> None:
        # After a long wait ranks look seldom. The second meeting lets them leave together.
        self.allgather(None)
        self.allgather(None)

    def allgather(self, value: Any) -> list[Any]:
        self._exchange += 1
        if self.rank > 0:
            write_note(self._folder, f"{self._exchange}-{self.rank}", [value])
            return self._await(f"{self._exchange}-all")
        values = [value]
        for rank in range(1, self.size):
            values += self._await(f"{self._exchange}-{rank}")
            (self._folder / f"{self._exchange}-{rank}").unlink()
        (self._folder / f"{self._exchange - 1}-all").unlink(missing_ok=True)
        write_note(self._folder, f"{self._exchange}-all", values)
        return values

    def _await(self, name: str) -> list[Any]:
        # Thousands of ranks must not swamp a shared file system.
        began, longest = Clock.seconds(), max(0.02, self.size / 2000)
        while (values := read_note(self._folder, name)) is None:
            Clock.sleep(min(0.0002 + (Clock.seconds() - began) / 50, longest))
        return list(values)


class JointWorld:
    """The ranks of all copies. Each copy's rank 0 speaks for it."""

    def __init__(self, own: World, folder: Path, copy: int, copies: int) -> None:
        self.rank, self.size = copy * own.size + own.rank, copies * own.size
        self._own = own
        self._speakers = FolderWorld(folder, copy, copies) if own.rank == 0 else None

    def barrier(self) -> None:
        self._own.barrier()
        if self._speakers:
            self._speakers.barrier()
        self._own.barrier()

    def allgather(self, value: Any) -> list[Any]:
        of_copy = self._own.allgather(value)
        by_copy = self._speakers.allgather(of_copy) if self._speakers else None
        return [each for values in self._own.allgather(by_copy)[0] for each in values]


def launcher_rank() -> int:
    return _first_of(_RANK) or 0


def launcher_size() -> int | None:
    return _first_of(_SIZE)


def local_rank() -> int:
    """Returns the rank on this node before MPI starts, which may already pick a GPU."""
    return _first_of(_LOCAL_RANK) or 0


def _first_of(names: tuple[str, ...]) -> int | None:
    values = (os.environ.get(name, "") for name in (names[-1:] if is_torch_launch() else names))
    return next((int(value) for value in values if value.isdigit()), None)


def in_pods() -> bool:
    return RENDEZVOUS in os.environ


def is_torch_launch() -> bool:
    """Whether torchrun, or podrun in its place, started the ranks. They then have no MPI."""
    return in_pods() or "TORCHELASTIC_RUN_ID" in os.environ
