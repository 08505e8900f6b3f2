"""Turns a tuning's answers into rows of the store, with the reason where one is missing."""

from datetime import UTC, datetime

from scalewatch.analysis.tuning.tuner import Answer, Tuner
from scalewatch.model.placement import counted
from scalewatch.model.records import TuneAnswer
from scalewatch.model.series import params_json


def answer_rows(
    tuner: Tuner, study: str, run_id: str, benchmark: str, *, no_energy: str, stopped: str = ""
) -> list[TuneAnswer]:
    """Makes the answers' rows.

    `no_energy` says why a trial had no energy, and `stopped` why the search ended early.
    """
    rows = []
    for name, answer in tuner.answers().items():
        notes = (_note(tuner, name, answer, no_energy), stopped)
        rows.append(
            TuneAnswer(
                study=study,
                run_id=run_id,
                benchmark=benchmark,
                answer=name,
                params=params_json(answer.params) if answer else None,
                time=answer.time if answer else None,
                energy=answer.energy if answer else None,
                value=answer.value if answer and name == "objective" else None,
                note="; ".join(filter(None, notes)),
                recorded_at=datetime.now(UTC),
            )
        )
    return rows


def _note(tuner: Tuner, name: str, answer: Answer | None, no_energy: str) -> str:
    if answer is None:
        if name == "race_to_idle" or not any(tuner.trials.values()):
            return "no configuration ran without failing"
        if name == "objective" and tuner.objective:
            return "the objective had no value in any trial"
        return f"energy was not measured: {no_energy}"
    notes = []
    if name == "objective" and (objective := tuner.objective):
        notes.append(f"{'highest' if objective.better == 'higher' else 'lowest'} {objective.text}")
    if name == "race_to_idle_clocks" and not tuner.clocks:
        notes.append("the space has no clocks to choose from")
    unmetered = sum("energy" not in figures for figures in tuner.trials.values() if figures)
    if name == "energy_to_solution" and unmetered:
        notes.append(
            f"leaves out {counted(unmetered, 'configuration')} without energy: {no_energy}"
        )
    if not answer.confirmed:
        notes.append("not measured again")
    return "; ".join(notes)
