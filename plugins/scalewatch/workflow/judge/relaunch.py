"""Launching a case again that has newly failed, since one failure may be chance."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from scalewatch.analysis.sequential import failures_needed
from scalewatch.clusters.submission import Job
from scalewatch.model.records import Measurement
from scalewatch.model.wording import short
from scalewatch.results.failures import is_pass, recurrences
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.launches import launch
from scalewatch.workflow.judge.assessments import Assessment
from scalewatch.workflow.judge.detect import assess
from scalewatch.workflow.runs.plan import (
    PlannedJob,
    PlannedLaunch,
    interleave,
    launches_of,
    with_companions,
)
from scalewatch.workflow.runs.run import Run

_OLD_FAILURES_TO_EXCUSE = 2


@dataclass
class _Retrial:
    """Counts a failed case's further launches, at the run's commit and at the last good one."""

    failure: Assessment
    case_count: int
    failed: int = 1
    old_failed: int = 0
    old_passed: int = 0
    passing: list[Measurement] = field(default_factory=list)
    stopped: str = ""

    @property
    def base(self) -> str | None:
        verdict = self.failure.verdict
        return verdict.base if verdict.base != verdict.commit else None

    @property
    def wanted(self) -> int:
        if self.passing or self.stopped:
            return 0
        if self.failed == 1:
            return 1
        failed, launches = self.failure.flaky
        if self.old_passed:
            failed, launches = (
                failed + self.old_failed,
                launches + self.old_failed + self.old_passed,
            )
        is_unclear = not self.old_passed and 0 < self.old_failed < _OLD_FAILURES_TO_EXCUSE
        return max(failures_needed(failed, launches, self.case_count) - self.failed, is_unclear)

    def add(self, rows: Sequence[Measurement]) -> None:
        verdict = self.failure.verdict
        old_failed, old_passed = recurrences(verdict, [row for row in rows if row.reference])
        self.old_failed += len(old_failed)
        self.old_passed += len(old_passed)
        failed, passed = recurrences(verdict, [row for row in rows if not row.reference])
        self.failed += len(failed)
        self.passing = [row for row in rows if row.launch_id in passed and is_pass(row, verdict)]
        if not (failed or passed):
            self.stopped = next((row.error for row in rows if row.error), "no result")

    def as_failure(self) -> Assessment:
        failure = replace(self.failure, suspect=False)
        note = failure.verdict.note
        if self.old_failed >= _OLD_FAILURES_TO_EXCUSE and not self.old_passed:
            excuse = (
                f"No commit is to blame: {short(self.base or '')} passed before, and fails now."
            )
            return failure.with_verdict(base=None, note=f"{note}\n{excuse}")
        if self.stopped and self.failed == 1:
            return failure.with_verdict(note=f"{note}\nIt was not launched again: {self.stopped}")
        return failure.with_verdict(launches=self.failed)


def relaunch(
    run: Run, job: PlannedJob, assessments: Sequence[Assessment]
) -> Generator[Job, None, list[Assessment]]:
    """Returns the assessments, in which a case that passes after all is judged by its figures."""
    case_count = len({each.verdict.case_key for each in assessments})
    retrials = [
        _Retrial(each, case_count)
        for each in assessments
        if each.failed and each.suspect and each.verdict.placement == job.placement
    ]
    if not retrials:
        return list(assessments)
    for turn in count():
        if not (pending := [each for each in retrials if each.wanted]):
            break
        launches = _launches(run, job, pending, paired=turn > 0)
        try:
            rows = yield from launch(
                run, f"again-{job.key}-{turn}", job.placement, launches, "confirm"
            )
        except BudgetReachedError as stop:
            for each in pending:
                each.stopped = str(stop)
        else:
            for each in pending:
                each.add(rows)
    found = {each.verdict.series: each for each in assessments}
    for each in retrials:
        del found[each.failure.verdict.series]
        if not each.passing:
            found[each.failure.verdict.series] = each.as_failure()
    if passing := [row for each in retrials for row in each.passing]:
        for new in assess(StudyResults(Store(run.home), run.study), run, passing):
            found.setdefault(new.verdict.series, new)
    return list(found.values())


def _launches(
    run: Run, job: PlannedJob, pending: Sequence[_Retrial], *, paired: bool
) -> list[PlannedLaunch]:
    launches = []
    for base, wanted in dict.fromkeys((each.base, each.wanted) for each in pending):
        cases = [
            each.failure.case for each in pending if (each.base, each.wanted) == (base, wanted)
        ]
        new = launches_of(run.study, run.commit, with_companions(run.study, job, cases))
        launches += interleave(new, base, wanted) if base and paired else new * wanted
    return launches
