"""The course of a tuning: what to measure next, and the answers. It measures nothing itself."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from scalewatch.analysis.tuning.objective import ENERGY, TIME, Objective, read_objective
from scalewatch.analysis.tuning.space import Configuration, Space
from scalewatch.analysis.tuning.strategies import chooser_for
from scalewatch.model.errors import InputError
from scalewatch.model.series import CLOCK_PARAMS
from scalewatch.study.tune import DEFAULT_BUDGET, Search

FINALISTS = 3
_FINAL_ROUNDS = 4

Figures = Mapping[str, float]
Batches = Iterator[list[int]]


@dataclass(frozen=True)
class Answer:
    params: Configuration
    time: float | None
    energy: float | None
    value: float | None
    """The value of the figure that it was chosen for."""
    confirmed: bool
    """The figures are from launches after it was chosen, so they hold no lucky draw."""


def budget_of(search: Search, space: Space) -> int:
    if search.strategy != "brute_force":
        return min(search.budget or DEFAULT_BUDGET, len(space))
    if search.budget and search.budget < len(space):
        raise InputError(
            f"brute force needs all {len(space):,} configurations, but the budget is "
            f"{search.budget:,}; raise it, leave it out, or choose another strategy"
        )
    return len(space)


class Tuner:
    """Leads a tuning. Measure each of `batches()`, and `tell` the results before the next.

    What is not told is asked for again. The same results always lead to the same batches, so an
    interrupted tuning resumes by telling a new Tuner what was measured.
    """

    def __init__(
        self,
        space: Space,
        search: Search,
        *,
        clocks: Sequence[str] = CLOCK_PARAMS,
        constants: Mapping[str, Any] | None = None,
    ) -> None:
        self.space, self.search, self.constants = space, search, constants or {}
        self.clocks = [name for name in clocks if len(space.values.get(name, ())) > 1]
        self.budget = budget_of(search, space)
        self.trials: dict[int, Figures | None] = {}
        """Each configuration's first launch. None is a failure."""
        self.repeats: dict[int, list[Figures | None]] = defaultdict(list)
        self._higher: set[str] = set()
        self._objective: Objective | None = None
        self.has_energy = False

    def tell(self, index: int, figures: Figures | None, higher: Iterable[str] = ()) -> None:
        """Records one launch. `higher` names its figures that are better higher."""
        self._higher.update(higher)
        self.has_energy |= "energy" in (figures or ())
        if index in self.trials:
            self.repeats[index].append(figures)
        else:
            self.trials[index] = figures

    def batches(self) -> Batches:
        """Yields the indices of configurations to launch, each as often as it is named."""
        first = TIME
        if self.search.objective:
            while len(self.trials) < self.budget and not any(self.trials.values()):
                yield from self._explore(TIME, len(self.trials) + 1)
            first = self.objective or TIME
            yield from self._explore(first, self._spendable // 2)
        yield from self._explore(TIME, (len(self.trials) + self._spendable) // 2)
        yield from self._explore(ENERGY if self.has_energy else first, self._spendable)

        # The clocks are tuned for the fastest as confirmed, and confirming more can dethrone it.
        for _ in range(_FINAL_ROUNDS):
            finalists = self._finalists()
            if finalists:
                yield finalists
            tried = len(self.trials)
            yield from self._explore_clocks()
            if not finalists and len(self.trials) == tried:
                break
        if finalists := self._finalists():
            yield finalists

    def answers(self) -> dict[str, Answer | None]:
        """Returns the answers so far. Each is None where its figure was not measured."""
        return {name: self._answer(goal, among) for name, (goal, among) in self._goals().items()}

    @property
    def objective(self) -> Objective | None:
        """Returns the search's objective, once a trial has shown and measured the metrics."""
        if self.search.objective and not self._objective and any(self.trials.values()):
            worked = ((self._known(at, {}), each) for at, each in self.trials.items() if each)
            self._objective = read_objective(
                self.search.objective, self.search.better, [*islice(worked, 20)], self._higher
            )
        return self._objective

    @property
    def _spendable(self) -> int:
        """Returns the budget without what is kept back for the winner's clocks."""
        if self.budget == len(self.space) or not self.has_energy:
            return self.budget
        settings = math.prod(len(self.space.values[name]) for name in self.clocks)
        return self.budget - min(settings - 1, self.budget // 5)

    def _explore(self, goal: Objective, until: int) -> Batches:
        """Yields batches for a goal. Whole ones are cheaper, so only the budget cuts one short."""
        chooser = chooser_for(self.search.strategy, self.space, self.budget, self.search.seed)
        costs: dict[int, float | None] = {}
        while len(self.trials) < until and (left := self._spendable - len(self.trials)) > 0:
            for index in self.trials.keys() - costs.keys():
                costs[index] = self._cost(goal, index, self.trials[index])
            yield chooser.choose(costs, min(self._batch_size, left))

    @property
    def _batch_size(self) -> int:
        """Splits even a small budget into batches, so that later ones learn from earlier."""
        if self.budget == len(self.space) or self.search.strategy == "random":
            return self.search.per_job
        return min(self.search.per_job, max(1, self.budget // 5))

    def _explore_clocks(self) -> Batches:
        variants = self._clock_variants()
        if not self.has_energy or not variants:
            return
        budget = self.budget - len(self.trials) + sum(each in self.trials for each in variants)
        clocks = self.space.subset(variants)
        chooser = chooser_for(self.search.strategy, clocks, budget, self.search.seed)
        while True:
            costs = {
                place: self._cost(ENERGY, index, self.trials[index])
                for place, index in enumerate(variants)
                if index in self.trials
            }
            if (left := min(budget, len(variants)) - len(costs)) <= 0:
                return
            yield [variants[place] for place in chooser.choose(costs, min(self._batch_size, left))]

    def _clock_variants(self) -> list[int]:
        fastest = self._winner(TIME, self.trials)
        return [] if fastest is None else self.space.variants(fastest, self.clocks)

    def _goals(self) -> dict[str, tuple[Objective, Iterable[int]]]:
        goals: dict[str, tuple[Objective, Iterable[int]]] = {
            "race_to_idle": (TIME, self.trials),
            "race_to_idle_clocks": (ENERGY, self._clock_variants()),
            "energy_to_solution": (ENERGY, self.trials),
        }
        if self.search.objective:
            goals["objective"] = (self.objective, self.trials) if self.objective else (TIME, ())
        return goals

    def _finalists(self) -> list[int]:
        """Lists the launches still owed to the best few of each goal, interleaved."""
        finalists: dict[int, None] = {}
        for goal, among in self._goals().values():
            sound = [index for index in among if None not in self.repeats.get(index, ())]
            finalists |= dict.fromkeys(self._ranking(goal, sound, self.trials)[:FINALISTS])
        return [
            index
            for repeat in range(self.search.repeats)
            for index in finalists
            if len(self.repeats.get(index, ())) <= repeat
        ]

    def _winner(self, goal: Objective, among: Iterable[int]) -> int | None:
        """Picks the best configuration for a goal.

        One that failed when measured again is out, and a confirmed one beats any other.
        """
        sound = [index for index in among if None not in self.repeats.get(index, ())]
        again = {index: self._figures(index) for index in sound if index in self.repeats}
        ranking = self._ranking(goal, again, again) or self._ranking(goal, sound, self.trials)
        return ranking[0] if ranking else None

    def _answer(self, goal: Objective, among: Iterable[int]) -> Answer | None:
        if (index := self._winner(goal, among)) is None:
            return None
        figures = self._figures(index)
        return Answer(
            self.space[index],
            figures.get("time"),
            figures.get("energy"),
            goal.value(self._known(index, figures)),
            confirmed=index in self.repeats,
        )

    def _figures(self, index: int) -> Figures:
        launches = [each for each in self.repeats.get(index, ()) if each]
        medians = {
            name: statistics.median(each[name] for each in launches if name in each)
            for name in {name for each in launches for name in each}
        }
        return {**(self.trials[index] or {}), **medians}

    def _ranking(
        self, goal: Objective, among: Iterable[int], figures: Mapping[int, Figures | None]
    ) -> list[int]:
        costs = ((self._cost(goal, index, figures.get(index)), index) for index in among)
        return [index for _, index in sorted(pair for pair in costs if pair[0] is not None)]

    def _cost(self, goal: Objective, index: int, figures: Figures | None) -> float | None:
        if not figures:
            return None
        return goal.cost(self._known(index, figures) if goal.formula else figures)

    def _known(self, index: int, figures: Figures) -> dict[str, Any]:
        return {**self.constants, **self.space[index], **figures}
