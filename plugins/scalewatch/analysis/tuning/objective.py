"""What a search minimises: a metric, or a formula of metrics and parameters."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.model.formula import Formula
from scalewatch.model.series import Better


@dataclass(frozen=True)
class Objective:
    text: str
    formula: Formula | None = None
    """None where the text is a metric's name."""
    better: Better = "lower"

    def value(self, known: Mapping[str, Any]) -> float | None:
        """None where a figure is missing or the formula has no value."""
        try:
            value = float(self.formula.evaluate(known) if self.formula else known[self.text])
        except (InputError, KeyError, TypeError, ValueError):
            return None
        return value if math.isfinite(value) else None

    def cost(self, known: Mapping[str, Any]) -> float | None:
        value = self.value(known)
        return -value if value is not None and self.better == "higher" else value


TIME = Objective("time")
ENERGY = Objective("energy")
_NEED_A_SENSOR = {"energy", "power", "energy_delay", "gflops_per_watt"}


def read_objective(
    text: str,
    better: Better | None,
    figures: Mapping[str, float],
    params: Mapping[str, Any],
    higher: Container[str],
) -> Objective | None:
    """Reads it in the light of one trial's figures, of which those in `higher` are better so.

    None where it needs the energy sensor that the trial lacked.
    """
    if text in figures:
        return Objective(text, None, better or ("higher" if text in higher else "lower"))
    known = {**params, **figures}
    try:
        formula = Formula(text)
    except InputError:
        formula = None
    if formula is None or not formula.names <= known.keys():
        absent = formula.names - known.keys() if formula else {text}
        if "energy" not in figures and absent <= _NEED_A_SENSOR:
            return None
        raise InputError(
            f'the objective needs "{min(absent)}", which was not measured; '
            f"the metrics are {', '.join(sorted(figures))}"
        )
    objective = Objective(text, formula)
    return Objective(text, formula, better or _direction(objective, known, figures, higher))


def _direction(
    objective: Objective,
    known: dict[str, Any],
    figures: Mapping[str, float],
    higher: Container[str],
) -> Better:
    """The way that the formula moves when each of its metrics improves a little."""
    start, rises = objective.value(known), set()
    for name, figure in figures.items():
        step = (abs(figure) or 1) * (0.01 if name in higher else -0.01)
        moved = objective.value(known | {name: figure + step})
        if start is not None and moved is not None and moved != start:
            rises.add(moved > start)
    if len(rises) != 1:
        raise InputError(f'say with `better` whether "{objective.text}" is better lower or higher')
    return "higher" if rises.pop() else "lower"
