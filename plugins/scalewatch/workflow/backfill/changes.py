"""Puts a backfilled range's changes to the test of pairs. An adaptive backfill first seeks them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from scalewatch.analysis.survey import Survey
from scalewatch.model.records import ChangeCheck
from scalewatch.probe.files import write_atomically
from scalewatch.results.changes import changes_of
from scalewatch.results.checks import checks_of, with_checks
from scalewatch.results.metrics import policy_of, primary_of
from scalewatch.results.study import StudyResults
from scalewatch.workflow.backfill.readings import Measured, measured_series, read_once
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.trails import Trail, follow, storing_at_the_end
from scalewatch.workflow.judge.lasting import POINTS_AFTER, Doubt, check_of, resolve, store_checks
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class _Seed:
    measured: Measured
    settled: list[tuple[str, str]]
    """The commits that earlier runs have paired."""


def confirm_changes(run: Run, commits: Sequence[str], benchmarks: Sequence[str]) -> Work:
    """Pairs the two sides of each change that these commits show, unless that was done before."""

    def doubts(results: StudyResults) -> list[Doubt]:
        checks, chosen, found = checks_of(results), set(commits), []
        for each in measured_series(results, run, benchmarks):
            changes = changes_of(np.array(each.values), policy_of(run.study, each.series).tolerance)
            points = list(zip(each.commits, each.values, strict=True))
            found += [
                Doubt.about(change, each.series, each.case, each.better, points)
                for change in with_checks(changes, each.positions, checks[each.series.anywhere])
                if not change.confirmation
                if chosen.intersection(each.commits[change.position :][: POINTS_AFTER + 2])
            ]
        return list(filter(None, found))

    yield from resolve(run, read_once(run, "doubts", Doubt, doubts))


def seek_changes(run: Run, commits: Sequence[str], benchmarks: Sequence[str]) -> Work:
    """Measures between the commits whose levels differ, until neighbours can be paired."""
    seeds = read_once(run, "levels", _Seed, partial(_seeds, run, benchmarks))
    places = {commit: at for at, commit in enumerate(commits)}
    surveys: dict[object, tuple[Measured, Survey]] = {}
    for seed in seeds:  # One survey takes all testbeds: pairs dismiss a step between two of them.
        each = seed.measured
        fresh = Survey(each.better, policy_of(run.study, each.series).tolerance)
        _, survey = surveys.setdefault(each.series.anywhere, (each, fresh))
        survey.settled |= {
            (places[a], places[b]) for a, b in seed.settled if {a, b} <= places.keys()
        }
        for commit, value in zip(each.commits, each.values, strict=True):
            if commit in places:
                survey.add_values(places[commit], [value])
    found = [(each, survey) for each, survey in surveys.values() if survey.values]
    trails = [Trail(each.series, each.case, commits, survey) for each, survey in found]

    def store() -> None:
        store_checks(run, (c for pair in found for c in _checks(run, commits, *pair)))
        write_atomically(run.files.blind_spots, _blind_spots(run, found))

    with storing_at_the_end(store):
        yield from follow(run, "seek", trails, alone="history", paired="confirm")


def _seeds(run: Run, benchmarks: Sequence[str], results: StudyResults) -> list[_Seed]:
    checks = checks_of(results)
    return [
        _Seed(
            each,
            [
                (check.record.base or "", check.record.commit or "")
                for check in checks[each.series.anywhere]
            ],
        )
        for each in measured_series(results, run, benchmarks)
    ]


def _checks(
    run: Run, commits: Sequence[str], measured: Measured, survey: Survey
) -> Iterator[ChangeCheck]:
    for (old, new), test in sorted(survey.tests.items()):
        if test.result:
            check = check_of(run, measured.series, commits[old], commits[new], test.result)
            if test.is_confirmed:
                check = replace(check, before=survey.level_at(old), after=survey.level_at(new))
            yield check


def _blind_spots(run: Run, found: Sequence[tuple[Measured, Survey]]) -> str:
    """Says what the search could have missed, in the series that it knows least well."""
    leading = [s for m, s in found if m.series.metric == primary_of(run.study, m.series.benchmark)]
    if not (surveys := leading or [survey for _, survey in found]):
        return "Nothing was measured, so any change could have been missed."
    gap = max((b - a - 1 for each in surveys for a, b in pairwise(sorted(each.values))), default=0)
    size = math.expm1(min(max(each.levels.smallest_step for each in surveys), 10))
    undone = f", and any change that was undone within {gap:,} commits" if gap else ""
    text = f"It could have missed steps under {size:.0%}{undone}. Slow drift is not placed."
    if left := sum(len(survey.open_steps()) for _, survey in found):
        text += f" Differences that it left unsettled: {left:,}."
    return text
