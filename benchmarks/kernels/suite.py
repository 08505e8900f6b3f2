"""Each benchmark makes its data, which is not timed, and hands one call to `benchmark`."""

from __future__ import annotations

import algorithms
import numpy as np
import torch


def random_rows(benchmark, rows: int, columns: int, seed: int = 0) -> torch.Tensor:
    """This rank's share of a matrix that is the same for any number of ranks."""
    comm = benchmark.comm
    start, stop = rows * comm.rank // comm.size, rows * (comm.rank + 1) // comm.size
    generator = np.random.Generator(np.random.PCG64(seed).advance(start * columns))
    share = generator.random((stop - start, columns))
    return torch.tensor(share, dtype=torch.float32, device=benchmark.device)


def kmeans(benchmark, rows: int, clusters: int) -> None:
    points = random_rows(benchmark, rows, columns=16)
    start = torch.rand(clusters, 16, generator=torch.Generator().manual_seed(0)).to(points.device)
    _, inertia = benchmark(algorithms.kmeans, points, start, iterations=10, comm=benchmark.comm)
    benchmark.record("inertia", inertia, better="lower")


def distances(benchmark, rows: int) -> None:
    benchmark(algorithms.ring_distances, random_rows(benchmark, rows, columns=32), benchmark.comm)


def qr(benchmark, rows: int, columns: int) -> None:
    benchmark(algorithms.tall_skinny_qr, random_rows(benchmark, rows, columns), benchmark.comm)


def matmul(benchmark, size: int) -> None:
    left = random_rows(benchmark, size, size, seed=1)
    right = random_rows(benchmark, size, size, seed=2)
    benchmark(algorithms.matmul, left, right, benchmark.comm)


def allreduce(benchmark, elements: int) -> None:
    values = torch.ones(elements, device=benchmark.device)
    benchmark(algorithms.sum_over_ranks, values, benchmark.comm)
