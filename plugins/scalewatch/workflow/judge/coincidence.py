"""Finding a worse environment that arrived together with a commit's own change.

The pairs see only the commit's part, and the baseline then starts again from the new level.
"""

import statistics
from dataclasses import replace

import pyarrow.compute as pc

from scalewatch.analysis.relative import size_of
from scalewatch.results.study import StudyResults
from scalewatch.workflow.judge.assessments import Assessment, Environment
from scalewatch.workflow.judge.glaring import LastSeen


def environment_beside(results: StudyResults, assessment: Assessment) -> Assessment | None:
    """Returns the environment's part, if the old commit is now worse than it was."""
    verdict, precedent, moved = assessment.verdict, assessment.precedent, assessment.base_moved
    if verdict.outcome not in ("regressed", "improved") or not verdict.base:
        return None
    if precedent.last_seen:
        return _beside_a_short_history(assessment, precedent.last_seen)
    if not (moved and precedent.level):
        return None
    # A series that shares another's launches may be paired with a commit from before its level.
    wanted = (pc.field("commit") == verdict.base) & (pc.field("run_id") != verdict.run_id)
    wanted &= pc.field("purpose").isin(["history", "backfill"]) & ~pc.field("reference")
    rows = results.timeline.records(wanted & (pc.field("metric") == verdict.metric))
    then = [row.value for row in rows if row.series == verdict.series and row.value]
    if not then or size_of(statistics.median(then) / precedent.level) > size_of(moved.ratio) / 3:
        return None
    return replace(assessment, suspicion=Environment(moved))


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
