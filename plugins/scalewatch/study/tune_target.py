"""Where a study is tuned, and whether its `tune` section fits the rest of it."""

import re
from collections.abc import Iterator
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.model.series import CLOCK_PARAMS
from scalewatch.study.complaints import suggestion
from scalewatch.study.document import Location
from scalewatch.study.expansion import PlacedCase, expand
from scalewatch.study.formula import Formula
from scalewatch.study.study import Study
from scalewatch.study.tune import Tune

Problems = Iterator[tuple[Location, str]]


def tune_target(study: Study, tune: Tune) -> PlacedCase | None:
    """Returns the placement, and the case whose parameters each configuration overrides."""
    needs_gpu = not tune.params.keys().isdisjoint(CLOCK_PARAMS)
    matching = [
        placed
        for placed in expand(study, study.benchmark(tune.benchmark))
        if tune.at.items() <= constants_of(placed).items()
        and not (needs_gpu and placed[0].device == "cpu")
    ]
    order = study.variant_names
    return min(
        matching, key=lambda placed: (order.index(placed[0].variant), placed[0]), default=None
    )


def constants_of(placed: PlacedCase) -> dict[str, Any]:
    """Returns what `at`, restrictions and the objective can name besides the tuned parameters."""
    placement, case = placed
    return {**placement.variables, **case.params, "scaling": case.scaling}


def tune_problems(study: Study) -> Problems:
    if not (tune := study.tune):
        return
    names = [benchmark.name for benchmark in study.benchmarks]
    if tune.benchmark not in names:
        hint = suggestion(tune.benchmark, names)
        yield ("tune", "benchmark"), f'there is no benchmark "{tune.benchmark}"; {hint}'
    elif (kind := study.benchmark(tune.benchmark).kind) not in ("python", "command"):
        yield ("tune", "benchmark"), f"a {kind} benchmark has many cases; use python or command"
    elif target := tune_target(study, tune):
        yield from _check_clocks(tune)
        yield from _check_formulas(tune, {*tune.params, *constants_of(target)})
    elif tune.params.keys().isdisjoint(CLOCK_PARAMS) or tune.at:
        yield ("tune", "at"), f"matches none of the placements and cases that {tune.benchmark} has"
    else:
        yield ("tune", "params"), f"clocks need a GPU; give {tune.benchmark} one in matrix.device"


def _check_clocks(tune: Tune) -> Problems:
    for name, kinds, unit in (
        ("gpu_clock", (int,), "whole MHz"),
        ("power_limit", (int, float), "W"),
    ):
        for value in tune.params.get(name, ()):
            if type(value) not in kinds or float(value or 0) <= 0:
                yield ("tune", "params", name), f"takes {unit} above zero, not {value!r}"


def _check_formulas(tune: Tune, known: set[str]) -> Problems:
    for index, restriction in enumerate(tune.restrictions):
        for name in sorted(Formula(restriction).names - known):
            hint = suggestion(name, known)
            yield ("tune", "restrictions", index), f'"{name}" is no parameter; {hint}'
    # A recorded metric may have any name, and only a launch tells which there are.
    if tune.objective and not re.fullmatch(r"\w[\w .%/-]*", tune.objective):
        try:
            Formula(tune.objective)
        except InputError as error:
            yield ("tune", "objective"), str(error)
