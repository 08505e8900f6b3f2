"""Measuring the suspects again, interleaved with their last good commit, until decided."""

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace

from scalewatch.analysis.paired import COMPARISON_LOOKS, FEWEST_PAIRS, LOOKS
from scalewatch.analysis.sequential import SCREENING_LAUNCHES
from scalewatch.analysis.verdicts import MIN_HISTORY
from scalewatch.clusters.submission import Job
from scalewatch.model.names import digest
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case
from scalewatch.results.environments import differences_since
from scalewatch.results.metrics import policy_of
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.launches import launch
from scalewatch.workflow.jobs.orders import Steps
from scalewatch.workflow.judge.assessments import (
    Assessment,
    load_detected,
    save_confirmed,
)
from scalewatch.workflow.judge.decisions import decide, launches_by_series, screened
from scalewatch.workflow.judge.detect import measured
from scalewatch.workflow.judge.lasting import resolve
from scalewatch.workflow.judge.relaunch import relaunch
from scalewatch.workflow.runs.plan import (
    PlannedJob,
    PlannedLaunch,
    interleave,
    launches_of,
    planned_job,
    with_companions,
)
from scalewatch.workflow.runs.run import Run


def confirm(run: Run, key: str) -> Steps:
    """Takes a job's suspects through the stages, each of which clears some at the least cost."""
    job = planned_job(run, key)
    first_look = measured(StudyResults(Store(run.home), run.study), run) if run.base else []
    assessments = yield from relaunch(run, job, load_detected(run))
    assessments = yield from _screen(run, job, assessments)
    settled = yield from settle(run, job, assessments, first_look)
    # A slowdown that slipped through looks just like a change of environment.
    doubted = {each.verdict.series for each in settled if _is_unexplained(run, each)}
    again = [
        replace(each.with_verdict(base=each.older), paired=True, gradual=True)
        if each.verdict.series in doubted
        else replace(each, suspect=False)
        for each in assessments
    ]
    second_opinions = yield from settle(run, job, again, [])
    settled += [each for each in second_opinions if each.verdict.outcome == "regressed"]
    here = [each for each in assessments if each.verdict.placement == job.placement]
    save_confirmed(run, key, [*here, *settled])
    with suppress(BudgetReachedError):  # A later run takes up what is left.
        yield from resolve(run, [doubt for each in here for doubt in each.doubts])


def _screen(
    run: Run, job: PlannedJob, assessments: Sequence[Assessment]
) -> Generator[Job, None, list[Assessment]]:
    """Launches the likely flukes again without the old commit, which clears most of them."""
    likely = [a for a in assessments if a.screen and a.verdict.placement == job.placement]
    cases = with_companions(run.study, job, [each.case for each in likely])
    launches = launches_of(run.study, run.commit, cases) * SCREENING_LAUNCHES
    rows: list[Measurement] = []
    if launches:
        with suppress(BudgetReachedError):  # The pairs meet the budget too, and say so.
            rows = yield from launch(run, f"screen-{job.key}", job.placement, launches, "confirm")
    found = launches_by_series(rows)
    return [
        screened(run.study, each, found[each.verdict.anywhere]) if each.screen else each
        for each in assessments
    ]


def _is_unexplained(run: Run, assessment: Assessment) -> bool:
    moved = assessment.environment
    if not (assessment.older and moved and moved.outcome == "regressed"):
        return False
    differences = differences_since(Store(run.home), assessment.verdict, assessment.good_run)
    return not differences.explain_a_change


def settle(
    run: Run,
    job: PlannedJob,
    assessments: Sequence[Assessment],
    first_look: Sequence[Measurement],
    looked: int = COMPARISON_LOOKS[0],
) -> Generator[Job, None, list[Assessment]]:
    """Decides a job's suspects. A comparison brings the rows of the `looked` first pairs."""
    count = sum(policy_of(run.study, each.verdict).worth_launches for each in assessments)
    share = 1 / max(1, len({each.verdict.placement for each in assessments if each.suspect}))
    purpose = run.purpose if run.base else "confirm"
    pending = _of_suspect_cases(run, job, assessments)
    subjects = sorted({(each.verdict.case, each.verdict.base or "") for each in pending})
    settled: list[Assessment] = []
    rows = list(first_look)
    # Without a history nothing is under suspicion: the first look only seeks a sign of change.
    has_history = any(len(each.history) >= MIN_HISTORY for each in pending if each.suspect)
    done = 0
    looks: tuple[int, ...] = LOOKS if has_history else (FEWEST_PAIRS, *LOOKS)
    if run.base:
        looks = (looked, *COMPARISON_LOOKS[1:])
    for pairs in looks:
        if pending and (done or not first_look):
            launches = _further_launches(run, job, pending, pairs - done)
            name = digest(job.key, subjects, pairs)
            try:
                rows += yield from launch(run, name, job.placement, launches, purpose, share=share)
            except BudgetReachedError as stop:
                return settled + [a.with_verdict(note=str(stop)) for a in pending if a.suspect]
        found, done = launches_by_series(rows), pairs
        decided = [decide(run.study, each, found[each.verdict.anywhere], count) for each in pending]
        going_on = {each.verdict.case for each in decided if each.suspect}
        pending = []
        for each in decided:
            is_open = each.verdict.outcome == "inconclusive" and not each.verdict.new_level
            (pending if is_open and each.verdict.case in going_on else settled).append(each)
    return settled + pending


def _of_suspect_cases(
    run: Run, job: PlannedJob, assessments: Sequence[Assessment]
) -> list[Assessment]:
    """Returns every series of the cases that have a suspect, each against that one's base."""
    here = [a for a in assessments if a.verdict.placement == job.placement and not a.failed]
    suspects = sorted((each for each in here if each.suspect), key=_weight)
    leading = {_launch_key(run, each.case): each for each in suspects}
    return [
        replace(
            each.with_verdict(base=lead.verdict.base),
            paired=lead.paired,
            gradual=lead.gradual,
            so_far=each.so_far if each.verdict.base == lead.verdict.base else None,
        )
        for each in here
        if (lead := leading.get(_launch_key(run, each.case)))
    ]


def _weight(suspect: Assessment) -> tuple[bool, float]:
    return suspect.paired, abs((suspect.verdict.ratio or 0) - 1)


def _launch_key(run: Run, case: Case) -> str:
    return case.benchmark if run.study.benchmark(case.benchmark).share_launch else case.to_json()


def _further_launches(
    run: Run, job: PlannedJob, pending: Sequence[Assessment], count: int
) -> list[PlannedLaunch]:
    launches = []
    suspects = [each for each in pending if each.suspect]
    for base, paired in dict.fromkeys((each.verdict.base, each.paired) for each in suspects):
        cases = [each.case for each in suspects if each.verdict.base == base]
        new = launches_of(run.study, run.commit, with_companions(run.study, job, cases))
        launches += interleave(new, base, count) if base and paired else new * count
    return launches
