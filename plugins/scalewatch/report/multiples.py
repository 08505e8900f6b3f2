"""The multiple of a unit in which a plot or a typeset table gives its values."""

import math
from collections.abc import Iterable
from statistics import median_low

from scalewatch.model.wording import multiple_of


def multiple_for(unit: str, values: Iterable[float | None]) -> tuple[float, str]:
    """Returns what to divide the values by, and the unit that they then have."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    return multiple_of(median_low(sizes), unit) if sizes else (1, unit)
