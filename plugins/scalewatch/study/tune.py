"""The study file's `tune` section."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from scalewatch.model.fields import AnyCase, Count, Many, Section, Value
from scalewatch.model.series import Better
from scalewatch.study.benchmark import Values
from scalewatch.study.formula import FormulaText

DEFAULT_BUDGET = 200

Strategy = Literal["bayesian", "genetic", "random", "brute_force"]

_STRATEGY_SPELLINGS = {
    "default": "bayesian",
    "bayes_opt": "bayesian",
    "genetic_algorithm": "genetic",
    "random_sample": "random",
    "brute": "brute_force",
    "bruteforce": "brute_force",
}
_OBJECTIVE_SPELLINGS = {
    "gflops/w": "gflops_per_watt",
    "gflop/s": "gflops",
    "edp": "energy_delay",
    "energy-delay": "energy_delay",
    "energy-delay product": "energy_delay",
}


def _parse_strategy(value: Any) -> str:
    name = re.sub(r"[ -]", "_", str(value).strip().lower())
    return _STRATEGY_SPELLINGS.get(name, name)


class Search(Section):
    """How to search, whether on a cluster or in a cache."""

    budget: Count | None = None
    """Configurations to try. Default: 200, and all of them for brute force."""
    strategy: Annotated[Strategy, BeforeValidator(_parse_strategy)] = "bayesian"
    objective: Annotated[str, Field(min_length=1)] | None = None
    """A metric or a formula to search for, besides time and energy."""
    better: Annotated[Better, AnyCase] | None = None
    """The objective's direction. Default: the way it moves when its metrics improve."""
    seed: Annotated[int, Field(ge=0)] = 0
    per_job: Annotated[Count, Field(le=1000)] = 20
    """Configurations in one job."""
    repeats: Annotated[Count, Field(le=100)] = 3
    """Further launches of each finalist."""

    @field_validator("objective")
    @classmethod
    def _spell(cls, objective: str | None) -> str | None:
        return objective and _OBJECTIVE_SPELLINGS.get(objective.strip().lower(), objective.strip())


class Tune(Search):
    benchmark: str
    params: Annotated[dict[str, Values], Field(min_length=1, max_length=100)]
    """The values to choose from. gpu_clock (MHz) and power_limit (W) are applied to the device."""
    restrictions: Many[FormulaText] = ()
    """Conditions that every configuration must meet."""
    at: dict[str, Value] = {}
    """Picks a placement and the other parameters. Default: the smallest, and the first values."""
