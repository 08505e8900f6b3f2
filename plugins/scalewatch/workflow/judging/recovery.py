"""Telling when an open finding no longer holds."""

from collections.abc import Sequence

from scalewatch.model.records import Finding, VerdictRecord
from scalewatch.workflow.judging.assessments import Assessment
from scalewatch.workflow.judging.baselines import case_key

# The old level is known only roughly, so being nearly back counts.
_LEFT_OF_THE_STEP = 1 / 3


def has_recovered(
    finding: Finding, evidence: Sequence[VerdictRecord], assessments: Sequence[Assessment]
) -> bool:
    """`evidence` is the finding's verdicts, and `assessments` are those of a later commit."""
    if finding.kind == "build_failure":
        return any(each.verdict.testbed for each in assessments)
    check = _passes_again if finding.kind == "failure" else _is_back
    return bool(evidence) and all(check(verdict, assessments) for verdict in evidence)


def _passes_again(failed: VerdictRecord, assessments: Sequence[Assessment]) -> bool:
    # A suite that failed as a whole passes under its tests' names.
    same = [
        each
        for each in assessments
        if case_key(each.verdict) == case_key(failed)
        or (
            each.verdict.benchmark.startswith(f"{failed.benchmark}::")
            and each.verdict.placement == failed.placement
        )
    ]
    return bool(same) and not any(each.failed for each in same)


def _is_back(regressed: VerdictRecord, assessments: Sequence[Assessment]) -> bool:
    now = next((each for each in assessments if each.verdict.series == regressed.series), None)
    if now is None or now.verdict.value is None or regressed.value is None:
        return False
    old = regressed.value / regressed.ratio if regressed.ratio else 0.0
    levels = [now.level] if now.verdict.outcome == "unchanged" and not now.environment else []
    if now.verdict.outcome == "improved":
        # By the ratio as well, which still holds if the environment has changed in between.
        levels = [now.verdict.value, regressed.value * (now.verdict.ratio or 1)]
    step = regressed.value - old
    return any(level is not None and (level - old) / step < _LEFT_OF_THE_STEP for level in levels)
