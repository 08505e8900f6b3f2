"""Finds the commits behind a known regression, and each one's part of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scalewatch.analysis.paired import FEWEST_PAIRS
from scalewatch.analysis.relative import (
    Floats,
    Scale,
    finite,
    middle,
    ratio_of,
    rescaled,
    spread,
    worse_sign,
)
from scalewatch.analysis.survey import LaunchCounts, Launched, Span, StepTest, Survey
from scalewatch.analysis.verdicts import deviations, noise

_CLEAR_SIGMAS = 5
"""A step of this size is placed by one launch."""
_MOST_REPEATS = 8
_DIFFERENCES_FOR_NOISE = 6
_FAR_NOISIER = 2
_NEIGHBOUR_ERRORS = 2.5
_NOISE_OF_A_RATIO = 1.25
_FAILURES_TO_LOSE = 3
_LEAST_FRESH_NOISE = 1 / 30
"""Of the change. Two pairs can hide so much noise, which would then be taken for further steps."""
ENOUGH = 1 / 3
ALL_OF_IT = 0.8
"""Parts of the regression that the confirmed steps must explain, to be named and to be all."""


@dataclass(frozen=True)
class Known:
    """What the store holds of the series before the search."""

    old: Sequence[float]
    new: Sequence[float]
    """The two ends' launches side by side."""
    between: Mapping[int, Sequence[float]]
    history: Sequence[float]
    is_fresh: bool = False
    """The ends were launched just now, if only twice, so their levels need no second look."""
    noise: float = 0.0
    """What a search round this one has seen of it."""


@dataclass(frozen=True)
class Step:
    """Where a change lies, with its own size if pairs have confirmed it."""

    span: Span
    ratio: float | None = None
    low: float | None = None
    high: float | None = None


class CulpritSearch:
    """Surveys the range from the good commit, at 0, to the bad one, at `last`.

    Where the step is clear, single launches are held against the two ends' stored levels. If
    those have misled it, or the step is small, each launch is paired with the good commit.
    """

    def __init__(self, known: Known, last: int, better: str, tolerance: float | None) -> None:
        old, new = np.array(known.old), np.array(known.new)
        self._known, self._last, self._level = known, last, middle(old)
        self._scale, self._sign = Scale(old, new), worse_sign(better)
        self.total = abs(self._shift(old, new))
        scatter = np.concatenate([self._scale(own) - self._scale(own).mean() for own in (old, new)])
        today = math.sqrt(scatter @ scatter / max(len(scatter) - 2, 1))
        self._sigma = max(today, noise(known.history) or 0, known.noise, 1e-9)
        if known.is_fresh:
            self._sigma = max(self._sigma, self.total * _LEAST_FRESH_NOISE)
        self.survey = Survey(
            better,
            tolerance,
            self._sigma,
            deviations(known.history).tolist(),
            ratio_of(middle(new), self._level),
            is_bisection=True,
        )
        self.tried: set[int] = set()
        self._launches = {0: list(known.old), last: list(known.new)}
        self._is_paired, self._level_holds = False, known.is_fresh
        if known.is_fresh:
            self.survey.launches_of_a_level = FEWEST_PAIRS
        self._good_failures = self._hints = 0
        self._asked: dict[tuple[int, ...], tuple[int, ...]] = {}
        for at, values in {**known.between, 0: known.old, last: known.new}.items():
            self.survey.add_values(at, values)
        if self.total < _CLEAR_SIGMAS * self._sigma:
            self._pair_with_the_good_commit()

    @property
    def has_lost_the_good_commit(self) -> bool:
        return self._good_failures >= _FAILURES_TO_LOSE

    def try_first(self, spans: Sequence[Span]) -> None:
        """Starts with the commits that are known to have slowed another case."""
        self._hints, self._level_holds = len(spans), True
        for span in spans:
            self.survey.suspect(span, self.survey.known_ratio)

    def wanted(self) -> LaunchCounts:
        if self.has_lost_the_good_commit or self._last == 1:
            return {}
        if self.survey.dismissals > self._hints and self._explained < ALL_OF_IT:
            self._pair_with_the_good_commit()
        wanted = self.survey.wanted() or self._pair_a_neighbour()
        beside = (0,) if self._is_paired or not self._level_holds else ()
        self._asked = {group if 0 in group else beside + group: group for group in wanted}
        return {launched: wanted[group] for launched, group in self._asked.items()}

    def add(self, group: tuple[int, ...], launched: Launched) -> None:
        self._note_noise(launched)
        if 0 in group:
            if not len(good := finite(launched.get(0, ()))):
                self._good_failures += max(1, len(launched.get(0, ())))
                return
            self._good_failures, self._level_holds = 0, True
            moved = abs(self._shift(np.array(self._known.old), good))
            if not moved <= max(3 * self._sigma, self.total / 4):
                self._pair_with_the_good_commit()
            if self._is_paired:
                launched = {
                    at: [v if v is None else rescaled(v, middle(good), self._level) for v in values]
                    for at, values in launched.items()
                }
        self.tried.update(at for at in group if 0 < at < self._last)
        self.survey.add(self._asked[group], launched)

    def give_up(self, at: int) -> None:
        self.survey.give_up(at)

    def parts(self, *, cut_short: bool) -> dict[Span, float | None]:
        """Returns where the regression lies, with the size of each step that pairs confirmed."""
        found: dict[Span, float | None] = dict(self._steps())
        if cut_short or self.has_lost_the_good_commit:
            found |= dict.fromkeys(self.survey.open_steps())
        elif self._explained < ENOUGH:
            found = {}
        return found or {(0, self._last): self.total if self._last == 1 else None}

    def step(self, span: Span) -> Step:
        test = self.survey.tests.get(span)
        found = test.result if test and span in self._steps() else None
        return Step(span, found.ratio, found.low, found.high) if found else Step(span)

    @property
    def steadiness(self) -> tuple[float, list[float]]:
        """The noise, and how far each launch so far lay from its level."""
        return self._sigma, [*self.survey.earlier_deviations, *self.survey.levels.deviations()]

    @property
    def whole(self) -> float:
        """The shift that the steps are shares of: their sum, unless much is left over."""
        return sum(self._steps().values()) if self._explained >= ALL_OF_IT else self.total

    @property
    def _explained(self) -> float:
        return sum(self._steps().values()) / self.total if self.total else 0.0

    def _steps(self) -> dict[Span, float]:
        steps = {}
        for span, test in self.survey.tests.items():
            found = test.result
            # One that is too small to confirm alone is still a part of what is confirmed.
            if found and found.outcome != "unchanged" and (test.is_confirmed or _differs(test)):
                steps[span] = self._sign * self._shift(finite(test.old), finite(test.new))
        return {span: shift for span, shift in steps.items() if shift > 0}

    def _note_noise(self, launched: Launched) -> None:
        """Raises the noise where commits differ far more from themselves than the ends did.

        Otherwise that scatter would be searched as further steps.
        """
        for at, values in launched.items():
            self._launches.setdefault(at, []).extend(finite(values).tolist())
        repeated = (finite(self._scale(np.array(own))) for own in self._launches.values())
        differences = np.concatenate([np.diff(own) for own in repeated])
        if len(differences) >= _DIFFERENCES_FOR_NOISE:
            seen = spread(differences) / math.sqrt(2)
            if seen > _FAR_NOISIER * self._sigma:
                self.survey.noise = (self.survey.noise or self._sigma) * seen / self._sigma
                self._sigma = seen

    def _pair_a_neighbour(self) -> LaunchCounts:
        """Tests the commit beside a culprit, where the culprit's pairs stop short of a level.

        A small step there is hidden from single launches, but the pairs have launched it often.
        """
        survey, steps = self.survey, sorted(self._steps())
        edges = [0, *(at for span in steps for at in span), self._last]
        for first, last in zip(edges[::2], edges[1::2], strict=True):
            # Each stretch between steps, whose first or last commit a step's pairs have launched.
            for span, own in (((first, first + 1), first), ((last - 1, last), last)):
                rest = [
                    v
                    for at, vs in survey.values.items()
                    if first <= at <= last and at != own
                    for v in vs
                ]
                if (
                    not rest
                    or own in (0, self._last)
                    or span in survey.tests
                    or survey.unmeasurable.intersection(span)
                ):
                    continue
                old, new = (
                    (survey.values[own], rest) if own == first else (rest, survey.values[own])
                )
                rise = self._sign * self._shift(np.array(old), np.array(new))
                error = self._sigma * math.sqrt(1 / len(old) + 1 / len(new))
                if rise > max(survey.least_step, _NEIGHBOUR_ERRORS * error):
                    survey.suspect(span, ratio_of(middle(np.array(new)), middle(np.array(old))))
                    return survey.wanted()
        return {}

    def _shift(self, old: Floats, new: Floats) -> float:
        return middle(self._scale(new)) - middle(self._scale(old))

    def _pair_with_the_good_commit(self) -> None:
        if self._is_paired:
            return
        self._is_paired, survey = True, self.survey
        needed = 2 * (_CLEAR_SIGMAS * self._sigma / max(self.total, 1e-9)) ** 2
        survey.repeats = min(math.ceil(needed), _MOST_REPEATS)
        survey.noise = self._sigma * _NOISE_OF_A_RATIO
        survey.values.clear()
        survey.add_values(0, self._known.old)
        survey.add_values(self._last, self._known.new)


def _differs(test: StepTest) -> bool:
    return bool(test.result and test.result.low and test.result.shows_a_difference)
