"""`scalewatch.search`: the best of many candidates, from few measurements."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from numbers import Integral
from typing import Any, TypeVar

from scalewatch.analysis.tuning.space import MAX_CONFIGURATIONS, space_of
from scalewatch.analysis.tuning.strategies import chooser_for
from scalewatch.model.errors import InputError, ScalewatchError

Candidate = TypeVar("Candidate", bound=Mapping[str, Any])

_STRATEGIES = ("bayesian", "genetic", "random")


def search(
    candidates: Iterable[Candidate],
    measure: Callable[[Candidate], float | None],
    *,
    budget: int,
    seed: int = 0,
    strategy: str = "bayesian",
) -> Candidate:
    """Returns the cheapest candidate of at most `budget` that it measures, once each.

    `measure` returns None, NaN or infinity for a failure. The same seed and costs give the same
    choices.
    """
    if not isinstance(budget, Integral) or budget < 1:
        raise InputError(f"budget must be a whole number of at least 1, not {budget!r}")
    if strategy not in _STRATEGIES:
        raise InputError(f"strategy must be one of {', '.join(_STRATEGIES)}, not {strategy!r}")
    listed = list(islice(candidates, MAX_CONFIGURATIONS + 1))
    chooser = chooser_for(strategy, space_of(listed), budget, seed)
    costs: dict[int, float | None] = {}
    for _ in range(min(budget, len(listed))):
        (index,) = chooser.choose(costs, 1)
        cost = measure(listed[index])
        costs[index] = cost if cost is not None and math.isfinite(cost) else None
    worked = {index: cost for index, cost in costs.items() if cost is not None}
    if not worked:
        raise ScalewatchError(f"all {len(costs)} candidates that were measured failed")
    return listed[min(worked, key=worked.__getitem__)]
