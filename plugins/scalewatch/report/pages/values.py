"""Values as the site's data files hold them."""

import math
from typing import Any, cast

import numpy as np

from scalewatch.analysis.relative import Floats, Values, as_floats

_DIGITS = 6
_POWERS_OF_TEN = np.append(10.0 ** np.arange(309), np.inf)

PageData = dict[str, Any]
"""What a page's script gets as one JSON object."""


def all_rounded(values: Values) -> list[float | None]:
    """Rounds to a few digits, which halves the files. None stands for NaN, which JSON lacks."""
    floats = as_floats(values)
    with np.errstate(all="ignore"):
        places = (_DIGITS - 1 - np.floor(np.log10(np.abs(floats)))).astype(np.int16)
        # Scaling by whole powers of ten, never by their reciprocals, leaves short decimals.
        up, down = (_POWERS_OF_TEN.take(each, mode="clip") for each in (places, -places))
        short = np.round(floats * up / down) * down / up
    return _listed(np.where(np.isfinite(short), short, floats))


def to_decimals(ratios: Floats, decimals: int) -> list[float | None]:
    return _listed(ratios.round(decimals))


def _listed(floats: Floats) -> list[float | None]:
    listed = cast(list[float | None], floats.tolist())
    for index in np.flatnonzero(~np.isfinite(floats)).tolist():
        listed[index] = None
    return listed


def rounded(value: float | None) -> float | None:
    return float(f"{value:.{_DIGITS}g}") if value is not None and math.isfinite(value) else None
