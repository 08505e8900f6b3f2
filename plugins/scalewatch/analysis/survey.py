"""Finds the commits at which a series changes, from few launches. Bisection is one such search."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from scalewatch.analysis.bisection import Range
from scalewatch.analysis.changes import WANDER
from scalewatch.analysis.paired import LOOKS, Comparison, compare, next_look
from scalewatch.analysis.relative import (
    Floats,
    Scale,
    centre,
    finite,
    middle,
    point_noise,
    size_of,
    worse_sign,
)
from scalewatch.analysis.verdicts import tolerance_or_default

Span = tuple[int, int]
"""Two commits, as places in the range that is searched. The change lies after the first."""
Wanted = dict[tuple[int, ...], int]
"""How often to launch each single commit, and each two commits side by side."""
Launched = Mapping[int, Sequence[float | None]]
"""The values of one job by commit, in the order of launch. A failure is None."""

_ERRORS = 3
_LAUNCHES_OF_A_LEVEL = 3
_FAILURES_TO_GIVE_UP = 3
_MOST_DISMISSALS = 4
_SMALLEST_PART = 1 / 12
"""Of a known regression: smaller steps are not looked for."""


@dataclass
class StepTest:
    """Confirms or dismisses a step between two commits, by pairs."""

    span: Span
    expected: float | None
    """The ratio that single launches suggest."""
    better: str
    tolerance: float | None
    noise: float | None
    deviations: Sequence[float]
    first_look: int = LOOKS[0]
    old: list[float | None] = field(default_factory=list)
    new: list[float | None] = field(default_factory=list)
    result: Comparison | None = None

    @property
    def is_confirmed(self) -> bool:
        return self.result is not None and self.result.outcome in ("regressed", "improved")

    def wanted(self) -> Wanted:
        done = len(self.new)
        goal = next_look(done) if done else self.first_look
        return {self.span: goal - done} if goal and not self.result else {}

    def add(self, group: tuple[int, ...], launched: Launched) -> None:
        count = self.wanted()[group]
        for side, at in zip((self.old, self.new), self.span, strict=True):
            side += [*launched.get(at, ()), *[None] * count][:count]
        found = compare(
            self.old,
            self.new,
            better=self.better,
            tolerance=self.tolerance,
            noise=self.noise,
            deviations=self.deviations,
        )
        if found.outcome == "inconclusive" and self._is_ruled_out(found):
            found = Comparison("unchanged", found.ratio, found.low, found.high)
        is_lost = len(self.new) >= LOOKS[0] and not (len(finite(self.old)) and len(finite(self.new)))
        if found.outcome != "inconclusive" or is_lost or not self.wanted():
            self.result = found

    def _is_ruled_out(self, found: Comparison) -> bool:
        if found.shows_a_difference or not self.expected:
            return False
        bound = found.high if self.expected > 1 else found.low
        return size_of(bound) < size_of(self.expected) * 2 / 3


@dataclass
class Survey:
    """Sorts the measured commits into levels, halves the gaps between those, and pairs neighbours.

    Every launch joins the levels, so one that misled the search is outvoted by the pairs.
    """

    better: str = "lower"
    tolerance: float | None = None
    noise: float | None = None
    """None estimates it from the commits' values."""
    earlier_deviations: Sequence[float] = ()
    known_ratio: float | None = None
    is_bisection: bool = False
    """The two ends are known to differ, and only steps for the worse matter."""
    repeats: int = 1
    """Launches of each commit that is tried."""
    values: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: Counter[int] = field(default_factory=Counter)
    unmeasurable: set[int] = field(default_factory=set)
    tests: dict[Span, StepTest] = field(default_factory=dict)

    @property
    def confirmed(self) -> list[StepTest]:
        return [test for _, test in sorted(self.tests.items()) if test.is_confirmed]

    @property
    def dismissals(self) -> int:
        return sum(bool(test.result) and not test.is_confirmed for test in self.tests.values())

    @property
    def sigma(self) -> float:
        """The noise of one launch, on the relative scale."""
        noise = self.noise
        if noise is None:
            noise = point_noise(np.array([each[0] for each in self._scaled().values()]))
        return max(noise, tolerance_or_default(self.tolerance) / 10, 1e-9)

    @property
    def smallest_step(self) -> float:
        """The shift that two neighbouring launches show nine times in ten."""
        return max(self._least, (_ERRORS + 1.3) * math.sqrt(2) * self.sigma)

    def wanted(self) -> Wanted:
        """Says what to launch next. Nothing is wanted once the search is over."""
        if not any(test.wanted() for test in self.tests.values()) and self.values:
            if self.dismissals >= _MOST_DISMISSALS + len(self.confirmed):
                return {}
            steps = self.open_steps()
            if singles := self._singles(steps):
                return singles
            for span in sorted(steps, key=lambda span: -size_of(steps[span]))[: 2 * _MOST_DISMISSALS]:
                self.suspect(span, steps[span])
        return {span: n for test in self.tests.values() for span, n in test.wanted().items()}

    def suspect(self, span: Span, ratio: float | None) -> None:
        """Has two commits paired before anything else is launched."""
        levels = self._levels()
        deviations = [*self.earlier_deviations]
        for level in levels:
            launches = self._launches(level)
            deviations += (launches - middle(launches)).tolist() if len(launches) > 1 else []
        # Where the step is known to exist, the pairs need only tell whether it is here.
        first_look = max(2, self.repeats) if self.is_bisection else LOOKS[0]
        self.tests[span] = StepTest(
            span, ratio, self.better, self.tolerance, self.sigma, deviations, first_look
        )

    def add(self, group: tuple[int, ...], launched: Launched) -> None:
        if len(group) == 2:
            self.tests[group].add(group, launched)
        for at in group:
            self.add_values(at, launched.get(at) or [None])

    def add_values(self, at: int, values: Iterable[float | None]) -> None:
        for value in values:
            if value is None:
                self.failures[at] += 1
            else:
                self.values[at].append(value)
        if self.failures[at] >= _FAILURES_TO_GIVE_UP:
            self.unmeasurable.add(at)

    def open_steps(self) -> dict[Span, float | None]:
        """Returns the gaps between levels that no pairs have settled, each with its ratio."""
        steps, scale = {}, self._scale()
        for before, after in pairwise(self._levels()):
            old, new = (centre(self._launches(each), self.sigma) for each in (before, after))
            span, test = (before[-1], after[0]), self.tests.get((before[-1], after[0]))
            is_worse = (new - old) * worse_sign(self.better) > 0
            if not (test and test.result) and (is_worse or not self.is_bisection):
                steps[span] = scale.ratio(new - old, self.level_at(span[0]))
        return steps

    def level_at(self, at: int) -> float:
        level = next(each for each in self._levels() if each[-1] >= at)
        return middle(np.concatenate([self.values[each] for each in level]))

    def _singles(self, steps: Iterable[Span]) -> Wanted:
        """Asks first for more of a level that may be a fluke, and then for each gap's middle."""
        level_of = {at: level for level in self._levels() for at in level}
        wanted: Wanted = {}
        for span in steps:
            thin = {
                (at,): lacking
                for at in span
                if at not in self.unmeasurable
                if (lacking := _LAUNCHES_OF_A_LEVEL - sum(len(self.values[c]) for c in level_of[at]))
                > 0
            }
            midway = Range(*span, self.unmeasurable).next_to_try()
            wanted |= thin or ({} if midway is None else {(midway,): self.repeats})
        return wanted

    @property
    def _least(self) -> float:
        known = size_of(self.known_ratio)
        part = known * _SMALLEST_PART if math.isfinite(known) else 0
        return max(math.log1p(tolerance_or_default(self.tolerance)), part, 1e-9)

    def _levels(self) -> list[list[int]]:
        """Merges neighbouring commits, the most alike first, until all levels differ clearly."""
        scaled, sigma = self._scaled(), self.sigma
        levels, launches = [[at] for at in scaled], list(scaled.values())
        centres = [centre(each, sigma) for each in launches]
        while len(levels) > (2 if self.is_bisection else 1):
            counts = np.array([len(each) for each in launches])
            errors = sigma * np.sqrt(1 / counts[1:] + 1 / counts[:-1] + WANDER**2)
            strengths = np.abs(np.diff(centres)) / np.maximum(_ERRORS * errors, self._least)
            weakest = int(strengths.argmin())
            if strengths[weakest] >= 1:
                break
            levels[weakest] += levels.pop(weakest + 1)
            launches[weakest] = np.concatenate([launches[weakest], launches.pop(weakest + 1)])
            centres[weakest : weakest + 2] = [centre(launches[weakest], sigma)]
        return levels

    def _launches(self, commits: Iterable[int]) -> Floats:
        return self._scale()(np.concatenate([self.values[at] for at in commits]))

    def _scaled(self) -> dict[int, Floats]:
        scale = self._scale()
        return {at: scale(np.array(self.values[at])) for at in sorted(self.values)}

    def _scale(self) -> Scale:
        return Scale(np.concatenate(list(self.values.values())))


def coarse_grid(count: int) -> list[int]:
    """Picks about 2.5 √count of that many commits, evenly, with the first and the last."""
    gaps = math.ceil((count - 1) / math.ceil(math.sqrt(count) / 2.5))
    return sorted({round(at * (count - 1) / max(gaps, 1)) for at in range(gaps + 1)})
