"""Finds the commits at which a series changes, from few launches. Bisection is one such search."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from scalewatch.analysis.bisection import Range
from scalewatch.analysis.levels import Levels
from scalewatch.analysis.paired import FEWEST_PAIRS, LOOKS, Comparison, compare, next_look
from scalewatch.analysis.relative import finite, size_of, worse_sign
from scalewatch.analysis.verdicts import tolerance_or_default

Span = tuple[int, int]
"""Two commits, as places in the range that is searched. The change lies after the first."""
LaunchCounts = dict[tuple[int, ...], int]
"""How often to launch each single commit, and each two commits side by side."""
Launched = Mapping[int, Sequence[float | None]]
"""The values of one job by commit, in the order of launch. A failure is None."""

_LAUNCHES_OF_A_LEVEL = 3
_STEADY_LAUNCHES = 10
"""So many that keep to their levels let two pairs rule out flips between two speeds."""
_FAILURES_TO_GIVE_UP = 3
_MOST_DISMISSALS = 4
_TESTS_AT_ONCE = 5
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
    among: int = 1
    """The number of tests that share one chance of a false alarm."""
    old: list[float | None] = field(default_factory=list)
    new: list[float | None] = field(default_factory=list)
    result: Comparison | None = None
    is_lost: bool = False

    @property
    def is_confirmed(self) -> bool:
        return self.result is not None and self.result.outcome in ("regressed", "improved")

    def wanted(self) -> LaunchCounts:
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
            series_count=self.among,
            noise=self.noise,
            deviations=self.deviations,
        )
        if found.outcome == "inconclusive" and self._is_ruled_out(found):
            found = Comparison("unchanged", found.ratio, found.low, found.high)
        has_values = len(finite(self.old)) and len(finite(self.new))
        is_lost = self.is_lost or (len(self.new) >= LOOKS[0] and not has_values)
        if found.outcome != "inconclusive" or is_lost or not self.wanted():
            self.result = found

    def give_up(self, at: int) -> None:
        """Notes that a commit did not build or timed out, so that no more is spent on it."""
        self.is_lost = True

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
    launches_of_a_level: int = _LAUNCHES_OF_A_LEVEL
    values: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: Counter[int] = field(default_factory=Counter)
    unmeasurable: set[int] = field(default_factory=set)
    tests: dict[Span, StepTest] = field(default_factory=dict)
    settled: set[Span] = field(default_factory=set)
    """What was paired before this search."""

    @property
    def confirmed(self) -> list[StepTest]:
        return [test for _, test in sorted(self.tests.items()) if test.is_confirmed]

    @property
    def dismissals(self) -> int:
        return sum(bool(test.result) and not test.is_confirmed for test in self.tests.values())

    @property
    def least_step(self) -> float:
        """The smallest shift that is looked for."""
        known = size_of(self.known_ratio)
        part = known * _SMALLEST_PART if math.isfinite(known) else 0
        return max(math.log1p(tolerance_or_default(self.tolerance)), part, 1e-9)

    @cached_property
    def levels(self) -> Levels:
        fewest = 2 if self.is_bisection else 1
        return Levels(self.values, self.noise, self.least_step, fewest)

    def wanted(self) -> LaunchCounts:
        """Says what to launch next. Nothing is wanted once the search is over."""
        if self.values and all(test.result for test in self.tests.values()):
            if self.dismissals >= _MOST_DISMISSALS + len(self.confirmed):
                return {}
            steps = self.open_steps()
            if singles := self._singles(steps):
                return singles
            for span in sorted(steps, key=lambda span: -size_of(steps[span]))[:_TESTS_AT_ONCE]:
                self.suspect(span, steps[span])
        return {span: n for test in self.tests.values() for span, n in test.wanted().items()}

    def suspect(self, span: Span, ratio: float | None) -> None:
        """Has two commits paired before anything else is launched."""
        if self.is_bisection:
            seen, among = self.levels.deviations(), 1
        else:
            seen, among = self.levels.local_deviations(), self.dismissals + len(self.open_steps())
        deviations = [*self.earlier_deviations, *seen]
        # Single launches have shown the step, so the pairs need only tell whether it is here.
        first_look = max(FEWEST_PAIRS, self.repeats)
        noise = self.levels.sigma
        self.tests[span] = StepTest(
            span, ratio, self.better, self.tolerance, noise, deviations, first_look, among
        )

    def add(self, group: tuple[int, ...], launched: Launched) -> None:
        if len(group) == 2:
            self.tests[group].add(group, launched)
        for at in group:
            self.add_values(at, launched.get(at) or [None])

    def give_up(self, at: int) -> None:
        self.unmeasurable.add(at)

    def add_values(self, at: int, values: Iterable[float | None]) -> None:
        vars(self).pop("levels", None)
        for value in values:
            if value is None:
                self.failures[at] += 1
            else:
                self.values[at].append(value)
        if self.failures[at] >= _FAILURES_TO_GIVE_UP:
            self.unmeasurable.add(at)

    def open_steps(self) -> dict[Span, float | None]:
        """Returns the gaps between levels that no pairs have settled, each with its ratio."""
        steps, levels = {}, self.levels
        for number, (before, after) in enumerate(pairwise(levels.commits)):
            span = before[-1], after[0]
            shift = levels.centres[number + 1] - levels.centres[number]
            is_settled = span in self.settled or (span in self.tests and self.tests[span].result)
            if not is_settled and (shift * worse_sign(self.better) > 0 or not self.is_bisection):
                steps[span] = levels.scale.ratio(shift, levels.value(number))
        return steps

    def level_at(self, at: int) -> float:
        return self.levels.value(next(n for n, own in enumerate(self.levels.commits) if at in own))

    def _singles(self, steps: Iterable[Span]) -> LaunchCounts:
        """Asks first for more of a level that may be a fluke, and then for each gap's middle."""
        lacking = {
            at: self.launches_of_a_level - len(launches)
            for commits, launches in zip(self.levels.commits, self.levels.launches, strict=True)
            for at in commits
            if at not in self.unmeasurable
        }
        wanted: LaunchCounts = {}
        for span in steps:
            thin: LaunchCounts = {(at,): lacking[at] for at in span if lacking.get(at, 0) > 0}
            midway = Range(*span, self.unmeasurable).next_to_try()
            wanted |= thin or ({} if midway is None else {(midway,): self.repeats})
        steady = len(self.earlier_deviations) + len(self.levels.deviations())
        if self.is_bisection and not wanted and steady == _STEADY_LAUNCHES - 1:
            # One more launch is cheaper than a third pair.
            return {(bad,): 1 for _, bad in list(steps)[:1] if bad not in self.unmeasurable}
        return wanted


def coarse_grid(count: int) -> list[int]:
    """Picks about 2 √count of that many commits, evenly, with the first and the last."""
    gaps = math.ceil((count - 1) / math.ceil(math.sqrt(count) / 2.2))
    return sorted({round(at * (count - 1) / max(gaps, 1)) for at in range(gaps + 1)})
