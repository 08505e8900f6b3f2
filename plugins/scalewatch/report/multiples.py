"""The multiple of a unit in which a plot or a typeset table gives its values."""

import math
from collections.abc import Iterable
from statistics import median_low

_SMALL_SECONDS = ((1e-6, 1e-9, "ns"), (1e-3, 1e-6, "µs"), (1, 1e-3, "ms"))


def multiple_for(unit: str, values: Iterable[float | None]) -> tuple[float, str]:
    """Returns what to divide the values by, and the unit that they then have."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    if unit != "s" or not sizes:
        return 1, unit
    typical = median_low(sizes)
    return next(((size, name) for below, size, name in _SMALL_SECONDS if typical < below), (1, "s"))
