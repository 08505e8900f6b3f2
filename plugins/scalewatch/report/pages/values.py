"""Values as the site's data files hold them."""

import math
from typing import cast

import numpy as np

from scalewatch.analysis.relative import Values, as_floats

_DIGITS = 6


def all_rounded(values: Values) -> list[float | None]:
    """Rounds to a few digits, which halves the files. None stands for NaN, which JSON lacks."""
    floats = as_floats(values)
    with np.errstate(all="ignore"):
        places = _DIGITS - 1 - np.floor(np.log10(np.abs(floats)))
        # Scaling by whole powers of ten, never by their reciprocals, leaves short decimals.
        up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
        short = np.round(floats * up / down) * down / up
    short = np.where(np.isfinite(short), short, floats)
    listed = cast(list[float | None], short.tolist())
    for index in np.flatnonzero(np.isnan(floats)).tolist():
        listed[index] = None
    return listed


def rounded(value: float | None) -> float | None:
    return float(f"{value:.{_DIGITS}g}") if value is not None and math.isfinite(value) else None


def last_line(text: str, limit: int = 300) -> str:
    """Returns the last line, where a traceback or a log names the cause."""
    line = text.strip().rpartition("\n")[2].strip()
    return line if len(line) <= limit else line[: limit - 1] + "…"
