"""Turning a run's verdicts into findings: one for each kind, benchmark and metric."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from scalewatch.model.names import digest
from scalewatch.model.records import Finding, FindingKind
from scalewatch.results.environments import Differences, compiler_caveat, differences_since
from scalewatch.results.findings import ALERTS
from scalewatch.results.metrics import policy_of
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from scalewatch.workflow.judge.assessments import Assessment, Drift, NewFailure
from scalewatch.workflow.judge.decisions import STANDING_NOTE
from scalewatch.workflow.judge.details import scaling_detail
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.variants.scope import with_variants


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
        differences = _differences(store, worst)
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
            gradual=kind == "regression" and isinstance(worst.suspicion, Drift),
            ratio=measure.ratio,
            low=measure.low,
            high=measure.high,
            placements=tuple(p.label for p in sorted({a.verdict.placement for a in members})),
            detail=_detail(run.study, store, worst, assessments, differences),
            differences=tuple(differences.changed),
            recorded_at=datetime.now(UTC),
        )
        finding = with_variants(run.study, finding, members, assessments)
        found.append(Found(replace(finding, culprits=_culprits(run, finding)), members))
    return found


def _kind(run: Run, assessment: Assessment) -> FindingKind | None:
    if assessment.failed:
        if assessment.cause == "build":
            return "build_failure"
        return "failure" if isinstance(assessment.suspicion, NewFailure) else None
    if not policy_of(run.study, assessment.verdict).alert:
        return None
    if assessment.environment:
        return "environment"
    if assessment.so_far and assessment.verdict.note == STANDING_NOTE:
        return "regression"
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


def _differences(store: Store, worst: Assessment) -> Differences:
    """Compares the recorded conditions where no commit can explain the change."""
    if worst.failed or (worst.verdict.commit and not worst.environment):
        return Differences()
    return differences_since(store, worst.verdict, worst.precedent.good_run)


def _detail(
    study: Study,
    store: Store,
    worst: Assessment,
    assessments: Sequence[Assessment],
    differences: Differences,
) -> str:
    verdict = worst.verdict
    if worst.failed:
        return verdict.note
    if worst.environment:
        moved = sum(each.environment is not None for each in assessments)
        lead = f"{moved} series moved, most of all {verdict.metric} of {verdict.case_label}."
        return f"{lead}\n{differences.text}"
    scaling = scaling_detail(study, verdict, [each.verdict for each in assessments])
    return "\n".join(filter(None, [scaling, differences.text, compiler_caveat(store, verdict)]))
