"""`scalewatch tune`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from scalewatch.cli.arguments import AsJson, NoReport
from scalewatch.model import wording
from scalewatch.model.errors import InputError

if TYPE_CHECKING:
    from scalewatch.model.records import TuneAnswer
    from scalewatch.study.tune import Search

Settings = TypeVar("Settings", bound="Search")

_NOTHING_WORKED = 3
_TITLES = {
    "race_to_idle": "Race to idle",
    "race_to_idle_clocks": "Race to idle, then clocks",
    "energy_to_solution": "Energy to solution",
    "objective": "Objective",
}


def tune(
    study: Annotated[
        Path | None, typer.Argument(metavar="[STUDY]", help="A study file with a tune section.")
    ] = None,
    replay: Annotated[
        Path | None,
        typer.Option(metavar="CACHE", help="Search a Kernel Tuner cache instead of a cluster."),
    ] = None,
    strategy: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="bayesian (the default), genetic, random or brute_force."
        ),
    ] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Configurations to try. Default: 200.")
    ] = None,
    objective: Annotated[
        str | None,
        typer.Option(metavar="FORMULA", help="A metric or formula, besides time and energy."),
    ] = None,
    better: Annotated[
        str | None, typer.Option(metavar="lower|higher", help="Of the objective.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: 0.")] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="REF", help="Default: the head of the branch.")
    ] = None,
    no_report: NoReport = False,
    as_json: AsJson = False,
) -> None:
    """Search parameters and clocks for time or energy."""
    options = {
        "strategy": strategy,
        "budget": budget,
        "objective": objective,
        "better": better,
        "seed": seed,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if study and not replay:
        raise typer.Exit(_tune_study(study, commit, given, report=not no_report, as_json=as_json))
    if replay and not study and not commit:
        raise typer.Exit(_replay(replay, given, report=not no_report, as_json=as_json))
    raise InputError("give either a study file, or --replay CACHE without a study or --commit")


def _tune_study(
    path: Path, commit: str | None, options: dict[str, Any], *, report: bool, as_json: bool
) -> int:
    from dataclasses import replace

    from scalewatch.cli.terminal.progress import drive_with_progress
    from scalewatch.cli.terminal.telling import tell
    from scalewatch.model.records import TuneAnswer
    from scalewatch.store.store import Store
    from scalewatch.study.file import load_study
    from scalewatch.workflow.resuming import open_or_resume
    from scalewatch.workflow.tune import steps

    study_file = load_study(path)
    section = _overridden(steps.tune_section(study_file.study), options)
    study_file = replace(study_file, study=study_file.study.model_copy(update={"tune": section}))
    space = steps.check_tuning(study_file)
    run = open_or_resume(study_file, "tune", commit, None, [section.benchmark], ())
    typer.echo(f"Tuning {section.benchmark} among {len(space):,} configurations.", err=True)
    code = 0
    try:
        drive_with_progress([steps.tune(run)])
        run.mark_finished()
    except steps.NothingRanError as error:
        typer.echo(f"error: {error}", err=True)
        code = _NOTHING_WORKED
    if answers := Store(run.home).records(TuneAnswer, run.study.name, run_id=run.id):
        _show(answers, as_json=as_json)
    troubled = tell(run, report=report, to_stderr=as_json)
    return code or troubled


def _replay(path: Path, options: dict[str, Any], *, report: bool, as_json: bool) -> int:
    from scalewatch.model.home import Home
    from scalewatch.study.tune import Search
    from scalewatch.workflow.tune.replay import Replay

    replay = Replay(path, _overridden(Search(), options))
    trials, answers = replay.tuner.trials, replay.answers()
    failures = sum(figures is None for figures in trials.values())
    typer.echo(
        f"Tried {len(trials):,} of {len(replay.cache.rows):,} configurations; {failures:,} failed.",
        err=True,
    )
    _show(answers, as_json=as_json)
    if report:
        from scalewatch.report.site import write_site

        home = Home.find()
        replay.record(home)
        typer.echo(f"Report: {write_site(home, home.report)}", err=as_json)
    return _NOTHING_WORKED if failures == len(trials) else 0


def _overridden(settings: Settings, options: dict[str, Any]) -> Settings:
    from pydantic import ValidationError

    try:
        return settings.model_validate(settings.model_dump() | options)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        raise InputError(f"--{name} {options[name]}: {first['msg']}") from None


def _show(answers: "list[TuneAnswer]", *, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps({answer.answer: _as_json(answer) for answer in answers}))
    for answer in answers:
        typer.echo(_as_text(answer, fastest=answers[0]), err=as_json)


def _as_json(answer: "TuneAnswer") -> dict[str, Any] | None:
    if answer.params is None:
        return None
    figures = {"params": json.loads(answer.params), "time": answer.time, "energy": answer.energy}
    return figures | ({"value": answer.value} if answer.answer == "objective" else {})


def _as_text(answer: "TuneAnswer", fastest: "TuneAnswer") -> str:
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
