"""Heat diffusion on a plate, cut into one strip of rows for each MPI rank."""

from typing import Any

import numpy as np

STEPS = 4


def exchange_edges(strip: Any, comm: Any) -> None:
    above, below = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
    if comm.size == 1:
        strip[0], strip[-1] = strip[-2], strip[1]
        return
    comm.Sendrecv(strip[1], dest=above, recvbuf=strip[-1], source=below)
    comm.Sendrecv(strip[-2], dest=below, recvbuf=strip[0], source=above)


def diffuse(strip: Any, comm: Any) -> Any:
    for _ in range(STEPS):
        exchange_edges(strip, comm)
        inner = strip[1:-1]
        sideways = np.roll(inner, 1, axis=1) + np.roll(inner, -1, axis=1)
        inner[:] = (strip[:-2] + strip[2:] + sideways) / 4
    return strip
