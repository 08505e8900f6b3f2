"""What a search minimises: a metric, or a formula of metrics and parameters."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.model.series import Better
from scalewatch.study.formula import Formula


@dataclass(frozen=True)
class Objective:
    text: str
    formula: Formula | None = None
    """The parsed text, or None where it is a metric's name."""
    better: Better = "lower"

    def value(self, known: Mapping[str, Any]) -> float | None:
        """Evaluates the objective. Returns None if a figure is missing or it has no value."""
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
    trials: Sequence[tuple[Mapping[str, Any], Mapping[str, float]]],
    higher: Container[str],
) -> Objective | None:
    """Reads an objective in the light of some trials' parameters and figures.

    `higher` names the metrics that are better so. None where it needs a missing energy sensor.
    """
    metrics = {name for _, figures in trials for name in figures}
    if text in metrics:
        return Objective(text, None, better or ("higher" if text in higher else "lower"))
    try:
        formula = Formula(text)
    except InputError:
        formula = None
    if absent := formula.names - metrics - trials[0][0].keys() if formula else {text}:
        if "energy" not in metrics and absent <= _NEED_A_SENSOR:
            return None
        raise InputError(
            f'the objective needs "{min(absent)}", which was not measured; '
            f"the metrics are {', '.join(sorted(metrics))}"
        )
    objective = Objective(text, formula)
    moves = {move for trial in trials for move in _moves(objective, *trial, higher)}
    if not better and len(moves) != 1:
        raise InputError(f'say with `better` whether "{text}" is better lower or higher')
    return Objective(text, formula, better or moves.pop())


def _moves(
    objective: Objective,
    params: Mapping[str, Any],
    figures: Mapping[str, float],
    higher: Container[str],
) -> Iterator[Better]:
    """Yields which way the formula goes when each of its metrics improves a little."""
    known = {**params, **figures}
    start = objective.value(known)
    for name, figure in figures.items():
        nudge = (abs(figure) or 1) * (0.01 if name in higher else -0.01)
        moved = objective.value(known | {name: figure + nudge})
        if start is not None and moved is not None and moved != start:
            yield "higher" if moved > start else "lower"
