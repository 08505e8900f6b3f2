"""The steps that explain: a run's findings, or whatever a run of the kind `explain` compares."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.records import Explanation, Finding, VerdictRecord
from scalewatch.model.series import Case
from scalewatch.results.explanations import explanations_by_finding
from scalewatch.results.metrics import primary_of
from scalewatch.results.runs import COMPARISONS
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.bisect.target import cheapest
from scalewatch.workflow.explain.profiled import Setting, profile
from scalewatch.workflow.explain.rows import rows_of
from scalewatch.workflow.jobs.budget import stopping_at_the_budget
from scalewatch.workflow.jobs.orders import Steps
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.runs.plan import PlannedJob, plan
from scalewatch.workflow.runs.run import Run

log = logging.getLogger(__name__)

Comparison = tuple[Setting, Setting, Sequence[Case]]


def explain(run: Run) -> Steps:
    """Explains each planned case of a run: against its base, or else at its larger node count."""
    comparisons = comparisons_of(run)
    with stopping_at_the_budget(run):
        for done, comparison in enumerate(comparisons):
            yield from _explain(run, comparison, share=1 / (len(comparisons) - done))
    record(run)


def explain_findings(run: Run, only: Collection[str] | None = None) -> Steps:
    """Explains the slowdowns whose culprit the run has found, or those of them with these ids.

    It never raises for a profile that fails, since the finding stands without it.
    """
    for finding, verdict in findings_to_explain(run):
        if only is None or finding.id in only:
            commit = finding.culprits[0] if len(finding.culprits) == 1 else finding.commit
            old, new = (Setting(each, verdict.placement) for each in (finding.good_commit, commit))
            try:
                yield from _explain(
                    run, (old, new, [Case.from_json(verdict.case or "")]), finding.id
                )
            except (ScalewatchError, OSError) as error:
                log.warning("Finding %s is not explained: %s", finding.id, error)


def explanations_of(run: Run) -> list[Explanation]:
    stored = Store(run.home).records(Explanation, run.study.name, run_id=run.id)
    return list({(each.anywhere, each.finding): each for each in stored}.values())


def findings_to_explain(run: Run) -> list[tuple[Finding, VerdictRecord]]:
    """Lists the run's slowdowns that lack only an explanation, each with its cheapest series."""
    if not run.study.explain:
        return []
    record(run)
    results = StudyResults(Store(run.home), run.study)
    explained, found = explanations_by_finding(results.store, results.name), []
    for finding in results.findings:
        is_pinned = len(finding.culprits) == 1 or run.kind in COMPARISONS
        if (
            finding.kind == "regression"
            and finding.state in ("open", "noted")
            and is_pinned
            and finding.good_commit
            and finding.metric in ("time", primary_of(run.study, finding.benchmark or ""))
            and results.concerns(finding, results.run(run.id))
            and finding.id not in explained
            and (verdict := cheapest(results.verdicts_of(finding.id)))
        ):
            found.append((finding, verdict))
    return found


def comparisons_of(run: Run) -> list[Comparison]:
    jobs = plan(run)
    if run.base_variant:
        return [
            _against(run, j, Setting(run.commit, j.placement.under(run.base_variant))) for j in jobs
        ]
    if run.base:
        return [_against(run, job, Setting(run.base, job.placement)) for job in jobs]
    fewest = {job.placement: job for job in jobs if job.placement.nodes == min(run.nodes)}
    comparisons = []
    for job in jobs:
        smaller = fewest.get(replace(job.placement, nodes=min(run.nodes)))
        if smaller and smaller is not job:
            shared = PlannedJob(job.placement, tuple(c for c in job.cases if c in smaller.cases))
            comparisons += [_against(run, shared, Setting(run.commit, smaller.placement))]
    if not any(cases for _, _, cases in comparisons):
        counts = " and ".join(map(str, sorted(run.nodes)))
        raise InputError(f"study {run.study.name} has no case that runs on both {counts} nodes")
    return [each for each in comparisons if each[2]]


def _against(run: Run, job: PlannedJob, old: Setting) -> Comparison:
    return old, Setting(run.commit, job.placement), job.cases


def _explain(
    run: Run, comparison: Comparison, finding: str | None = None, share: float = 1.0
) -> Steps:
    old, new, cases = comparison
    store, study = Store(run.home), run.study.name
    for case in (yield from profile(run, old, new, cases, share)):
        explanation, stacks = rows_of(run, old, new, case, finding)
        store.append(study, explanation.id, stacks)
        store.append(study, explanation.id, [explanation])
