"""Telling when an open finding no longer holds."""

import math
from collections.abc import Sequence

from scalewatch.model.records import Finding, VerdictRecord
from scalewatch.workflow.judge.assessments import Assessment
from scalewatch.workflow.judge.baselines import case_key, suite_key

# Ratios are known only roughly, so being nearly back counts.
_LEFT_OF_THE_STEP = 1 / 3


def has_recovered(
    finding: Finding,
    evidence: Sequence[VerdictRecord],
    assessments: Sequence[Assessment],
    moves: Sequence[VerdictRecord],
) -> bool:
    """`evidence` is the finding's verdicts, and `assessments` are those of a later run.

    `moves` are the verdicts that have moved a baseline, without the accepted ones.
    """
    if finding.kind == "build_failure":
        return any(each.verdict.testbed for each in assessments)
    if finding.kind == "failure":
        return bool(evidence) and all(_passes_again(each, assessments) for each in evidence)
    return bool(evidence) and all(_is_back(each, assessments, moves) for each in evidence)


def _passes_again(failed: VerdictRecord, assessments: Sequence[Assessment]) -> bool:
    """What failed may have no name now, as when it was a test file that did not import."""
    suite = suite_key(failed)
    ran = [each for each in assessments if suite_key(each.verdict) == suite]
    failing = {case_key(each.verdict) for each in ran if each.failed}
    passed = {case_key(each.verdict) for each in ran} - failing
    return case_key(failed) in passed or bool(passed and not failing)


def _is_back(
    regressed: VerdictRecord, assessments: Sequence[Assessment], moves: Sequence[VerdictRecord]
) -> bool:
    series = regressed.series
    now = next((each for each in assessments if each.verdict.series == series), None)
    if now is None or now.verdict.value is None or regressed.value is None:
        return False
    if regressed.commit and now.verdict.commit == regressed.commit:
        return False
    since = [
        each
        for each in (*moves, now.verdict)
        if each.series == series and each.new_level and each.recorded_at > regressed.recorded_at
        if each.finding != regressed.finding
    ]
    ratios = [regressed.ratio or 0, *(v.ratio or 0 for v in since if v.outcome != "unchanged")]
    if since and min(ratios) > 0:
        # Paired ratios hold whatever the environment did in between.
        return math.log(math.prod(ratios)) / math.log(ratios[0]) < _LEFT_OF_THE_STEP
    # A cure that was only backfilled shows in the level, as does one of a figure at or below zero.
    levels = {"improved": now.verdict.value, "unchanged": now.level}
    level = levels.get(now.verdict.outcome)
    old = regressed.value / regressed.ratio if regressed.ratio else 0.0
    return level is not None and (level - old) / (regressed.value - old) < _LEFT_OF_THE_STEP
