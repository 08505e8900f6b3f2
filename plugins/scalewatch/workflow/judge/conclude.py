"""Storing a run's verdicts, and opening and closing findings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pyarrow.compute as pc

from scalewatch.analysis.paired import Comparison
from scalewatch.model.names import digest
from scalewatch.model.records import ChangeCheck, Finding, VerdictRecord
from scalewatch.model.series import Series
from scalewatch.results.flaky import flaky_cases
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.judge.assessments import Assessment, Drift, load_final
from scalewatch.workflow.judge.findings import Found, find
from scalewatch.workflow.judge.lasting import check_of
from scalewatch.workflow.judge.overlaps import grown, what_is_new
from scalewatch.workflow.judge.recovery import has_recovered
from scalewatch.workflow.judge.slow_nodes import SlowNodes
from scalewatch.workflow.runs.run import Run


def conclude(run: Run) -> list[str]:
    """Stores the run's verdicts and findings. Returns the ids of the findings to bisect."""
    store, study, assessments = Store(run.home), run.study.name, load_final(run)
    with store.lock(study):
        results = StudyResults(store, run.study)
        nodes = SlowNodes(results, run, assessments)
        assessments = [nodes.excuse(each) for each in assessments]
        on_branch = results.is_on_branch(run.kind, run.commit)
        earlier = [each for each in results.findings if on_branch and each.run_id != run.id]
        recovered = [
            _closed(run, each)
            for each in earlier
            if each.state == "open"
            and _is_later(results, run, each)
            and has_recovered(results, each, assessments)
        ]
        verdicts = {each.verdict.series: each.verdict for each in assessments}
        verdicts |= _still_regressed(results, run, earlier, verdicts)
        new, updated = nodes.findings(), []
        for found in find(store, run, assessments, on_branch):
            if _is_the_recovery(results, found, recovered):
                continue
            if finding := grown(found.finding, earlier, partial(_has_the_lead, results, found)):
                updated.append(finding)
            else:
                finding = what_is_new(
                    nodes.with_suspicion(found.finding, found.assessments), earlier
                )
                new += [finding] if finding.run_id == run.id else []
            for each in found.assessments:
                verdicts[each.verdict.series] = replace(each.verdict, finding=finding.id)
        if not on_branch:
            verdicts = {key: replace(each, new_level=False) for key, each in verdicts.items()}
        if name := _new_conclusion(results, run, assessments):
            withdrawn = _withdrawn(run, results.findings, new)
            store.append(study, name, [*updated, *recovered, *withdrawn, *new])
            store.append(study, name, _gradual_checks(run, assessments) if on_branch else [])
            rows = _with_failure_rates(results, run, verdicts.values())
            store.append(study, name, [replace(each, conclusion=name) for each in rows])
    store.compact()
    return [each.id for each in new if each.state == "open" and len(each.culprits) > 1]


def _has_the_lead(results: StudyResults, found: Found, other: Finding) -> bool:
    """Tells whether the series that gave the other finding its size was measured again."""
    leading = {each.series for each in results.verdicts_of(other.id)[:1]}
    return any(each.verdict.series in leading for each in found.assessments)


def _gradual_checks(run: Run, assessments: Sequence[Assessment]) -> list[ChangeCheck]:
    """Notes which series were held against their accepted level, so that it is done once."""
    return [
        replace(check_of(run, v, v.base, v.commit, found), gradual=True)
        for v in (
            each.verdict
            for each in assessments
            if isinstance(each.suspicion, Drift) and each.verdict.low
        )
        for found in [Comparison(v.outcome, v.ratio, v.low, v.high)]
        if not v.new_level
    ]


def _with_failure_rates(
    results: StudyResults, run: Run, verdicts: Iterable[VerdictRecord]
) -> list[VerdictRecord]:
    flaky = {k: each for k, each in flaky_cases(results.timeline).items() if run.id in each.runs}
    return [
        replace(each, failure_rate=found.rate, note=each.note or f"flaky: {found.text}")
        if (found := flaky.get(each.anywhere)) and each.value is not None
        else each
        for each in verdicts
    ]


def _new_conclusion(
    results: StudyResults, run: Run, assessments: Sequence[Assessment]
) -> str | None:
    """Names what the run now concludes. Returns None if it is what the run concluded last."""
    said = digest(run.id, [(a.verdict.value, a.verdict.outcome, a.cause) for a in assessments])
    stored = results.verdict_table(pc.field("run_id") == run.id, ["conclusion"])["conclusion"]
    last_said, _, count = (stored[-1].as_py() if len(stored) else "").partition("-")
    return None if last_said == said else f"{said}-{int(count or 0) + 1}"


def _is_later(results: StudyResults, run: Run, finding: Finding) -> bool:
    commits = results.timeline.ancestry.commits
    now, then = commits.get(run.commit or ""), commits.get(finding.commit or "")
    # A finding's commit has no position once a force-push has removed it.
    return not (now and then) or now.position >= then.position


def _still_regressed(
    results: StudyResults,
    run: Run,
    earlier: Sequence[Finding],
    verdicts: dict[Series, VerdictRecord],
) -> dict[Series, VerdictRecord]:
    """Carries a regression over to a later run of the same commit, which must not clear it."""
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
        for first in results.verdicts_of(finding.id)
        for series in [first.series]
        if run.commit and first.commit == run.commit and series in verdicts
        if verdicts[series].outcome == "unchanged" and not verdicts[series].new_level
    }


def _is_the_recovery(results: StudyResults, found: Found, recovered: Sequence[Finding]) -> bool:
    mended = {v.series for each in recovered for v in results.verdicts_of(each.id)}
    series = {each.verdict.series for each in found.assessments}
    return found.finding.kind == "improvement" and series <= mended


def _withdrawn(run: Run, known: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """Closes what this run found before it was cleared and measured afresh, but not now."""
    return [
        _closed(run, each)
        for each in known
        if each.run_id == run.id and each.state == "open" and each.id not in {f.id for f in new}
    ]


def _closed(run: Run, finding: Finding) -> Finding:
    return replace(
        finding,
        state="recovered",
        closed_by=run.commit,
        closed_in=run.id,
        recorded_at=datetime.now(UTC),
    )
