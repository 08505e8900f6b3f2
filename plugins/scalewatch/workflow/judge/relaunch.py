"""Launching a case again that has newly failed, since one failure may be chance."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

from scalewatch.analysis.sequential import failures_needed
from scalewatch.clusters.submission import Job
from scalewatch.model.records import Measurement
from scalewatch.model.wording import short
from scalewatch.results.failures import is_pass, recurrences
from scalewatch.results.flaky import Flakiness
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.turns import (
    Answers,
    LaunchRequest,
    all_rows,
    beside,
    requests_for,
    until_decided,
)
from scalewatch.workflow.judge.assessments import Assessment, NewFailure
from scalewatch.workflow.judge.detect import assess
from scalewatch.workflow.runs.plan import (
    PlannedJob,
)
from scalewatch.workflow.runs.run import Run

_OLD_FAILURES_TO_EXCUSE = 2


@dataclass
class _Retrial:
    """Counts a failed case's further launches, at the run's commit and at the last good one."""

    failure: Assessment
    flakiness: Flakiness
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
        failed, launches = self.flakiness.failed, self.flakiness.launches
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
        failure = self.failure.settled()
        note = failure.verdict.note
        if self.old_failed >= _OLD_FAILURES_TO_EXCUSE and not self.old_passed:
            excuse = (
                f"No commit is to blame: {short(self.base or '')} passed before, and fails now."
            )
            return failure.with_verdict(base=None, note=f"{note}\n{excuse}")
        if self.stopped and self.failed == 1:
            return failure.with_verdict(note=f"{note}\nIt was not launched again: {self.stopped}")
        return failure.with_verdict(launches=self.failed)


@dataclass
class _Retrials:
    run: Run
    retrials: Sequence[_Retrial]

    def requests(self) -> list[LaunchRequest]:
        requests = []
        purpose = self.run.traits.purpose if self.run.base else "confirm"
        for each in self.retrials:
            if each.wanted:
                # Most flukes pass at the second try, for which the old commit need not be built.
                base, failure = each.base if each.failed > 1 else None, each.failure
                sides = beside(base, self.run.commit, failure.verdict.placement)
                requests += requests_for(
                    self.run,
                    sides,
                    [failure.case],
                    each.wanted,
                    purpose,
                    "a failure may be chance",
                )
        return requests

    def hear(self, answers: Answers) -> None:
        rows = all_rows(answers)
        for each in self.retrials:
            if each.wanted:
                each.add(rows)


def relaunch(
    run: Run, job: PlannedJob, assessments: Sequence[Assessment]
) -> Generator[Job, None, list[Assessment]]:
    """Returns the assessments, in which a case that passes after all is judged by its figures."""
    case_count = len({each.verdict.case_key for each in assessments})
    retrials = [
        _Retrial(each, each.suspicion.flakiness, case_count)
        for each in assessments
        if isinstance(each.suspicion, NewFailure) and each.is_suspect
        if each.verdict.placement == job.placement
    ]
    if not retrials:
        return list(assessments)
    try:
        yield from until_decided(run, "again", _Retrials(run, retrials))
    except BudgetReachedError as stop:
        for each in retrials:
            each.stopped = str(stop) if each.wanted else each.stopped
    found = {each.verdict.series: each for each in assessments}
    for each in retrials:
        del found[each.failure.verdict.series]
        if not each.passing:
            found[each.failure.verdict.series] = each.as_failure()
    if passing := [row for each in retrials for row in each.passing]:
        for new in assess(StudyResults(Store(run.rows_home), run.study), run, passing):
            found.setdefault(new.verdict.series, new)
    return list(found.values())
