"""Judges a commit's launches against the history of their series."""

import math
from dataclasses import dataclass

from scalewatch.analysis.changes import find_changes
from scalewatch.analysis.relative import (
    Floats,
    Scale,
    Values,
    finite,
    middle,
    point_noise,
    ratio_of,
    worse_sign,
)
from scalewatch.model.records import Outcome

MIN_HISTORY = 5
"""With fewer points, the verdict is inconclusive."""
DEFAULT_TOLERANCE = 0.02
WINDOW = 100
"""Older points play no part."""
_LEVEL_POINTS = 30


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    ratio: float | None
    """New over old. None without a value on both sides, or where the old one is zero."""


@dataclass(frozen=True)
class _Evidence:
    shifts: Floats
    """Of each launch from the history's level. Positive is worse."""
    sigma: float
    tolerance: float


def noise(history: Values) -> float | None:
    """The relative standard deviation between launches. None with too little history."""
    past = finite(history)[-WINDOW:]
    return point_noise(Scale(past)(past)) if len(past) >= MIN_HISTORY else None


def judge(
    history: Values, launches: Values, *, better: str = "lower", tolerance: float | None = None
) -> Verdict:
    """Judges the new commit's values so far. "inconclusive" asks for another launch."""
    past, new = finite(history)[-WINDOW:], finite(launches)
    sign = worse_sign(better)
    if not len(past) or not len(new):
        return Verdict("inconclusive", None)
    ratio = ratio_of(middle(new), middle(_current_level(past)))
    if len(past) < MIN_HISTORY:
        return Verdict("inconclusive", ratio)
    evidence = _weigh(past, new, sign, tolerance)
    shift = middle(evidence.shifts)
    error = evidence.sigma / math.sqrt(len(new))
    if abs(shift) < max(evidence.tolerance, evidence.sigma):
        return Verdict("unchanged", ratio)
    if len(new) >= 2 and abs(shift) > 4 * error:
        return Verdict("regressed" if shift > 0 else "improved", ratio)
    return Verdict("inconclusive", ratio)


def is_suspect(
    history: Values, launches: Values, *, better: str = "lower", tolerance: float | None = None
) -> bool:
    """Whether paired launches are worth their cost: it looks worse, or clearly better."""
    past, new = finite(history)[-WINDOW:], finite(launches)
    if not len(new):
        return False
    if len(past) < MIN_HISTORY:
        return True
    evidence = _weigh(past, new, worse_sign(better), tolerance)
    shift = middle(evidence.shifts)
    return abs(shift) > max(evidence.tolerance, (2.5 if shift > 0 else 4) * evidence.sigma)


def _current_level(past: Floats) -> Floats:
    changes = find_changes(past)
    return past[changes[-1].position if changes else 0 :][-_LEVEL_POINTS:]


def _weigh(past: Floats, new: Floats, sign: int, tolerance: float | None) -> _Evidence:
    scale = Scale(past, new)
    return _Evidence(
        sign * (scale(new) - middle(scale(_current_level(past)))),
        point_noise(scale(past)),
        scale.shift_of(DEFAULT_TOLERANCE if tolerance is None else tolerance),
    )
