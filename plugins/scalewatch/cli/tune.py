"""`scalewatch tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from scalewatch.cli.arguments import AsJson, NoReport
from scalewatch.model.errors import InputError

if TYPE_CHECKING:
    from scalewatch.study.tune import Search

Settings = TypeVar("Settings", bound="Search")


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

    from scalewatch.cli.running import run_command
    from scalewatch.study.file import load_study
    from scalewatch.workflow.tune.kind import TUNE, TuneRequest
    from scalewatch.workflow.tune.space import tune_section

    study_file = load_study(path)
    section = _overridden(tune_section(study_file.study), options)
    study_file = replace(study_file, study=study_file.study.model_copy(update={"tune": section}))
    return run_command(study_file, TUNE, TuneRequest(commit=commit), report=report, as_json=as_json)


def _replay(path: Path, options: dict[str, Any], *, report: bool, as_json: bool) -> int:
    from scalewatch.cli.running import show
    from scalewatch.model.home import Home
    from scalewatch.study.tune import Search
    from scalewatch.workflow.tune.ending import of_answers
    from scalewatch.workflow.tune.replay import Replay

    replay = Replay(path, _overridden(Search(), options))
    trials, ending = replay.tuner.trials, of_answers(replay.answers())
    failures = sum(figures is None for figures in trials.values())
    typer.echo(
        f"Tried {len(trials):,} of {len(replay.cache.rows):,} configurations; {failures:,} failed.",
        err=True,
    )
    show(ending, as_json=as_json)
    if report:
        from scalewatch.report.site import write_site

        home = Home.find()
        replay.record(home)
        typer.echo(f"Report: {write_site(home, home.report)}", err=as_json)
    return ending.exit_code


def _overridden(settings: Settings, options: dict[str, Any]) -> Settings:
    from pydantic import ValidationError

    try:
        return settings.model_validate(settings.model_dump() | options)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        raise InputError(f"--{name} {options[name]}: {first['msg']}") from None
