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
from scalewatch.workflow.judge.assessments import Assessment
from scalewatch.workflow.judge.baselines import Baseline
from scalewatch.workflow.judge.lasting import POINTS_BEFORE, Doubt


def nominate(study: Study, verdict: VerdictRecord, baseline: Baseline) -> Assessment:
    """Suspects a step at the new commit, a slowdown that earlier merges let pass, or nothing."""
    value, points, policy = verdict.value, baseline.points, policy_of(study, verdict)
    assert value is not None
    inquiry = Inquiry(tuple(baseline.values), verdict.better, policy.tolerance)
    judged = inquiry.first_look(value)
    level = value / judged.ratio if judged.ratio else baseline.level or 0.0
    good = baseline.last_good(value, level) if judged.suspect else points[-1]
    step = Assessment(
        replace(
            verdict,
            base=good.commit,
            ratio=judged.ratio,
            outcome="inconclusive" if judged.suspect else "unchanged",
        ),
        paired=good.commit != verdict.commit,
        history=inquiry.history,
        level=level,
        first=value,
        good_run=good.run_id,
    )
    if not policy.worth_launches:
        return step

    changes = baseline.changes(policy.tolerance)
    start = baseline.accepted_since(changes)
    course = Course.of(np.array([*inquiry.history, value]), start, verdict.better, policy.tolerance)
    unchecked = [each for each in changes if not each.confirmation]
    missed = [c.position for c in unchecked if c.position > start and _stands(c, verdict, level)]
    sound = max(start, min([start + course.last_sound(), *(at - POINTS_BEFORE for at in missed)]))
    is_worse = (value - level) * worse_sign(verdict.better) > 0
    if not (judged.suspect and (course.ends_in_a_jump() or not is_worse)):
        checked = baseline.last_checked(start)
        if (known := baseline.creeping) and (judged.suspect or course.has_grown(checked)):
            return replace(_gradual(step, known.base), so_far=known.ratio, paired=True)
        if not known and (missed or course.has_slipped(checked)):
            # Its pairs are to be judged by the level that they are held against.
            history = inquiry.history[: max(sound + POINTS_BEFORE, MIN_HISTORY)]
            earlier = Baseline(points[: len(history)]).level or 0.0
            gradual = _gradual(step, points[sound].commit).with_verdict(
                ratio=ratio_of(value, earlier)
            )
            return replace(gradual, history=history, good_run=points[sound].run_id)
    if not judged.suspect:
        return replace(step, doubts=_doubts(verdict, baseline, unchecked))
    older = points[sound]
    return replace(
        step,
        suspect=True,
        screen=inquiry.has_seen_the_like(value),
        gradual=good.commit != points[-1].commit and not course.ends_in_a_jump(),
        older=older.commit if older.position < good.position else None,
    )


def _gradual(step: Assessment, base: str | None) -> Assessment:
    suspected = step.with_verdict(base=base, outcome="inconclusive")
    return replace(suspected, suspect=True, gradual=True, paired=base != step.verdict.commit)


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
