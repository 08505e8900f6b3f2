"""Judging a run's measurements against their history. It only nominates suspects."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import pyarrow.compute as pc

from scalewatch.analysis.verdicts import MIN_HISTORY, judge
from scalewatch.model.identities import LaunchId
from scalewatch.model.records import Measurement, VerdictRecord
from scalewatch.model.series import Series
from scalewatch.results.causes import OF_THE_CODE
from scalewatch.results.flaky import Flakiness, flaky_cases
from scalewatch.results.metrics import policy_of, primary_of
from scalewatch.results.skips import newly_skipped
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.judge.assessments import (
    Assessment,
    Difference,
    NewFailure,
    NoValue,
    Precedent,
    Progress,
    save_detected,
)
from scalewatch.workflow.judge.baselines import Baseline, Past, read_past
from scalewatch.workflow.judge.glaring import last_seen
from scalewatch.workflow.judge.nomination import nominate
from scalewatch.workflow.measure.stages import measuring_order
from scalewatch.workflow.runs.plan import PlannedJob, plan
from scalewatch.workflow.runs.run import Run


def detect(run: Run) -> list[PlannedJob]:
    """Judges the run against its history, and returns the jobs that have suspects to confirm."""
    results = StudyResults(Store(run.rows_home), run.study)
    assessments = assess(results, run, measured(results, run))
    save_detected(run, assessments)
    placements = {each.verdict.placement for each in assessments if each.is_suspect or each.doubts}
    return [job for job in plan(run) if job.placement in placements]


def measured(results: StudyResults, run: Run) -> list[Measurement]:
    """Returns the stored outcome of every planned case, without the launches that confirm."""
    rows = results.timeline.records(pc.field("run_id") == run.id)
    planned = {measuring_order(run, job).fingerprint(run) for job in plan(run)}
    return [row for row in rows if _order_of(row.launch_id) in planned]


def _order_of(launch_id: str) -> str | None:
    launch = LaunchId.parse(launch_id)
    return launch.order if launch else None


def assess(results: StudyResults, run: Run, rows: Sequence[Measurement]) -> list[Assessment]:
    past = _past_of_base(run, rows) if run.base else read_past(results, run)
    skips = newly_skipped(results.timeline, rows, compared=bool(run.base))
    past = replace(past, last_passed=past.last_passed | skips)
    launches: dict[Series, list[Measurement]] = defaultdict(list)
    for row in rows:
        if not row.reference and (row.status != "skipped" or row.anywhere in skips):
            launches[row.series].append(row)
    launched = {series.anywhere for series in launches if series.testbed}
    parent = cache(lambda: run.mirror.parent(run.commit) if run.commit else None)
    flaky = cache(lambda: flaky_cases(results.timeline))
    branch = cache(lambda: _past_of_branch(run))
    assessments = []
    for series, found in launches.items():
        if series in launched:
            continue  # Some of its launches never started, and the others speak for it.
        verdict, baseline = _open_verdict(run, found), past.baseline(series)
        if verdict.value is None:
            assessments.append(_failure(run, verdict, found, past, flaky))
        elif run.base:
            compared = _against_commit(run, verdict, baseline, run.base)
            if run.traits.starts_small:
                backdrop = tuple(branch().baseline(series).values)
                compared = replace(
                    compared, precedent=replace(compared.precedent, backdrop=backdrop)
                )
            assessments.append(compared)
        elif len(baseline.points) < MIN_HISTORY:
            earlier = (p.commit for p in reversed(baseline.points) if p.commit != run.commit)
            base = (next(earlier, None) or parent()) if run.commit else None
            compared = _against_commit(run, verdict, baseline, base)
            assessments.append(_with_last_seen(results, compared, baseline))
        else:
            nominated = nominate(run.study, verdict, baseline)
            # Imported history may name commits that the repository does not have.
            known = results.timeline.ancestry.parents.keys()
            doubts = tuple(each for each in nominated.doubts if {each.base, each.commit} <= known)
            assessments.append(replace(nominated, doubts=doubts))
    return assessments


def _with_last_seen(results: StudyResults, compared: Assessment, baseline: Baseline) -> Assessment:
    """Lets a short history show a glaring change of speed, and has one launched again."""
    verdict, study = compared.verdict, results.study
    is_speed = verdict.metric in ("time", primary_of(study, verdict.benchmark))
    is_wanted = is_speed and policy_of(study, verdict).alert
    if not (is_wanted and (seen := last_seen(results, verdict.run_id, baseline))):
        return compared
    is_glaring = seen.commit == verdict.commit and seen.move_to([verdict.value], verdict.better)
    return replace(
        compared,
        progress="to launch" if is_glaring else compared.progress,
        precedent=replace(compared.precedent, last_seen=seen),
    )


def _past_of_branch(run: Run) -> Past:
    """Reads the history up to the branch's head, also for a run that is not stored with it."""
    history = StudyResults(Store(run.home), run.study)
    return read_past(history, run.model_copy(update={"commit": None}))


def _past_of_base(run: Run, rows: Sequence[Measurement]) -> Past:
    old = [row for row in rows if row.reference and row.metric == "time"]
    passed = {row.case_key: run.base for row in old if row.status == "ok"}
    return Past({}, {row.case_key for row in old} - passed.keys(), passed)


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
        skipped=all(row.status == "skipped" for row in launches),
        source=first.source,
        case=first.case,
        recorded_at=datetime.now(UTC),
    )


def _failure(
    run: Run,
    verdict: VerdictRecord,
    rows: Sequence[Measurement],
    past: Past,
    flaky: Callable[[], dict[Series, Flakiness]],
) -> Assessment:
    row = max(reversed(rows), key=lambda row: row.cause in OF_THE_CODE)
    case = verdict.case_key
    is_new = row.cause == "benchmark" and case not in past.failing
    verdict = replace(verdict, base=past.last_passed.get(case), note=row.error or row.status)
    if not is_new:
        return Assessment(verdict, NoValue(row.cause))
    is_launched_enough = run.base and not run.traits.starts_small
    progress: Progress = "settled" if is_launched_enough else "to launch"
    return Assessment(verdict, NewFailure(flaky().get(case, Flakiness())), progress)


def _against_commit(
    run: Run, verdict: VerdictRecord, baseline: Baseline, base: str | None
) -> Assessment:
    """Asks for launches beside an earlier commit, where the history cannot tell."""
    ratio = judge(baseline.values, [verdict.value], better=verdict.better).ratio
    note = "" if base else f"too little history: {len(baseline.points)} of {MIN_HISTORY} points"
    # A comparison has the first pairs of every series, and judges them at no further cost.
    is_wanted = run.base or policy_of(run.study, verdict).alert
    return Assessment(
        replace(verdict, base=base, ratio=ratio, note=note),
        Difference(),
        "to launch" if base and is_wanted else "settled",
        Precedent(tuple(baseline.values), baseline.level, verdict.value),
    )
