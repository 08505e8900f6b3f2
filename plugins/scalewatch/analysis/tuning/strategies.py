"""Ways to choose the next configurations from the costs so far."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from scalewatch.analysis.tuning.bayesian import BayesianSearch
from scalewatch.analysis.tuning.space import Space

Costs = Mapping[int, float | None]
"""Each configuration's cost, in the order tried. Lower is better, and None is a failure."""

_POPULATION = 20


class Chooser(Protocol):
    def choose(self, costs: Costs, count: int) -> list[int]:
        """Chooses that many untried configurations, of which the space must have enough."""


def chooser_for(strategy: str, space: Space, budget: int, seed: int) -> Chooser:
    random = np.random.default_rng(seed)
    if strategy == "brute_force" or budget >= len(space):
        return InOrder(np.arange(len(space)))
    at_random = InOrder(random.permutation(len(space)))
    if strategy == "random":
        return at_random
    informed = GeneticSearch(space, random) if strategy == "genetic" else BayesianSearch(space)
    return _AfterSampling(at_random, min(_POPULATION, max(2, budget // 4)), informed)


class InOrder:
    def __init__(self, order: np.ndarray) -> None:
        self.order = order
        self.start = 0

    def choose(self, costs: Costs, count: int) -> list[int]:
        while self.order[self.start] in costs:
            self.start += 1
        chosen: list[int] = []
        for index in map(int, self.order[self.start :]):
            if len(chosen) == count:
                break
            if index not in costs:
                chosen.append(index)
        return chosen


class _AfterSampling:
    """Samples at random until there is something to learn from."""

    def __init__(self, at_random: Chooser, samples: int, informed: Chooser) -> None:
        self.at_random, self.samples, self.informed = at_random, samples, informed

    def choose(self, costs: Costs, count: int) -> list[int]:
        enough = len(costs) >= self.samples and len(set(costs.values()) - {None}) > 1
        return (self.informed if enough else self.at_random).choose(costs, count)


class GeneticSearch:
    """Breeds the best so far. A child that is invalid or tried becomes its nearest valid one."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self.codes = space.codes[np.ptp(space.codes, axis=1) > 0]
        self.random = random

    def choose(self, costs: Costs, count: int) -> list[int]:
        ranked = sorted((cost, index) for index, cost in costs.items() if cost is not None)
        population = np.array([index for _, index in ranked[:_POPULATION]])
        genes, size = self.codes.shape
        chosen: list[int] = []
        for _ in range(count):
            # Tournaments of two: the smaller place in the ranking wins.
            parents = population[self.random.integers(len(population), size=(2, 2)).min(axis=0)]
            donors = self.random.choice(parents, genes)
            mutated = self.random.random(genes) < 1 / max(genes, 2)
            donors[mutated] = self.random.integers(size, size=mutated.sum())
            child = self.codes[np.arange(genes), donors]
            distances = (self.codes != child[:, None]).sum(axis=0)
            distances[[*costs, *chosen]] = genes + 1
            chosen.append(int(self.random.choice(np.flatnonzero(distances == distances.min()))))
        return chosen
