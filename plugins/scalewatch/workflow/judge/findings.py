"""Turning a run's verdicts into findings: one for each kind, benchmark and metric."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from scalewatch.analysis.relative import size_of
from scalewatch.model.names import digest
from scalewatch.model.records import Finding, FindingKind
from scalewatch.results.environments import (
    Differences,
    compiler_caveat,
    differences_since,
    packages_of_failure,
    packages_of_pair,
)
from scalewatch.results.metrics import policy_of, primary_of
from scalewatch.results.study import StudyResults
from scalewatch.results.tracebacks import with_other_errors
from scalewatch.study.study import Study
from scalewatch.workflow.judge.assessments import Assessment, Drift, NewFailure
from scalewatch.workflow.judge.details import scaling_detail
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.variants.scope import with_variants


@dataclass(frozen=True)
class Found:
    finding: Finding
    assessments: Sequence[Assessment]


class _Topic(NamedTuple):
    """What the series of one finding share. A broken build or the environment touches them all."""

    kind: FindingKind
    benchmark: str | None = None
    metric: str | None = None
    is_worse: bool = True
    skipped: bool = False


def find(results: StudyResults, run: Run, assessments: Sequence[Assessment]) -> list[Found]:
    groups: dict[_Topic, list[Assessment]] = defaultdict(list)
    for each in assessments:
        if topic := _topic_of(run.study, each):
            groups[topic].append(each)
    return [
        Found(_finding(results, run, topic, members, assessments), members)
        for topic, members in groups.items()
    ]


def _topic_of(study: Study, assessment: Assessment) -> _Topic | None:
    verdict = assessment.verdict
    if assessment.failed:
        if assessment.cause == "build":
            return _Topic("build_failure")
        failure = _Topic("failure", verdict.benchmark, verdict.metric, skipped=verdict.skipped)
        return failure if isinstance(assessment.suspicion, NewFailure) else None
    if not policy_of(study, verdict).alert:
        return None
    if assessment.environment:
        return _Topic("environment", is_worse=assessment.environment.outcome == "regressed")
    is_a_new_total = assessment.so_far and verdict.outcome == "inconclusive" and verdict.new_level
    if verdict.outcome == "regressed" or is_a_new_total:
        return _Topic("regression", verdict.benchmark, verdict.metric)
    if verdict.outcome == "improved":
        return _Topic("improvement", verdict.benchmark, verdict.metric, is_worse=False)
    return None


def _finding(
    results: StudyResults,
    run: Run,
    topic: _Topic,
    members: Sequence[Assessment],
    assessments: Sequence[Assessment],
) -> Finding:
    lead = max(members, key=lambda each: _weight(run.study, each))
    verdict, size = lead.verdict, lead.environment or lead.verdict
    differences = _differences(results, lead)
    if lead.failed:
        errors = [(each.verdict, each.verdict.note) for each in members]
        detail = f"{with_other_errors(verdict.note, errors)}\n{differences.text}".rstrip()
    elif lead.environment:
        detail = f"{_what_moved(run.study, lead, len(members), topic.is_worse)}\n{differences.text}"
    else:
        verdicts = list({each.verdict.series: each.verdict for each in assessments}.values())
        scaling = scaling_detail(run.study, verdict, verdicts)
        caveat = compiler_caveat(results.timeline, verdict)
        detail = "\n".join(filter(None, [scaling, differences.text, caveat]))
    is_open = topic.is_worse and results.is_on_branch(run.traits.stored_as, run.commit)
    finding = Finding(
        study=run.study.name,
        id=digest(run.study.name, run.id, *topic, length=8),
        run_id=run.id,
        kind=topic.kind,
        state="open" if is_open else "noted",
        benchmark=topic.benchmark,
        metric=verdict.metric if lead.environment else topic.metric,
        commit=run.commit,
        good_commit=verdict.base,
        culprits=() if lead.environment else _candidates(run, verdict.base),
        onset=_onset(topic, lead, members),
        gradual=topic.kind == "regression" and isinstance(lead.suspicion, Drift),
        skipped=topic.skipped,
        ratio=size.ratio,
        low=size.low,
        high=size.high,
        placements=tuple(p.label for p in sorted({a.verdict.placement for a in members})),
        detail=detail,
        differences=tuple(differences.changed),
        recorded_at=datetime.now(UTC),
    )
    return with_variants(run.study, finding, members, assessments)


def _weight(study: Study, assessment: Assessment) -> tuple[bool, float]:
    """Orders a finding's series. Speed goes first, and a change without a ratio is the largest."""
    ratio = (assessment.environment or assessment.verdict).ratio
    return _is_speed(study, assessment), size_of(ratio)


def _is_speed(study: Study, assessment: Assessment) -> bool:
    verdict = assessment.verdict
    return verdict.metric in ("time", primary_of(study, verdict.benchmark))


def _candidates(run: Run, good: str | None) -> tuple[str, ...]:
    if not (run.commit and good):
        return ()
    return tuple(each.commit for each in run.mirror.first_parents(run.commit, good))


def _onset(topic: _Topic, lead: Assessment, members: Sequence[Assessment]) -> str:
    if topic.kind == "failure":
        return digest(sorted({repr(each.verdict.case_key) for each in members}))
    return lead.precedent.good_run or ""


def _differences(results: StudyResults, lead: Assessment) -> Differences:
    """Compares the recorded conditions, or the packages where a commit made the change."""
    verdict = lead.verdict
    if lead.failed:
        installs = lead.cause == "benchmark" and results.study.installs_packages(verdict.variant)
        return packages_of_failure(results.timeline, verdict) if installs else Differences()
    if verdict.commit and not lead.environment:
        return packages_of_pair(results.timeline, verdict)
    return differences_since(results.timeline, verdict, lead.precedent.good_run)


def _what_moved(study: Study, lead: Assessment, count: int, is_worse: bool) -> str:
    worse, better = ("slower", "faster") if _is_speed(study, lead) else ("worse", "better")
    return (
        f"{count} series got {worse if is_worse else better}, "
        f"most of all {lead.verdict.metric} of {lead.verdict.case_label}."
    )
