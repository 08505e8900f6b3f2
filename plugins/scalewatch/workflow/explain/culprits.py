"""Finds the regressions that a run should explain by itself, and tells their findings why."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from scalewatch.model.records import Explanation, Finding, VerdictRecord
from scalewatch.results.metrics import primary_of
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.bisect.stages import Bisection
from scalewatch.workflow.bisect.target import cheapest
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class Culprit:
    finding: str | None
    """None where two refs were bisected without one."""
    good: str
    bad: str
    verdict: VerdictRecord
    """The affected series at its cheapest placement."""


def culprits_to_explain(run: Run) -> list[Culprit]:
    """Lists the regressions pinned on one commit or pull request that are not yet explained."""
    if not (run.study.explain and run.traits.explains_culprits):
        return []
    record(run)
    results = StudyResults(Store(run.home), run.study)
    findings = [
        each
        for each in results.findings
        if each.kind == "regression"
        and each.state in ("open", "noted")
        and results.concerns(each, results.run(run.id))
    ]
    found = [_of_finding(run, results, each) for each in findings if not each.explanation]
    if run.files.bisection.exists():
        ended = Bisection.of(run)
        is_told = any(list(each.culprits) == ended.culprits for each in findings)
        is_slower = ended.kind == "regression" and len(ended.culprits) == 1
        if ended.target and ended.good and is_slower and not is_told:
            found.append(Culprit(None, ended.good, ended.culprits[0], ended.target))
    return [each for each in found if each and _can_be_profiled(run, each.verdict)]


def add_to_finding(run: Run, explanation: Explanation) -> None:
    store, study = Store(run.home), run.study.name
    with store.lock(study):
        if finding := StudyResults(store, run.study).finding(explanation.finding or ""):
            now = datetime.now(UTC)
            explained = replace(finding, explanation=explanation.summary, recorded_at=now)
            store.append(study, explanation.id, [explained])


def _of_finding(run: Run, results: StudyResults, finding: Finding) -> Culprit | None:
    verdict = cheapest(results.verdicts_of(finding.id))
    bad = finding.culprits[0] if len(finding.culprits) == 1 else None
    if run.pull_request is not None:
        bad = finding.commit
    if not (verdict and verdict.case and bad and finding.good_commit):
        return None
    return Culprit(finding.id, finding.good_commit, bad, verdict)


def _can_be_profiled(run: Run, verdict: VerdictRecord) -> bool:
    return verdict.metric in ("time", "memory", primary_of(run.study, verdict.benchmark))
