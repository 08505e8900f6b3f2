"""The benchmark belongs to the study, so it runs against every commit of the library."""

from typing import Any

import numpy as np


def diffuse(benchmark: Any, rows: int) -> None:
    import diffusion  # type: ignore[import-not-found]

    comm = benchmark.comm
    strip = np.random.default_rng(comm.rank).random((rows // comm.size + 2, 256))
    benchmark(diffusion.diffuse, strip, comm)
