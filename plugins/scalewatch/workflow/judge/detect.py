"""Judging a run's measurements against their history. It only nominates suspects."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from scalewatch.analysis.verdicts import MIN_HISTORY, judge
from scalewatch.model.records import Measurement, Outcome, VerdictRecord
from scalewatch.model.series import Series
from scalewatch.store.store import Store
from scalewatch.workflow.judge.assessments import Assessment, policy_of, save_detected
from scalewatch.workflow.judge.baselines import Baseline, Past, case_key, read_past
from scalewatch.workflow.measure.collect import measured
from scalewatch.workflow.runs.plan import PlannedJob, plan
from scalewatch.workflow.runs.run import Run


def detect(run: Run) -> list[PlannedJob]:
    """The jobs that have suspects to confirm."""
    # Old commits are news to nobody: their changes show in the report, and raise no alert.
    assessments = [] if run.kind == "backfill" else assess(run, measured(run))
    save_detected(run, assessments)
    placements = {each.verdict.placement for each in assessments if each.suspect}
    return [job for job in plan(run) if job.placement in placements]


def assess(run: Run, rows: Sequence[Measurement]) -> list[Assessment]:
    past = _past_of_base(run, rows) if run.base else read_past(Store(run.home), run)
    launches: dict[Series, list[Measurement]] = defaultdict(list)
    for row in rows:
        if not row.reference and row.status != "skipped":
            launches[row.series].append(row)
    parent = cache(lambda: run.mirror.parent(run.commit) if run.commit else None)
    assessments = []
    for series, found in launches.items():
        verdict, baseline = _open_verdict(run, found), past.baseline(series)
        if verdict.value is None:
            assessments.append(_failure(verdict, found[-1], past))
        elif run.base:
            assessments.append(_against_commit(run, verdict, baseline, run.base))
        elif len(baseline.points) < MIN_HISTORY:
            earlier = (p.commit for p in reversed(baseline.points) if p.commit != run.commit)
            base = (next(earlier, None) or parent()) if run.commit else None
            assessments.append(_against_commit(run, verdict, baseline, base))
        else:
            assessments.append(_against_history(run, verdict, baseline))
    return assessments


def _past_of_base(run: Run, rows: Sequence[Measurement]) -> Past:
    old = [row for row in rows if row.reference and row.metric == "time"]
    passed = {case_key(row): run.base for row in old if row.status == "ok"}
    return Past({}, {case_key(row) for row in old} - passed.keys(), passed)


def _open_verdict(run: Run, launches: Sequence[Measurement]) -> VerdictRecord:
    values = [row.value for row in launches if row.value is not None]
    first = launches[0]
    return VerdictRecord(
        **first.key(),
        run_id=run.id,
        commit=run.commit,
        base=None,
        outcome="inconclusive",
        value=statistics.median(values) if values else None,
        unit=first.unit,
        better=first.better,
        ratio=None,
        launches=len(launches),
        source=first.source,
        case=first.case,
        recorded_at=datetime.now(UTC),
    )


def _failure(verdict: VerdictRecord, row: Measurement, past: Past) -> Assessment:
    case = case_key(verdict)
    # Without a testbed it was never launched, which is no fault of the case's.
    is_new = row.testbed is not None and case not in past.failing
    verdict = replace(verdict, base=past.last_passed.get(case), note=row.error or row.status)
    return Assessment(verdict, failed=True, newly_failed=is_new)


def _against_commit(
    run: Run, verdict: VerdictRecord, baseline: Baseline, base: str | None
) -> Assessment:
    """Where the history cannot tell, launches of an earlier commit must."""
    ratio = judge(baseline.values, [verdict.value], better=verdict.better).ratio
    note = "" if base else f"too little history: {len(baseline.points)} of {MIN_HISTORY} points"
    return Assessment(
        replace(verdict, base=base, ratio=ratio, note=note),
        suspect=base is not None and policy_of(run.study, verdict).worth_launches,
        paired=base is not None,
        level=baseline.level,
    )


def _against_history(run: Run, verdict: VerdictRecord, baseline: Baseline) -> Assessment:
    assert verdict.value is not None
    policy, history, new = policy_of(run.study, verdict), baseline.values, [verdict.value]
    judged = judge(history, new, better=verdict.better, tolerance=policy.tolerance)
    ratio, stands_out = judged.ratio, judged.suspect
    level = verdict.value / ratio if ratio else baseline.level or 0.0
    good = baseline.last_good(verdict.value, level) if stands_out else baseline.points[-1]
    outcome: Outcome = "inconclusive" if stands_out else "unchanged"
    return Assessment(
        replace(verdict, base=good.commit, ratio=ratio, outcome=outcome),
        suspect=stands_out and policy.worth_launches,
        paired=good.commit != run.commit,
        older=baseline.older_than(good) if stands_out else None,
        history=tuple(history),
        level=level,
        good_run=good.run_id,
    )
