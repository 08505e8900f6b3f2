"""What a series' history makes of a new point: which suspicion, and against which commit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scalewatch.analysis.drift import Course
from scalewatch.analysis.relative import ratio_of, worse_sign
from scalewatch.analysis.sequential import Inquiry
from scalewatch.analysis.verdicts import MIN_HISTORY
from scalewatch.model.records import VerdictRecord
from scalewatch.results.checks import CheckedChange
from scalewatch.results.metrics import policy_of
from scalewatch.study.study import Study
from scalewatch.workflow.judge.assessments import Assessment, Drift, Precedent, Step
from scalewatch.workflow.judge.baselines import Baseline
from scalewatch.workflow.judge.lasting import POINTS_BEFORE, Doubt


def nominate(study: Study, verdict: VerdictRecord, baseline: Baseline) -> Assessment:
    """Suspects a step at the new commit, a slowdown that earlier merges let pass, or nothing."""
    value, policy = verdict.value, policy_of(study, verdict)
    assert value is not None
    inquiry = Inquiry(tuple(baseline.values), verdict.better, policy.tolerance)
    judged = inquiry.first_look(value)
    level = value / judged.ratio if judged.ratio else baseline.level or 0.0
    newest = baseline.points[-1]
    good = baseline.last_good(value, level) if judged.suspect else newest
    first_look = Assessment(
        replace(
            verdict,
            base=good.commit,
            ratio=judged.ratio,
            outcome="inconclusive" if judged.suspect else "unchanged",
        ),
        Step(),
        precedent=Precedent(inquiry.history, level, value, good.run_id),
    )
    if not policy.alert:
        return first_look

    changes = baseline.changes(policy.tolerance)
    slope = _Slope(verdict, baseline, changes, level, policy.tolerance)
    is_worse = (value - level) * worse_sign(verdict.better) > 0
    is_sudden = judged.suspect and (slope.course.ends_in_a_jump() or not is_worse)
    if not is_sudden and (drift := slope.drift(first_look, stands_out=judged.suspect)):
        return drift
    if not judged.suspect:
        unchecked = [each for each in changes if not each.confirmation]
        return replace(first_look, doubts=_doubts(verdict, baseline, unchecked))
    merges_passed = good.commit != newest.commit and not slope.course.ends_in_a_jump()
    older = slope.sound.commit if slope.sound.position < good.position else None
    return Assessment(
        first_look.verdict,
        Drift() if merges_passed else Step(),
        "to screen" if inquiry.has_seen_the_like(value) else "to launch",
        replace(first_look.precedent, older=older),
    )


class _Slope:
    """A series' way from its last accepted level to the new value."""

    def __init__(
        self,
        verdict: VerdictRecord,
        baseline: Baseline,
        changes: Sequence[CheckedChange],
        level: float,
        tolerance: float | None,
    ) -> None:
        self._verdict, self._baseline = verdict, baseline
        accepted_at = baseline.accepted_since(changes)
        distant = () if accepted_at else baseline.distant_since_accepted(tolerance)
        self._points = (*distant, *baseline.points)
        values = np.array([*(point.value for point in self._points), verdict.value])
        self.course = Course.of(values, accepted_at, verdict.better, tolerance)
        self._checked_at = baseline.last_checked(self._points[accepted_at:])
        before_missed_steps = [
            len(distant) + each.position - POINTS_BEFORE
            for each in changes
            if not each.confirmation and each.position > accepted_at
            if _stands(each, verdict, level)
        ]
        self._has_missed_a_step = bool(before_missed_steps)
        before_the_rise = accepted_at + self.course.last_sound()
        self._sound_at = max(accepted_at, min([before_the_rise, *before_missed_steps]))
        self.sound = self._points[self._sound_at]
        """A point from before it began to get worse."""

    def drift(self, first_look: Assessment, *, stands_out: bool) -> Assessment | None:
        """Suspects drift, or that an open finding of drift has grown, if either may be so."""
        if known := self._baseline.creeping:
            if not (stands_out or self.course.has_grown(self._checked_at)):
                return None
            verdict = replace(first_look.verdict, base=known.base, outcome="inconclusive")
            return Assessment(verdict, Drift(known.ratio), "to launch", first_look.precedent)
        if not (self._has_missed_a_step or self.course.has_slipped(self._checked_at)):
            return None
        # Its pairs are to be judged by the level that they are held against.
        earlier = Baseline(self._points[: max(self._sound_at + POINTS_BEFORE, MIN_HISTORY)])
        ratio = ratio_of(self._verdict.value or 0.0, earlier.level or 0.0)
        return Assessment(
            replace(self._verdict, base=self.sound.commit, ratio=ratio, outcome="inconclusive"),
            Drift(),
            "to launch",
            replace(
                first_look.precedent, history=tuple(earlier.values), good_run=self.sound.run_id
            ),
        )


def _stands(change: CheckedChange, verdict: VerdictRecord, level: float) -> bool:
    """Tells whether it is for the worse, and today's level is nearer its end than its start."""
    is_worse = (change.after - change.before) * worse_sign(verdict.better) > 0
    return is_worse and (level - change.before) / (change.after - change.before) > 0.5


def _doubts(
    verdict: VerdictRecord, baseline: Baseline, changes: Sequence[CheckedChange]
) -> tuple[Doubt, ...]:
    points = [(point.commit, point.value) for point in baseline.points]
    found = (
        Doubt.about(each, verdict.series, verdict.case or "", verdict.better, points)
        for each in changes
    )
    return tuple(filter(None, found))
