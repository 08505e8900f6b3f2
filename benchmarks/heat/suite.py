"""Benchmarks of Heat. They use only calls that releases 1.2.2 to 1.8.0 share."""

from __future__ import annotations

import heat as ht


def random_matrix(benchmark, rows: int, columns: int, seed: int = 0) -> ht.DNDarray:
    ht.use_device("cpu" if benchmark.device == "cpu" else "gpu")
    ht.random.seed(seed)
    return ht.random.rand(rows, columns, dtype=ht.float32, split=0)


def kmeans(benchmark, rows: int, clusters: int) -> None:
    points = random_matrix(benchmark, rows, columns=16)

    def fit() -> None:
        # No tolerance, so that every call does all of its iterations.
        ht.cluster.KMeans(clusters, "kmeans++", max_iter=10, tol=0.0, random_state=0).fit(points)

    benchmark(fit)


def cdist(benchmark, rows: int) -> None:
    points = random_matrix(benchmark, rows, columns=32)
    benchmark(ht.spatial.cdist, points, quadratic_expansion=True)


def matmul(benchmark, size: int) -> None:
    left = random_matrix(benchmark, size, size, seed=1)
    right = random_matrix(benchmark, size, size, seed=2)
    benchmark(ht.matmul, left, right)


def qr(benchmark, rows: int, columns: int) -> None:
    benchmark(ht.linalg.qr, random_matrix(benchmark, rows, columns))


def power(benchmark, rows: int) -> None:
    benchmark(ht.pow, random_matrix(benchmark, rows, columns=1000), 2)
