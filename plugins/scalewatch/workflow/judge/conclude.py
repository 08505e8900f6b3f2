"""Storing a run's verdicts, and opening and closing findings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from scalewatch.model.names import digest
from scalewatch.model.records import Finding, VerdictRecord
from scalewatch.model.series import Series
from scalewatch.results.findings import current_findings
from scalewatch.results.timeline import commit_order
from scalewatch.store.store import Store
from scalewatch.workflow.judge.assessments import Assessment, load_final
from scalewatch.workflow.judge.baselines import stored_verdicts
from scalewatch.workflow.judge.findings import Found, find
from scalewatch.workflow.judge.overlaps import what_is_new
from scalewatch.workflow.judge.recovery import has_recovered
from scalewatch.workflow.runs.run import Run

Evidence = dict[str | None, dict[Series, VerdictRecord]]


def conclude(run: Run) -> list[str]:
    """The ids of the regressions that several commits could have caused."""
    store, study, assessments = Store(run.home), run.study.name, load_final(run)
    with store.lock(study):
        order = commit_order(store, study)
        positions = dict(zip(order["commit"], order["position"], strict=True))
        on_branch = run.kind == "history" and (run.commit is None or run.commit in positions)
        known = current_findings(store, study)
        earlier = [each for each in known if on_branch and each.run_id != run.id]
        evidence: Evidence = defaultdict(dict)
        for verdict in stored_verdicts(store, run, "finding"):
            evidence[verdict.finding].setdefault(verdict.series, verdict)
        accepted = {each.id for each in known if each.state == "accepted"}
        moves = [
            each
            for each in stored_verdicts(store, run, "new_level")
            if each.run_id != run.id and each.finding not in accepted
        ]

        recovered = [
            _closed(run, each)
            for each in earlier
            if each.state == "open"
            and _is_later(run, each, positions)
            and has_recovered(each, list(evidence[each.id].values()), assessments, moves)
        ]
        verdicts = {each.verdict.series: each.verdict for each in assessments}
        verdicts |= _still_regressed(run, earlier, evidence, verdicts)
        new = []
        for found in find(store, run, assessments, on_branch):
            if _is_the_recovery(found, recovered, evidence):
                continue
            finding = what_is_new(found.finding, earlier)
            new += [finding] if finding.run_id == run.id else []
            for each in found.assessments:
                verdicts[each.verdict.series] = replace(each.verdict, finding=finding.id)
        if not on_branch:
            verdicts = {key: replace(each, new_level=False) for key, each in verdicts.items()}

        name = _fingerprint(run, assessments)
        store.append(study, name, [*recovered, *_withdrawn(run, known, new), *new])
        store.append(study, name, verdicts.values())
    store.compact()
    return [
        each.id
        for each in new
        if each.kind == "regression" and each.state == "open" and len(each.culprits) > 1
    ]


def _fingerprint(run: Run, assessments: Sequence[Assessment]) -> str:
    """The same for a repeated step, and another once a task was cleared and measured afresh."""
    return digest(run.id, [(each.verdict.value, each.verdict.outcome) for each in assessments])


def _is_later(run: Run, finding: Finding, positions: dict[str, int]) -> bool:
    # A finding's commit has no position once a force-push has removed it.
    return positions.get(run.commit or "", 0) >= positions.get(finding.commit or "", -1)


def _still_regressed(
    run: Run, earlier: Sequence[Finding], evidence: Evidence, verdicts: dict[Series, VerdictRecord]
) -> dict[Series, VerdictRecord]:
    """Measuring a regressed commit again does not clear it."""
    return {
        series: replace(
            verdicts[series],
            outcome="regressed",
            finding=finding.id,
            **{name: getattr(first, name) for name in ("base", "ratio", "low", "high")},
            note=f"as confirmed by run {first.run_id}",
        )
        for finding in earlier
        if finding.kind == "regression" and finding.state == "open"
        for series, first in evidence[finding.id].items()
        if run.commit and first.commit == run.commit and series in verdicts
        if verdicts[series].outcome == "unchanged" and not verdicts[series].new_level
    }


def _is_the_recovery(found: Found, recovered: Sequence[Finding], evidence: Evidence) -> bool:
    mended = {series for each in recovered for series in evidence[each.id]}
    series = {each.verdict.series for each in found.assessments}
    return found.finding.kind == "improvement" and series <= mended


def _withdrawn(run: Run, known: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """What this run found before it was cleared and measured afresh, but not now."""
    return [
        _closed(run, each)
        for each in known
        if each.run_id == run.id and each.state == "open" and each.id not in {f.id for f in new}
    ]


def _closed(run: Run, finding: Finding) -> Finding:
    return replace(finding, state="recovered", closed_by=run.commit, recorded_at=datetime.now(UTC))
