"""Judges a commit's launches against the history of their series."""

import math
from dataclasses import dataclass
from functools import lru_cache

from scalewatch.analysis.changes import MIN_CHANGE, Change, find_changes
from scalewatch.analysis.evidence import Odds, weigh, without_changes, without_outliers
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
from scalewatch.model.errors import InputError
from scalewatch.model.records import Outcome

MIN_HISTORY = 5
"""The fewest points for a verdict other than inconclusive."""
WINDOW = 100
"""How many of the newest points count. Older ones play no part."""
DEFAULT_TOLERANCE = MIN_CHANGE

_LEVEL_POINTS = 30
_FULL_LAUNCHES = 5

# Logarithms of odds. A missed improvement does little harm, so it is pursued less eagerly.
_DECIDED = 0.75
_PER_MISSING_LAUNCH = 2.0
_WORTH_A_LAUNCH = Odds(worse=-0.9, better=1.0)
_WORTH_A_JOB = Odds(worse=0.5, better=2.5)


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    ratio: float | None
    """New over old. None without a value on both sides, or where the old one is zero."""
    suspect: bool = False
    """Paired launches are worth their cost: it looks worse, clearly better, or lacks a history."""


def judge(
    history: Values, launches: Values, *, better: str = "lower", tolerance: float | None = None
) -> Verdict:
    """Judges the new commit's values so far. "inconclusive" asks for another launch.

    `history` holds the earlier points, oldest first. Missing values are passed over. Shifts
    within `tolerance`, a fraction, count as unchanged.
    """
    sign, tolerance = worse_sign(better), tolerance_or_default(tolerance)
    past, new = finite(history)[-WINDOW:], finite(launches)
    if not len(past) or not len(new):
        return Verdict("inconclusive", None, suspect=len(new) > 0)
    edges = _edges(past)
    level = _last_level(past, edges)
    ratio = ratio_of(middle(new), middle(level))
    if len(past) < MIN_HISTORY:
        return Verdict("inconclusive", ratio, suspect=True)
    scale = Scale(level, past, new)
    least = scale.shift_of(tolerance)
    steady = without_outliers(without_changes(scale(past), edges), least)
    odds = weigh(sign * steady, sign * scale(new), least)
    return Verdict(_outcome(odds, len(new)), ratio, odds.exceeds(_WORTH_A_JOB))


def current_level(history: Values) -> Floats:
    """Returns the newest points, back to the last change at most."""
    past = finite(history)[-WINDOW:]
    return _last_level(past, _edges(past))


def noise(history: Values) -> float | None:
    """Estimates the relative standard deviation between launches, given enough history."""
    past = finite(history)[-WINDOW:]
    if len(past) < MIN_HISTORY:
        return None
    return point_noise(without_outliers(Scale(past)(past), DEFAULT_TOLERANCE))


def deviations(history: Values) -> Floats:
    """Returns how far each point lies from its level, on the relative scale."""
    past = finite(history)[-WINDOW:]
    if not len(past):
        return past
    steady = without_changes(Scale(past)(past), _edges(past))
    return steady - middle(steady)


def tolerance_or_default(tolerance: float | None) -> float:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"tolerance must be a fraction such as 0.05, not {tolerance}")
    return DEFAULT_TOLERANCE if tolerance is None else tolerance


@lru_cache(maxsize=8)
def changes_in(history: tuple[float, ...]) -> list[Change]:
    """Finds a history's changes, which each question about one series needs again."""
    return find_changes(history)


def _edges(past: Floats) -> list[int]:
    return [0, *(change.position for change in changes_in(tuple(past))), len(past)]


def _last_level(past: Floats, edges: list[int]) -> Floats:
    return past[edges[-2] :][-_LEVEL_POINTS:]


def _outcome(odds: Odds, launches: int) -> Outcome:
    # Slow launches come in bursts, so a few must be more convincing than many, and one never is.
    needed = _DECIDED + _PER_MISSING_LAUNCH * max(0, _FULL_LAUNCHES - launches)
    if launches > 1 and max(odds.worse, odds.better) > needed:
        return "regressed" if odds.worse > odds.better else "improved"
    return "inconclusive" if odds.exceeds(_WORTH_A_LAUNCH) else "unchanged"
