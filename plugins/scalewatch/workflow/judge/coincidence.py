"""Finding a worse environment that arrived together with a commit's own change.

The pairs see only the commit's part, and the baseline then starts again from the new level.
"""

import statistics
from dataclasses import replace

import pyarrow.compute as pc

from scalewatch.analysis.paired import Comparison
from scalewatch.analysis.relative import size_of, worse_sign
from scalewatch.analysis.verdicts import judge
from scalewatch.results.study import StudyResults
from scalewatch.workflow.judge.assessments import Assessment, Environment, Step
from scalewatch.workflow.judge.glaring import LastSeen

_GLARING = 1.5
"""No launches test this ratio, so only a change far beyond any noise counts."""


def environment_beside(results: StudyResults, assessment: Assessment) -> Assessment | None:
    """Returns the environment's part, if the old commit is now far worse than it was."""
    verdict, precedent = assessment.verdict, assessment.precedent
    is_confirmed = verdict.outcome in ("regressed", "improved") and verdict.base
    if is_confirmed and precedent.last_seen:
        return _beside_a_short_history(assessment, precedent.last_seen)
    if not (is_confirmed and isinstance(assessment.suspicion, Step) and precedent.history):
        return None
    figures = verdict.value, verdict.ratio, precedent.level
    value, ratio, level = (each or 0.0 for each in figures)
    if min(value, ratio, level) <= 0:
        return None
    old_now, sign = value / ratio, worse_sign(verdict.better)
    is_beyond_noise = judge(precedent.history, [old_now], better=verdict.better).suspect
    if (old_now / level) ** sign < _GLARING or not is_beyond_noise:
        return None
    # A series that shares another's launches may be paired with a commit from before its level.
    wanted = (pc.field("commit") == verdict.base) & (pc.field("run_id") != verdict.run_id)
    wanted &= pc.field("purpose").isin(["history", "backfill"]) & ~pc.field("reference")
    rows = results.timeline.records(wanted & (pc.field("metric") == verdict.metric))
    then = [row.value for row in rows if row.series == verdict.series and row.value]
    if not then or size_of(statistics.median(then) / level) > size_of(old_now / level) / 3:
        return None
    return replace(assessment, suspicion=Environment(Comparison("regressed", old_now / level)))


def _beside_a_short_history(assessment: Assessment, seen: LastSeen) -> Assessment | None:
    verdict = assessment.verdict
    if not (verdict.value and verdict.ratio and verdict.commit):
        return None
    now = {verdict.base: verdict.value / verdict.ratio, verdict.commit: verdict.value}
    moved = seen.move_to([now.get(seen.commit)], verdict.better)
    if not moved or moved.outcome != "regressed":
        return None
    precedent = replace(assessment.precedent, good_run=seen.run_id)
    return replace(assessment, suspicion=Environment(moved), precedent=precedent)
