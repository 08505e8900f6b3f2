"""What further launches say about a series."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from scalewatch.analysis.paired import Comparison
from scalewatch.analysis.relative import ratio_of, rescaled, size_of, worse_sign
from scalewatch.analysis.sequential import Inquiry
from scalewatch.analysis.verdicts import tolerance_or_default
from scalewatch.model.records import Measurement
from scalewatch.model.series import Series
from scalewatch.results.metrics import policy_of
from scalewatch.study.study import Study
from scalewatch.workflow.judge.assessments import Assessment, Environment, Step

ENVIRONMENT_NOTE = "the environment or the recipe changed: an unchanged commit moved just as much"
STANDING_NOTE = "its open finding was measured again, and has not clearly grown"
_CHANGED = ("regressed", "improved")
_GLARING = 1.5
"""So far beyond any noise that it needs no further launches."""
_MOST_FOR_BASE = 12


class Sides(NamedTuple):
    """The values of the old commit and the new, in the order of launch. A failure is None."""

    old: list[float | None]
    new: list[float | None]


class _Launch(NamedTuple):
    """What deciding needs of a row. Whole rows would fill a login node's memory."""

    value: float | None
    reference: bool
    testbed: str | None


class Launches:
    """Those of one series, on whichever testbeds the scheduler chose."""

    def __init__(self, rows: Iterable[Measurement] = ()) -> None:
        self.rows: list[_Launch] = []
        for row in rows:
            self.add(row)

    def add(self, row: Measurement) -> None:
        self.rows.append(_Launch(row.value, row.reference, row.testbed))

    def on(self, testbed: str | None) -> Sides:
        return _sides((row, row.value) for row in self.rows if row.testbed == testbed)

    def pairs(self) -> Sides:
        """Returns all of them on the first testbed's scale: a pair's ratio holds on any."""
        levels = {}
        for testbed in dict.fromkeys(row.testbed for row in self.rows):
            if old := [value for value in self.on(testbed).old if value is not None]:
                levels[testbed] = statistics.median(old)
        first = next(iter(levels.values()), 0.0)

        def scaled(row: _Launch) -> float | None:
            level = levels.get(row.testbed)
            if row.value is None or level is None:
                return None
            return rescaled(row.value, level, first)

        return _sides((row, scaled(row)) for row in self.rows)


def _sides(values: Iterable[tuple[_Launch, float | None]]) -> Sides:
    sides = Sides([], [])
    for row, value in values:
        (sides.old if row.reference else sides.new).append(value)
    return sides


def launches_by_series(rows: Iterable[Measurement]) -> dict[Series, Launches]:
    """Groups rows by their series' `anywhere`. A series without rows has no launches."""
    found: dict[Series, Launches] = defaultdict(Launches)
    add_launches(found, rows)
    return found


def add_launches(found: dict[Series, Launches], rows: Iterable[Measurement]) -> None:
    for row in rows:
        if row.status != "skipped":
            found[row.anywhere].add(row)


def _why_undecided(assessment: Assessment, launches: Launches) -> str | None:
    valued = [row for row in launches.rows if row.value is not None]
    if all(row.reference for row in valued):
        return "it could not be measured for the comparison"
    if assessment.is_paired and all(value is None for value in launches.pairs().new):
        return "the old commit could not be measured for the comparison"
    if not assessment.is_paired and all(
        row.testbed != assessment.verdict.testbed for row in valued
    ):
        return "its further launches ran on another testbed, so its history cannot judge them"
    return None


def inquiry_of(study: Study, assessment: Assessment, series_count: int = 1) -> Inquiry:
    verdict, precedent = assessment.verdict, assessment.precedent
    tolerance = policy_of(study, verdict).tolerance
    return Inquiry(
        precedent.history,
        verdict.better,
        tolerance,
        series_count,
        precedent.first,
        is_comparison=precedent.backdrop is not None,
        backdrop=precedent.backdrop or (),
    )


def screened(study: Study, assessment: Assessment, launches: Launches) -> Assessment:
    """Clears a suspect whose further launches are back at the level of its history."""
    verdict = assessment.verdict
    values = [value for value in launches.on(verdict.testbed).new if value is not None]
    if verdict.value is None or not inquiry_of(study, assessment).is_cleared_by(values):
        return assessment
    value = statistics.median([verdict.value, *values])
    cleared = assessment.settled(
        outcome="unchanged",
        value=value,
        ratio=ratio_of(value, assessment.precedent.level or 0),
        launches=verdict.launches + len(values),
    )
    return replace(cleared, suspicion=Step())


def decide(
    study: Study, assessment: Assessment, launches: Launches, series_count: int
) -> Assessment:
    """Gives a series its verdict. It stays a suspect if more launches are worth their cost."""
    verdict, paired = assessment.verdict, assessment.is_paired
    if note := _why_undecided(assessment, launches):
        return assessment.settled(note=note)
    own, inquiry = launches.on(verdict.testbed), inquiry_of(study, assessment, series_count)
    values = [value for value in own.new if value is not None]
    compared = launches.pairs() if paired else own
    comparison = inquiry.compare(*compared) if paired else inquiry.compare_with_history(values)
    decided = assessment.with_verdict(
        **vars(comparison),
        value=statistics.median(values) if values else verdict.value,
        launches=sum(value is not None for value in compared.new),
        new_level=comparison.outcome in _CHANGED,
    )
    if assessment.so_far and comparison.outcome == "regressed":
        return _measured_again(decided, comparison, assessment.so_far)
    if paired and comparison.outcome == "unchanged" and inquiry.has_history:
        moved = inquiry.compare_with_history([*own.old, *own.new])
        if moved.outcome in _CHANGED and _same_way(moved.ratio, verdict.ratio):
            return _environment_changed(decided, moved)
    if not paired and verdict.commit and comparison.outcome in _CHANGED:
        return _environment_changed(decided, comparison)
    is_step = isinstance(assessment.suspicion, Step) and inquiry.has_history
    if paired and is_step and comparison.outcome in _CHANGED and policy_of(study, verdict).alert:
        return _with_base_judged(decided, inquiry, own.old)
    may_go_on = assessment.is_suspect and policy_of(study, verdict).alert
    goes_on = may_go_on and inquiry.is_worth_more(comparison, len(compared.new))
    if assessment.precedent.last_seen and not (paired and goes_on):
        return _against_last_seen(decided.settled(), own)
    return decided if goes_on else decided.settled()


def _with_base_judged(decided: Assessment, inquiry: Inquiry, old: list[float | None]) -> Assessment:
    """Holds the old commit's launches against its history, which the new level will replace.

    While they look worse without showing it, further pairs are worth their cost.
    """
    moved, sign = inquiry.compare_with_history(old), worse_sign(decided.verdict.better)
    costs = [each**sign for each in (moved.low, moved.ratio, moved.high) if each and each > 0]
    least, likely, _ = sorted(costs) if len(costs) == 3 else (1, 1, 1)
    if moved.outcome == "regressed" or least > _GLARING:
        return replace(decided.settled(), base_moved=replace(moved, outcome="regressed"))
    looks_worse = least > 1 + tolerance_or_default(inquiry.tolerance) or likely > _GLARING
    goes_on = looks_worse and len(old) < _MOST_FOR_BASE
    return replace(decided, progress="to launch") if goes_on else decided.settled()


def _against_last_seen(decided: Assessment, own: Sides) -> Assessment:
    """Holds the launches of a commit against what a short history has of that same commit."""
    verdict, seen = decided.verdict, decided.precedent.last_seen
    assert seen
    again = {verdict.base: own.old, verdict.commit: own.new}.get(seen.commit, [])
    moved = seen.move_to(again, verdict.better)
    if not moved or (decided.is_paired and verdict.outcome in _CHANGED):
        return decided
    decided = replace(decided, precedent=replace(decided.precedent, good_run=seen.run_id))
    if verdict.commit:
        return _environment_changed(decided, moved)
    return decided.settled(**vars(moved), new_level=True, note="")


def _measured_again(decided: Assessment, total: Comparison, so_far: float) -> Assessment:
    """Updates an open finding's total. The run fails only if that has clearly grown."""
    has_grown = size_of(total.ratio) > size_of(so_far) and not (
        (total.low or 0) <= so_far <= (total.high or 0)
    )
    if has_grown:
        return decided.settled()
    return decided.settled(outcome="inconclusive", note=STANDING_NOTE)


def _same_way(ratio: float | None, other: float | None) -> bool:
    return ratio is None or other is None or (ratio > 1) == (other > 1)


def _environment_changed(assessment: Assessment, moved: Comparison) -> Assessment:
    changed = assessment.settled(outcome="unchanged", new_level=True, note=ENVIRONMENT_NOTE)
    return replace(changed, suspicion=Environment(moved))
