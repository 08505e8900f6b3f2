"""Meeting the other ranks, and checking that they are the planned ones."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from scalewatch.probe.errors import ProbeError, UnfitClusterError
from scalewatch.probe.host import node_name
from scalewatch.probe.rank.communicator import communicator
from scalewatch.probe.rank.world import (
    Alone,
    FolderWorld,
    JointWorld,
    World,
    in_pods,
    is_torch_launch,
    launcher_rank,
    launcher_size,
)
from scalewatch.probe.task import Task
from scalewatch.probe.torch_variables import first_host, torch_variables

_without_mpi4py: list[str] = []
"""Why MPI's launcher has started ranks that could not meet through MPI."""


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
    port = _free_port() if own.rank == 0 and not is_torch_launch() else None
    nodes, hosts, ports = zip(*own.allgather([node_name(), os.uname().nodename, port]))
    _check_nodes(task, nodes)
    if ports[0]:
        _export(torch_variables(own.rank, nodes, first_host(hosts), ports[0]))
    return JointWorld(own, scratch / "copies", copy, task.copies) if task.copies > 1 else own


def _own_copy(task: Task, folder: Path) -> World:
    started = launcher_size()
    if task.ranks == 1 and started in (None, 1):
        return Alone()
    # A child of a process that has started MPI cannot start it again.
    if task.kind == "command" and not in_pods():
        _check_size(task, started or task.ranks, started)
        return FolderWorld(folder, launcher_rank(), task.ranks)
    if not is_torch_launch():
        try:
            comm = communicator()
        except UnfitClusterError as error:
            _without_mpi4py.append(str(error))
        else:
            _check_size(task, comm.size, started)
            # On a communicator of its own, the probe's messages never meet the benchmark's.
            world: World = comm.Dup()
            return world
    from scalewatch.probe.rank.sockets import connect

    _check_size(task, started or task.ranks, started)
    return connect(folder, task.ranks)


def why_ranks_worked_alone() -> str | None:
    """Objects to ranks that used neither mpi4py nor torch, so that each did all the work itself."""
    return _without_mpi4py[0] if _without_mpi4py and "torch" not in sys.modules else None


def _free_port() -> int | None:
    import _socket  # Each launch would wait for the enums of `socket`.

    with suppress(OSError), closing(_socket.socket()) as finder:
        finder.bind(("", 0))
        return int(finder.getsockname()[1])
    return None


def _export(variables: dict[str, str]) -> None:
    """Sets torch's variables, except where the study has its own use for one."""
    # With WORLD_SIZE, set-up lines mean torch's RANK, but can only give all ranks the same.
    own = ("MASTER_ADDR", "MASTER_PORT") if "WORLD_SIZE" in os.environ else variables
    kept = {name for name in own if name in os.environ}
    os.environ.update({name: value for name, value in variables.items() if name not in kept})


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


def _check_nodes(task: Task, nodes: Sequence[str]) -> None:
    ranks = Counter(nodes)
    if len(ranks) != task.nodes or max(ranks.values()) != task.ranks_per_node:
        most = "at most " if task.short_nodes else ""
        found = ", ".join(f"{count} on {node}" for node, count in ranks.most_common(8))
        raise ProbeError(
            f"the ranks were planned as {most}{task.ranks_per_node} on each of {task.nodes} "
            f"node(s), but started as {found}; check cluster.launcher and cluster.hosts"
        )
