"""Distributed kernels on matrices whose rows are split over the ranks.

Messages go through host memory, so any MPI will do, whether or not it knows about GPUs.
"""

from __future__ import annotations

import torch
from mpi4py import MPI


def sum_over_ranks(tensor: torch.Tensor, comm: MPI.Comm) -> torch.Tensor:
    total = tensor.to("cpu", copy=True)
    comm.Allreduce(MPI.IN_PLACE, total.numpy())
    return total.to(tensor.device)


def kmeans(
    points: torch.Tensor, centres: torch.Tensor, iterations: int, comm: MPI.Comm
) -> tuple[torch.Tensor, float]:
    """Lloyd's algorithm. Returns the centres and the summed squared distance to them."""
    weighted = torch.cat([points, torch.ones_like(points[:, :1])], dim=1)
    for _ in range(iterations):
        nearest = torch.cdist(points, centres).argmin(dim=1)
        local = weighted.new_zeros(len(centres), weighted.shape[1]).index_add_(0, nearest, weighted)
        sums, counts = sum_over_ranks(local, comm).tensor_split([-1], dim=1)
        centres = torch.where(counts > 0, sums / counts, centres)
    inertia = torch.cdist(points, centres).amin(dim=1).double().square().sum()
    return centres, comm.allreduce(inertia.item())


def ring_distances(points: torch.Tensor, comm: MPI.Comm) -> torch.Tensor:
    """From this rank's points to all points. Each block travels once round a ring of ranks."""
    counts = comm.allgather(len(points))
    distances = points.new_empty(len(points), sum(counts))
    columns = distances.split(counts, dim=1)
    right, left = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
    block = points.cpu()
    for step in range(comm.size):
        owner = (comm.rank - step) % comm.size
        if step:
            arriving = block.new_empty(counts[owner], block.shape[1])
            comm.Sendrecv(block.numpy(), dest=right, recvbuf=arriving.numpy(), source=left)
            block = arriving
        columns[owner].copy_(torch.cdist(points, block.to(points.device)))
    return distances


def tall_skinny_qr(matrix: torch.Tensor, comm: MPI.Comm) -> tuple[torch.Tensor, torch.Tensor]:
    """This rank's rows of Q, and R: factor each block, then the stack of their R factors."""
    local_q, local_r = torch.linalg.qr(matrix)
    factors = [torch.from_numpy(factor) for factor in comm.allgather(local_r.cpu().numpy())]
    stacked_q, r = torch.linalg.qr(torch.cat(factors).to(matrix.device))
    return local_q @ stacked_q.split([len(factor) for factor in factors])[comm.rank], r


def matmul(left: torch.Tensor, right: torch.Tensor, comm: MPI.Comm) -> torch.Tensor:
    """This rank's rows of the product. Each rank in turn broadcasts its rows of `right`."""
    counts = comm.allgather(len(right))
    product = left.new_zeros(len(left), right.shape[1])
    for owner, panel in enumerate(left.split(counts, dim=1)):
        block = right.cpu() if owner == comm.rank else torch.empty(counts[owner], right.shape[1])
        comm.Bcast(block.numpy(), root=owner)
        product.addmm_(panel, block.to(left.device))
    return product
