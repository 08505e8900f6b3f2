"""Meeting the other ranks, and checking that they are the planned ones."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

from scalewatch.probe.errors import ProbeError
from scalewatch.probe.host import node_name
from scalewatch.probe.rank.world import (
    Alone,
    FolderWorld,
    JointWorld,
    World,
    communicator,
    in_pods,
    launcher_rank,
    launcher_size,
)
from scalewatch.probe.task import Task


def is_oversubscribed(task: Task) -> bool:
    # Slurm's test clusters put all their nodes on one machine.
    one_machine = os.environ.get("SLURM_LAUNCH_NODE_IPADDR", "").startswith("127.")
    ranks_here = task.ranks if one_machine else task.ranks_per_node
    return ranks_here * task.copies * task.threads > task.cores


def yield_when_idle() -> None:
    """Makes waiting ranks yield: spinning starves those they wait for when cores are short."""
    os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")
    os.environ.setdefault("OMPI_MCA_mpi_yield_when_idle", "1")


def meet(task: Task, scratch: Path, copy: int) -> World:
    """Meets the ranks of all copies."""
    own = _own_copy(task, scratch / f"copy-{copy}")
    _check_nodes(task, own.allgather(node_name()))
    return JointWorld(own, scratch / "copies", copy, task.copies) if task.copies > 1 else own


def _own_copy(task: Task, folder: Path) -> World:
    started = launcher_size()
    if task.ranks == 1 and started in (None, 1):
        return Alone()
    # A child of a process that has started MPI cannot start it again.
    if task.kind == "command" and not in_pods():
        _check_size(task, started or task.ranks, started)
        return FolderWorld(folder, launcher_rank(), task.ranks)
    comm = communicator()
    _check_size(task, comm.size, started)
    # On a communicator of its own, the probe's messages never meet the benchmark's.
    world: World = comm if in_pods() else comm.Dup()
    return world


def _check_size(task: Task, size: int, started: int | None) -> None:
    if size == task.ranks:
        return
    if size == 1 and started != 1:
        raise ProbeError(
            f"the launcher gave {task.ranks} worlds of size 1 instead of one world of "
            f"{task.ranks} ranks, so it does not fit the MPI library that mpi4py loads. Set "
            "cluster.launcher to `srun --mpi=pmi2` for MPICH, `srun --mpi=pmix` for Open MPI, or "
            "that library's own mpiexec; `scalewatch doctor` tries them"
        )
    raise ProbeError(
        f"the launcher gave a world of size {size}, but {task.ranks} was planned; "
        "take any rank or node flags out of cluster.launcher"
    )


def _check_nodes(task: Task, nodes: list[str]) -> None:
    ranks = Counter(nodes)
    if len(ranks) != task.nodes or set(ranks.values()) != {task.ranks_per_node}:
        found = ", ".join(f"{count} on {node}" for node, count in ranks.most_common(8))
        raise ProbeError(
            f"the ranks were planned as {task.ranks_per_node} on each of {task.nodes} node(s), "
            f"but started as {found}; check cluster.launcher and cluster.hosts"
        )
