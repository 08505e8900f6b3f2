"""How a search ends."""

import json
from collections.abc import Sequence
from typing import Any

from scalewatch.model import wording
from scalewatch.model.records import TuneAnswer
from scalewatch.store.store import Store
from scalewatch.workflow.runs.ending import Ending
from scalewatch.workflow.runs.run import Run

_TITLES = {
    "race_to_idle": "Race to idle",
    "race_to_idle_clocks": "Race to idle, then clocks",
    "energy_to_solution": "Energy to solution",
    "objective": "Objective",
}


def ending(run: Run) -> Ending:
    return of_answers(Store(run.home).records(TuneAnswer, run.study.name, run_id=run.id))


def of_answers(answers: Sequence[TuneAnswer]) -> Ending:
    has_worked = any(answer.params for answer in answers)
    return Ending(
        [_as_text(answer, fastest=answers[0]) for answer in answers],
        {answer.answer: _as_json(answer) for answer in answers},
        problems=[] if has_worked else ["No configuration worked"],
    )


def _as_json(answer: TuneAnswer) -> dict[str, Any] | None:
    if answer.params is None:
        return None
    figures = {"params": json.loads(answer.params), "time": answer.time, "energy": answer.energy}
    return figures | ({"value": answer.value} if answer.answer == "objective" else {})


def _as_text(answer: TuneAnswer, fastest: TuneAnswer) -> str:
    title = _TITLES[answer.answer]
    if answer.params is None or answer.time is None:
        return f"{title}: none, since {answer.note}"
    seconds = f"{answer.time:.5g} s" if answer.time >= 1 else f"{answer.time * 1000:.5g} ms"
    figures = [seconds + _change(answer.time, fastest.time)]
    if answer.energy is not None:
        figures.append(f"{answer.energy:.4g} J" + _change(answer.energy, fastest.energy))
    params = ", ".join(f"{name}={value}" for name, value in json.loads(answer.params).items())
    note = f" ({answer.note})" if answer.note else ""
    value = "" if answer.value is None else f"{answer.value:.5g} at "
    return f"{title}{note}: {value}{', '.join(figures)}\n  {params}"


def _change(value: float, fastest: float | None) -> str:
    return f" ({wording.change(value / fastest)})" if fastest and value != fastest else ""
