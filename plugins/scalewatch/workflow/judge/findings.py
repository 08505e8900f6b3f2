"""Turning a run's verdicts into findings: one for each kind, benchmark and metric."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from scalewatch.model.names import digest
from scalewatch.model.records import Finding, FindingKind
from scalewatch.results.findings import ALERTS
from scalewatch.results.metrics import policy_of
from scalewatch.store.store import Store
from scalewatch.workflow.judge.assessments import Assessment
from scalewatch.workflow.judge.details import environment_detail, scaling_detail
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class Found:
    finding: Finding
    assessments: Sequence[Assessment]


def find(store: Store, run: Run, assessments: Sequence[Assessment], on_branch: bool) -> list[Found]:
    groups: dict[tuple[FindingKind, str | None, str | None], list[Assessment]] = defaultdict(list)
    for each in assessments:
        if kind := _kind(run, each):
            # One change of environment, or one broken build, touches every benchmark.
            whole = kind in ("environment", "build_failure")
            benchmark = None if whole else each.verdict.benchmark
            groups[kind, benchmark, None if whole else each.verdict.metric].append(each)
    found = []
    for (kind, benchmark, metric), members in groups.items():
        worst = max(members, key=_size)
        measure = worst.environment or worst.verdict
        finding = Finding(
            study=run.study.name,
            id=digest(run.study.name, run.id, kind, benchmark, metric, length=8),
            run_id=run.id,
            kind=kind,
            state="open" if on_branch and kind in ALERTS else "noted",
            benchmark=benchmark,
            metric=metric,
            commit=run.commit,
            good_commit=worst.verdict.base,
            ratio=measure.ratio,
            low=measure.low,
            high=measure.high,
            placements=tuple(p.label for p in sorted({a.verdict.placement for a in members})),
            detail=_detail(store, kind, worst, assessments),
            recorded_at=datetime.now(UTC),
        )
        found.append(Found(replace(finding, culprits=_culprits(run, finding)), members))
    return found


def _kind(run: Run, assessment: Assessment) -> FindingKind | None:
    if assessment.failed:
        if assessment.cause == "build":
            return "build_failure"
        return "failure" if assessment.newly_failed else None
    if not policy_of(run.study, assessment.verdict).alert:
        return None
    if assessment.environment:
        return "environment"
    kinds: dict[str, FindingKind] = {"regressed": "regression", "improved": "improvement"}
    return kinds.get(assessment.verdict.outcome)


def _size(assessment: Assessment) -> float:
    ratio = (assessment.environment or assessment.verdict).ratio
    return max(ratio, 1 / ratio) if ratio and ratio > 0 else float("inf")


def _culprits(run: Run, finding: Finding) -> tuple[str, ...]:
    if finding.kind == "environment" or not run.commit or not finding.good_commit:
        return ()
    between = run.mirror.first_parents(run.commit, finding.good_commit)
    return tuple(each.commit for each in between)


def _detail(
    store: Store, kind: FindingKind, worst: Assessment, assessments: Sequence[Assessment]
) -> str:
    verdict = worst.verdict
    if worst.failed:
        return verdict.note
    if kind == "environment":
        moved = sum(each.environment is not None for each in assessments)
        lead = f"{moved} series moved, most of all {verdict.metric} of {verdict.case_label}."
        return f"{lead}\n{environment_detail(store, verdict, worst.good_run)}"
    detail = scaling_detail(verdict, [each.verdict for each in assessments])
    if verdict.commit is None:  # Only what is installed can explain it.
        return f"{detail}\n{environment_detail(store, verdict, worst.good_run)}".strip()
    return detail
