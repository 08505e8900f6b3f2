"""Reads a study's `tune` section as the case to tune and the configurations to try."""

from scalewatch.analysis.tuning.space import Space, build_space
from scalewatch.analysis.tuning.tuner import budget_of
from scalewatch.model.errors import InputError
from scalewatch.study.expansion import PlacedCase
from scalewatch.study.file import StudyFile
from scalewatch.study.study import Study
from scalewatch.study.tune import Tune
from scalewatch.study.tune_target import constants_of, tune_problems, tune_target


def check_tuning(study_file: StudyFile) -> Space:
    """Returns the study's space, or raises the file and line of what is wrong with it."""
    section = tune_section(study_file.study)
    for place, cause in tune_problems(study_file.study):
        raise study_file.problem(place, cause)
    try:
        space = space_of(study_file.study)
    except InputError as error:
        named = [at for at, text in enumerate(section.restrictions) if f'"{text}"' in str(error)]
        location = ("restrictions", named[0]) if named else ("params",)
        raise study_file.problem(("tune", *location), str(error)) from None
    try:
        budget_of(section, space)
    except InputError as error:
        raise study_file.problem(("tune", "budget"), str(error)) from None
    return space


def tune_section(study: Study) -> Tune:
    if study.tune is None:
        raise InputError(
            f"study {study.name} has no tune section; add one such as "
            f"`tune: {{benchmark: {study.benchmarks[0].name}, params: {{block: [16, 32, 64]}}}}`"
        )
    return study.tune


def target_of(study: Study) -> PlacedCase:
    target = tune_target(study, tune_section(study))
    assert target, "loading the study checks this"
    return target


def space_of(study: Study) -> Space:
    section = tune_section(study)
    return build_space(section.params, section.restrictions, constants_of(target_of(study)))
