"""Puts figures of any size and sign on one scale, where 0.01 is about one percent."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from scalewatch.model.errors import InputError

Floats = NDArray[np.float64]
Values = Iterable[float | None]

_SIGMA_PER_MEDIAN_DEVIATION = 1.4826
_OUTLIER_SIGMAS = 3.0
_FARTHEST = 1e12
"""Keeps the squares of wild values finite."""


def as_floats(values: Values) -> Floats:
    """Converts values to an array, with NaN for a missing or infinite one."""
    floats = _array(values)
    return np.where(np.isfinite(floats), floats, np.nan)


def _array(values: Values) -> Floats:
    try:
        floats = np.asarray(values if hasattr(values, "__array__") else list(values), dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a sequence of numbers: {error}") from None
    if floats.ndim != 1:
        raise InputError(f"expected a flat sequence of numbers, not one of shape {floats.shape}")
    return floats


def finite(values: Values) -> Floats:
    floats = _array(values)
    return floats[np.isfinite(floats)]


def worse_sign(better: str) -> int:
    """Returns the factor that makes a shift positive where it is for the worse."""
    if better not in ("lower", "higher"):
        raise InputError(f'better must be "lower" or "higher", not {better!r}')
    return 1 if better == "lower" else -1


def middle(values: Floats) -> float:
    """Returns the median, several times cheaper than numpy's on the short arrays used here."""
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2)


def centre(values: Floats, sigma: float) -> float:
    """Returns Huber's mean: nearly as steady as the mean, and outliers hardly move it."""
    estimate = middle(values)
    for _ in range(2):
        estimate += float(np.clip(values - estimate, -1.5 * sigma, 1.5 * sigma).mean())
    return estimate


def ratio_of(new: float, old: float) -> float | None:
    """Divides new by old. Returns None where only the old value is zero."""
    if new == old:
        return 1.0
    return new / old if old and math.isfinite(new / old) else None


def rescaled(value: float, level: float, new_level: float) -> float:
    """Moves a value along with its level: in proportion, unless that is zero or turns its sign."""
    return value * (new_level / level) if level * new_level > 0 else value + new_level - level


def size_of(ratio: float | None) -> float:
    """Returns the size of a change in either direction. One from zero is the largest."""
    return abs(math.log(ratio)) if ratio and ratio > 0 else math.inf


class Scale:
    """A scale that is logarithmic for positive figures, and else linear in their typical size."""

    def __init__(self, old: Floats, *others: Floats) -> None:
        values = np.concatenate([old, *others])
        self.logarithmic = bool((values > 0).all())
        self.unit = middle(np.abs(old)) or float(np.abs(values).max()) or 1.0

    def __call__(self, values: Floats) -> Floats:
        if self.logarithmic:
            return np.log(values)
        limit = self.unit * _FARTHEST
        return np.clip(values, -limit, limit) / self.unit

    def shift_of(self, fraction: float) -> float:
        """Returns the shift that makes a figure larger by this fraction."""
        return math.log1p(fraction) if self.logarithmic else fraction

    def ratio(self, shift: float, old: float) -> float | None:
        """Returns new over old, when the figure moves by `shift` from `old`."""
        if self.logarithmic:
            return math.exp(min(shift, 700))
        return ratio_of(old + shift * self.unit, old)


def spread(deviations: Floats) -> float:
    """Returns the standard deviation about zero, with outliers capped."""
    sizes = np.abs(deviations)
    # The mean keeps a coarse timer, most of whose readings are equal, from looking noiseless.
    rough = _SIGMA_PER_MEDIAN_DEVIATION * middle(sizes) or float(sizes.mean())
    capped = np.minimum(sizes, _OUTLIER_SIGMAS * rough)
    return math.sqrt(float(capped @ capped) / len(capped))


def point_noise(scaled: Floats) -> float:
    """Estimates one point's noise from successive differences, which a change hardly disturbs."""
    return spread(np.diff(scaled)) / math.sqrt(2) if len(scaled) > 1 else 0.0
