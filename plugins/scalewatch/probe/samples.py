"""When a series of timed rounds is long enough."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

_MIN_ROUNDS = 10
_MAX_ROUNDS = 1000
# Launches differ from each other by more than this, so further rounds would buy nothing.
_STEADY_ERROR = 0.01
# From the median absolute deviation of normal noise to the standard error of its median.
_MAD_TO_ERROR = 1.4826 * 1.2533


def median(values: Iterable[float]) -> float:
    """Returns the median. `statistics` would import decimal, fractions and random in each rank."""
    ordered = sorted(values)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def is_steady(samples: Sequence[float]) -> bool:
    if len(samples) < _MIN_ROUNDS:
        return False
    middle = median(samples)
    spread = median(abs(sample - middle) for sample in samples)
    return _MAD_TO_ERROR * spread / math.sqrt(len(samples)) <= _STEADY_ERROR * middle


def has_enough(
    samples: Sequence[float],
    elapsed: float,
    *,
    rounds: int | None,
    max_time: float,
    most_rounds: int | None = None,
) -> bool:
    if rounds is not None:
        return len(samples) >= rounds
    return bool(samples) and (
        elapsed >= max_time or len(samples) >= (most_rounds or _MAX_ROUNDS) or is_steady(samples)
    )
