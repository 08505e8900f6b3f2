"""What it costs to build a space of GEMM configurations and to choose 200 trials in it."""

import math
import resource
import time

from scalewatch import search
from scalewatch.analysis.tuning.space import build_space

SMALL = {
    **{name: [16, 32, 64, 128] for name in ("MWG", "NWG")},
    **{name: [8, 16, 32] for name in ("MDIMC", "NDIMC", "MDIMA", "NDIMB")},
    **{name: [1, 2, 4, 8] for name in ("VWM", "VWN")},
    **{name: [0, 1] for name in ("SA", "SB")},
    "KWG": [32],
}
LARGE = SMALL | {"gpu_clock": [690, 810, 930, 1050, 1170, 1290, 1410]}
RESTRICTIONS = [
    "MWG % (MDIMC * VWM) == 0 and MWG % (MDIMA * VWM) == 0",
    "NWG % (NDIMC * VWN) == 0 and NWG % (NDIMB * VWN) == 0",
    "KWG % (MDIMC * NDIMC / MDIMA) == 0 and KWG % (MDIMC * NDIMC / NDIMB) == 0",
]


def cost(configuration: dict[str, int]) -> float:
    """A stand-in for a kernel: only the cost of choosing is of interest here."""
    return sum((math.log2(value + 1) - 4) ** 2 for value in configuration.values())


if __name__ == "__main__":
    for params in (SMALL, LARGE):
        start = time.process_time()
        space = build_space(params, RESTRICTIONS)
        built = time.process_time() - start
        candidates = [space[index] for index in range(len(space))]
        start = time.process_time()
        search(candidates, cost, budget=200, seed=0)
        searched = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(
            f"{len(space):,} configurations: built in {built:.2f} and searched in "
            f"{searched:.2f} CPU seconds; peak memory {peak:.0f} MB"
        )
