"""Energy for cases whose calls are fixed, and too short for the sensor.

`pedantic` and a perun script say how often they call, and further calls could change what they
record. So those are made in a second start, from which only the energy is taken.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from scalewatch.probe.driver.log import announce
from scalewatch.probe.driver.starts import Starter
from scalewatch.probe.energy.totals import ENERGY_METRICS
from scalewatch.probe.ownership import remove_tree
from scalewatch.probe.results import CaseResult, read_cases, write_case
from scalewatch.probe.task import Task

# Further apart than this, the repeated calls are not doing the work of the timed ones.
_ALIKE = 1.25


def add_missing_energy(starter: Starter, task: Task) -> None:
    results = Path(task.results)
    cases = read_cases(results)
    groups: dict[object, list[int]] = {}
    for number, case in enumerate(cases):
        if case.needs_stretching:
            together = None if task.kind == "python" else (case.call, case.selector)
            groups.setdefault(together, []).append(number)
    for numbers in groups.values():
        announce("starting again, to repeat the calls for as long as the energy sensor needs")
        repeated = _repeat(starter, task, [cases[number] for number in numbers], cases)
        for number in numbers:
            write_case(results, number, _with_energy(cases[number], repeated))


def _repeat(
    starter: Starter, task: Task, short: list[CaseResult], cases: list[CaseResult]
) -> list[CaseResult]:
    calls = {case.call for case in short}
    others = [case for case in cases if case.call in calls and not case.needs_stretching]
    folder = Path(task.results, "stretched")
    try:
        starter.start(
            replace(
                task,
                results=str(folder),
                calls=[call for call in task.calls if call[0] in calls],
                selector=short[0].selector,
                rounds=1,
                warmup=None,
                stretch=True,
                finished=[case.name for case in others if case.name and case.status == "ok"],
                failed=[case.name for case in others if case.name and case.status != "ok"],
            )
        )
        return read_cases(folder)
    finally:
        remove_tree(folder)


def _with_energy(case: CaseResult, repeated: list[CaseResult]) -> CaseResult:
    again = next(
        (each for each in repeated if (each.call, each.name) == (case.call, case.name)), None
    )
    if again is None:
        why = "repeating them failed, as the log shows"
    elif not 1 / _ALIKE <= _time(again) / _time(case) <= _ALIKE:
        why = f"repeated, a call took {_time(again):.2g} s instead of {_time(case):.2g} s"
    else:
        kept = [figure for figure in case.figures if figure.metric not in ENERGY_METRICS]
        energy = [figure for figure in again.figures if figure.metric in ENERGY_METRICS]
        return replace(case, figures=kept + energy, needs_stretching=False)
    figures = [
        replace(figure, reason=f"{figure.reason}; {why}") if figure.metric == "energy" else figure
        for figure in case.figures
    ]
    return replace(case, figures=figures, needs_stretching=False)


def _time(case: CaseResult) -> float:
    return next(figure.value or 1e-9 for figure in case.figures if figure.metric == "time")
