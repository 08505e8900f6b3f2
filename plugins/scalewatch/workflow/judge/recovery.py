"""Telling when an open finding no longer holds."""

import math
from collections.abc import Sequence

from scalewatch.model.records import Finding, VerdictRecord
from scalewatch.model.series import declared_name
from scalewatch.results.failures import dropped_placement
from scalewatch.results.study import StudyResults
from scalewatch.study.study import Study
from scalewatch.workflow.judge.assessments import Assessment

# Ratios are known only roughly, so being nearly back counts.
_LEFT_OF_THE_STEP = 1 / 3


def has_recovered(
    results: StudyResults, finding: Finding, assessments: Sequence[Assessment]
) -> bool:
    """Tells whether a later run's assessments show that a finding no longer holds."""
    if finding.kind == "build_failure":
        built = {a.verdict.variant for a in assessments if not a.failed or a.cause == "benchmark"}
        return bool(built) and set(finding.variants).intersection(results.study.variants) <= built
    verdicts = results.verdicts_of(finding.id)
    # A variant that the study has dropped will never be measured again.
    verdicts = [v for v in verdicts if v.variant in results.study.variant_names] or verdicts
    if finding.kind == "failure":
        return bool(verdicts) and all(
            _passes_again(results.study, v, assessments) for v in verdicts
        )
    return bool(verdicts) and all(_is_back(v, assessments, _moves(results, v)) for v in verdicts)


def _moves(results: StudyResults, regressed: VerdictRecord) -> list[VerdictRecord]:
    """Returns the verdicts that were stored after that one, without the accepted ones."""
    accepted = {each.id for each in results.findings if each.state == "accepted"}
    later = results.turning_points[results.turning_points.index(regressed) + 1 :]
    return [each for each in later if each.finding not in accepted]


def _passes_again(study: Study, failed: VerdictRecord, assessments: Sequence[Assessment]) -> bool:
    """Tells whether the case passes, or else all that stands in its place.

    It may be gone: a mistyped parameter or placement, or a test file that did not import.
    """
    if dropped_placement(study, failed):
        name = declared_name(failed.benchmark)
        ran = [each for each in assessments if declared_name(each.verdict.benchmark) == name]
    else:
        ran = [each for each in assessments if each.verdict.suite_key == failed.suite_key]
    failing = {each.verdict.case_key for each in ran if each.failed}
    passed = {each.verdict.case_key for each in ran} - failing
    return failed.case_key in passed or bool(passed and not failing)


def _is_back(
    regressed: VerdictRecord, assessments: Sequence[Assessment], moves: Sequence[VerdictRecord]
) -> bool:
    series = regressed.series
    now = next((each for each in assessments if each.verdict.series == series), None)
    if now is None or now.verdict.value is None or regressed.value is None:
        return False
    if regressed.commit and now.verdict.commit == regressed.commit:
        return False
    moves = [each for each in moves if each.run_id != now.verdict.run_id]
    since = [
        each
        for each in (*moves, now.verdict)
        if each.series == series and each.new_level
        if each.finding != regressed.finding
    ]
    # A gradual finding's later verdicts give its total anew, and add nothing to the earlier ones.
    since = list({(each.finding or each.run_id, each.base): each for each in since}.values())
    ratios = [regressed.ratio or 0, *(v.ratio or 0 for v in since if v.outcome != "unchanged")]
    if since and min(ratios) > 0:
        # Paired ratios hold whatever the environment did in between.
        return math.log(math.prod(ratios)) / math.log(ratios[0]) < _LEFT_OF_THE_STEP
    # A cure that was only backfilled shows in the level, as does one of a figure at or below zero.
    levels = {"improved": now.verdict.value, "unchanged": now.precedent.level}
    level = levels.get(now.verdict.outcome)
    old = regressed.value / regressed.ratio if regressed.ratio else 0.0
    return level is not None and (level - old) / (regressed.value - old) < _LEFT_OF_THE_STEP
