"""What further launches say about a series."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from scalewatch.analysis.paired import Comparison, compare
from scalewatch.analysis.verdicts import current_level, noise
from scalewatch.model.records import Measurement
from scalewatch.model.series import Series
from scalewatch.study.study import Study
from scalewatch.workflow.judge.assessments import Assessment, policy_of

ENVIRONMENT_NOTE = "the environment changed: an unchanged commit moved just as much"
_CHANGED = ("regressed", "improved")


@dataclass
class Launches:
    """In the order of launch. A failed launch is None."""

    old: list[float | None] = field(default_factory=list)
    new: list[float | None] = field(default_factory=list)


def launches_by_series(rows: Iterable[Measurement]) -> dict[Series, Launches]:
    """A series without rows has empty lists."""
    found: dict[Series, Launches] = defaultdict(Launches)
    for row in rows:
        if row.status != "skipped":
            (found[row.series].old if row.reference else found[row.series].new).append(row.value)
    return found


def decide(
    study: Study, assessment: Assessment, launches: Launches, series_count: int
) -> Assessment:
    """The result is still a suspect if more launches are worth their cost."""
    verdict = assessment.verdict
    values = [value for value in launches.new if value is not None]
    paired = assessment.paired
    if not values or (paired and all(value is None for value in launches.old)):
        which = "the old commit" if values else "it"
        note = f"{which} could not be measured for the comparison"
        return replace(assessment.with_verdict(note=note), suspect=False)

    against = partial(
        compare,
        better=verdict.better,
        tolerance=policy_of(study, verdict).tolerance,
        series_count=series_count,
        noise=noise(assessment.history),
    )
    against_history = partial(against, current_level(assessment.history), paired=False)
    comparison = against(launches.old, launches.new) if paired else against_history(values)
    decided = assessment.with_verdict(
        **vars(comparison),
        value=statistics.median(values),
        launches=len(values),
        new_level=comparison.outcome in _CHANGED,
    )
    if paired and comparison.outcome == "unchanged" and assessment.history:
        moved = against_history(launches.old)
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
