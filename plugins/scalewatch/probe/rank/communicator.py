"""The communicator that benchmarks get: MPI's, or sockets where the launcher has no MPI."""

from __future__ import annotations

import sys
from typing import Any

from scalewatch.probe.errors import ProbeError, UnfitClusterError
from scalewatch.probe.host import node_name
from scalewatch.probe.rank.world import in_pods, is_torch_launch, launcher_rank, launcher_size


def communicator() -> Any:
    """Returns the ranks of this copy: MPI's world, or its stand-in where the launcher has none."""
    if is_torch_launch():
        from scalewatch.probe.rank.sockets import connect

        return connect()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise UnfitClusterError(
            f"{sys.executable} cannot load mpi4py ({str(error).splitlines()[0]}). On a laptop, "
            "`pip install 'scalewatch[local]'` brings it and an MPI; on a cluster, load it in "
            "cluster.setup or choose another cluster.python"
        ) from None
    return MPI.COMM_WORLD


def mpi_library() -> str | None:
    """Names the MPI that this process has loaded, if any."""
    mpi = sys.modules.get("mpi4py.MPI")
    return " ".join(mpi.Get_library_version().splitlines()[0].split()).strip("\0") if mpi else None


def greeting() -> dict[str, Any]:
    """Returns what this rank tells the others on meeting.

    Under torchrun `rank` and `size` are the launcher's word. So they are without mpi4py, and
    `error` then says why.
    """
    rank, size, error = launcher_rank(), launcher_size() or 1, None
    try:
        if in_pods() or not is_torch_launch():
            comm = communicator()
            rank, size = comm.rank, comm.size
    except ProbeError as missing:
        error = str(missing)
    return {
        "rank": rank,
        "size": size,
        "node": node_name(),
        "python": sys.version.split()[0],
        "mpi": mpi_library(),
        "error": error,
    }
