"""What further launches say about a series."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from scalewatch.analysis.paired import Comparison, compare
from scalewatch.analysis.verdicts import current_level, noise
from scalewatch.model.records import Measurement
from scalewatch.model.series import Series
from scalewatch.results.metrics import policy_of
from scalewatch.study.study import Study
from scalewatch.workflow.judge.assessments import Assessment

ENVIRONMENT_NOTE = "the environment or the recipe changed: an unchanged commit moved just as much"
_CHANGED = ("regressed", "improved")


class Sides(NamedTuple):
    """The values of the old commit and the new, in the order of launch. A failure is None."""

    old: list[float | None]
    new: list[float | None]


@dataclass
class Launches:
    """Those of one series, on whichever testbeds the scheduler chose."""

    rows: list[Measurement] = field(default_factory=list)

    def on(self, testbed: str | None) -> Sides:
        return _sides((row, row.value) for row in self.rows if row.testbed == testbed)

    def pairs(self) -> Sides:
        """Returns all of them on the first testbed's scale: a pair's ratio holds on any."""
        levels = {}
        for testbed in dict.fromkeys(row.testbed for row in self.rows):
            if old := [value for value in self.on(testbed).old if value is not None]:
                levels[testbed] = statistics.median(old)
        first = next(iter(levels.values()), 0.0)

        def scaled(row: Measurement) -> float | None:
            level = levels.get(row.testbed)
            if row.value is None or level is None:
                return None
            return row.value * (first / level) if first * level > 0 else row.value + first - level

        return _sides((row, scaled(row)) for row in self.rows)


def _sides(values: Iterable[tuple[Measurement, float | None]]) -> Sides:
    sides = Sides([], [])
    for row, value in values:
        (sides.old if row.reference else sides.new).append(value)
    return sides


def launches_by_series(rows: Iterable[Measurement]) -> dict[Series, Launches]:
    """Groups rows by their series' `anywhere`. A series without rows has no launches."""
    found: dict[Series, Launches] = defaultdict(Launches)
    for row in rows:
        if row.status != "skipped":
            found[row.anywhere].rows.append(row)
    return found


def _why_undecided(assessment: Assessment, launches: Launches) -> str | None:
    valued = [row for row in launches.rows if row.value is not None]
    if all(row.reference for row in valued):
        return "it could not be measured for the comparison"
    if assessment.paired and all(value is None for value in launches.pairs().new):
        return "the old commit could not be measured for the comparison"
    if not assessment.paired and all(row.testbed != assessment.verdict.testbed for row in valued):
        return "its further launches ran on another testbed, so its history cannot judge them"
    return None


def decide(
    study: Study, assessment: Assessment, launches: Launches, series_count: int
) -> Assessment:
    """Gives a series its verdict. It stays a suspect if more launches are worth their cost."""
    verdict, paired = assessment.verdict, assessment.paired
    if note := _why_undecided(assessment, launches):
        return replace(assessment.with_verdict(note=note), suspect=False)
    own = launches.on(verdict.testbed)
    values = [value for value in own.new if value is not None]
    compared = launches.pairs() if paired else own
    against = partial(
        compare,
        better=verdict.better,
        tolerance=policy_of(study, verdict).tolerance,
        series_count=series_count,
        noise=noise(assessment.history),
    )
    against_history = partial(against, current_level(assessment.history), paired=False)
    comparison = against(*compared) if paired else against_history(values)
    decided = assessment.with_verdict(
        **vars(comparison),
        value=statistics.median(values) if values else verdict.value,
        launches=sum(value is not None for value in compared.new),
        new_level=comparison.outcome in _CHANGED,
    )
    if paired and comparison.outcome == "unchanged" and assessment.history:
        moved = against_history(own.old)
        if moved.outcome in _CHANGED and _same_way(moved.ratio, verdict.ratio):
            return _environment_changed(decided, moved)
    if not paired and verdict.commit and comparison.outcome in _CHANGED:
        return _environment_changed(decided, comparison)
    return replace(decided, suspect=assessment.suspect and _worth_more(assessment, comparison))


def _worth_more(assessment: Assessment, comparison: Comparison) -> bool:
    if comparison.outcome != "inconclusive":
        return False
    # A series that merely lacks history was never under suspicion: only a sign of change is.
    low, high = comparison.low, comparison.high
    return bool(assessment.history) or low is None or high is None or not low <= 1 <= high


def _same_way(ratio: float | None, other: float | None) -> bool:
    return ratio is None or other is None or (ratio > 1) == (other > 1)


def _environment_changed(assessment: Assessment, moved: Comparison) -> Assessment:
    changed = assessment.with_verdict(outcome="unchanged", new_level=True, note=ENVIRONMENT_NOTE)
    return replace(changed, suspect=False, environment=moved)
