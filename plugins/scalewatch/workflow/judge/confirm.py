"""Measuring the suspects again, interleaved with their last good commit, until decided."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import pairwise

from scalewatch.analysis.paired import COMPARISON_LOOKS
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
from scalewatch.workflow.judge.decisions import decide, launches_by_series
from scalewatch.workflow.judge.detect import measured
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
    job, detected = planned_job(run, key), load_detected(run)
    first_look = measured(StudyResults(Store(run.home), run.study), run) if run.base else []
    settled = yield from settle(run, job, detected, first_look)
    # A slowdown that slipped through once looks just like a change of environment.
    doubted = {each.verdict.series for each in settled if _is_unexplained(run, each)}
    again = [
        replace(each.with_verdict(base=each.older), paired=True)
        if each.verdict.series in doubted
        else replace(each, suspect=False)
        for each in detected
    ]
    second_opinions = yield from settle(run, job, again, [])
    settled += [each for each in second_opinions if each.verdict.outcome == "regressed"]
    save_confirmed(run, key, settled)


def _is_unexplained(run: Run, assessment: Assessment) -> bool:
    moved = assessment.environment
    if not (assessment.older and moved and moved.outcome == "regressed"):
        return False
    differences = differences_since(Store(run.home), assessment.verdict, assessment.good_run)
    return not differences.explain_a_change


def settle(
    run: Run, job: PlannedJob, assessments: Sequence[Assessment], first_look: Sequence[Measurement]
) -> Generator[Job, None, list[Assessment]]:
    """Decide the job's suspects. A comparison brings the rows of its first look along."""
    count = sum(policy_of(run.study, each.verdict).worth_launches for each in assessments)
    share = 1 / max(1, len({each.verdict.placement for each in assessments if each.suspect}))
    purpose = run.purpose if run.base else "confirm"
    pending = _of_suspect_cases(run, job, assessments)
    subjects = sorted({(each.verdict.case, each.verdict.base or "") for each in pending})
    settled: list[Assessment] = []
    rows = list(first_look)
    for done, pairs in pairwise((0, *COMPARISON_LOOKS)):
        if pending and (done or not first_look):
            launches = _further_launches(run, job, pending, pairs - done)
            name = digest(job.key, subjects, pairs)
            try:
                rows += yield from launch(run, name, job.placement, launches, purpose, share=share)
            except BudgetReachedError as stop:
                return settled + [a.with_verdict(note=str(stop)) for a in pending if a.suspect]
        found = launches_by_series(rows)
        decided = [decide(run.study, each, found[each.verdict.anywhere], count) for each in pending]
        going_on = {each.verdict.case for each in decided if each.suspect}
        pending = []
        for each in decided:
            undecided = each.verdict.outcome == "inconclusive" and each.verdict.case in going_on
            (pending if undecided else settled).append(each)
    return settled + pending


def _of_suspect_cases(
    run: Run, job: PlannedJob, assessments: Sequence[Assessment]
) -> list[Assessment]:
    """Returns every series of the cases that have a suspect, each against that one's base."""
    here = [a for a in assessments if a.verdict.placement == job.placement and not a.failed]
    suspects = sorted((each for each in here if each.suspect), key=_weight)
    leading = {_launch_key(run, each.case): each for each in suspects}
    return [
        replace(each.with_verdict(base=lead.verdict.base), paired=lead.paired)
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
