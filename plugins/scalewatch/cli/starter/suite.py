"""Each function here is started on every rank. It needs no import from scalewatch."""

import math
from typing import Any


def estimate_pi(benchmark: Any, steps: int) -> None:
    comm = benchmark.comm
    own_steps = range(comm.rank, steps, comm.size)  # Set-up is not timed.

    def integrate() -> float:
        part = sum(4 / (1 + ((step + 0.5) / steps) ** 2) for step in own_steps)
        return float(comm.allreduce(part)) / steps

    pi = benchmark(integrate)  # Timed, by the slowest rank.
    assert math.isclose(pi, math.pi, rel_tol=1e-6)
