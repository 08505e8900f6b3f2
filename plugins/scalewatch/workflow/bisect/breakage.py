"""Searches a range for the commit from which a case fails, or the code does not build."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from pydantic import BaseModel

from scalewatch.analysis.bisection import Range
from scalewatch.analysis.culprits import Step
from scalewatch.analysis.sequential import failures_needed
from scalewatch.clusters.submission import Job
from scalewatch.model.records import Measurement, VerdictRecord
from scalewatch.model.series import Case
from scalewatch.results.failures import recurrences
from scalewatch.results.flaky import Flakiness, flaky_cases
from scalewatch.results.study import StudyResults
from scalewatch.workflow.bisect.descent import Locate, Located
from scalewatch.workflow.jobs.build import build_commits, build_failure
from scalewatch.workflow.jobs.trails import STOPS, NothingLaunchedError, check_launched
from scalewatch.workflow.jobs.turns import all_rows, answer, beside, requests_for
from scalewatch.workflow.runs.run import Run


class Breakage(BaseModel):
    verdict: VerdictRecord
    of_the_build: bool
    flaky: tuple[int, int]
    """How often the case has failed by chance, and in how many launches."""

    @classmethod
    def of(cls, results: StudyResults, verdict: VerdictRecord, *, build: bool) -> "Breakage":
        chance = flaky_cases(results.timeline).get(verdict.case_key, Flakiness())
        return cls(verdict=verdict, of_the_build=build, flaky=(chance.failed, chance.launches))


def locate_fault(
    run: Run, breakage: Breakage, line: Sequence[str]
) -> Generator[Job, None, Located]:
    """Halves a line whose first revision is sound and whose last has the fault."""
    span, located = Range(0, len(line) - 1), Located()
    try:
        while (at := span.next_to_try()) is not None:
            span.note(at, (yield from is_broken(run, breakage, line[at])))
            located.tried += 1
    except STOPS as stop:
        located.stopped = str(stop)
    located.steps = [Step((span.good, span.bad))]
    return located


def fault_locator(run: Run, breakage: Breakage) -> Locate:
    """Returns the search along any line, which first checks that the fault arises on it."""

    def locate(_name: str, line: Sequence[str], _: object) -> Generator[Job, None, Located]:
        try:
            for at, expected in ((-1, True), (0, False)):
                if (yield from is_broken(run, breakage, line[at])) is not expected:
                    return Located(tried=1)
        except STOPS as stop:
            return Located(stopped=str(stop))
        located = yield from locate_fault(run, breakage, line)
        return replace(located, tried=located.tried + 1)

    return locate


def is_broken(
    run: Run, breakage: Breakage, commit: str, seen: Sequence[Measurement] = ()
) -> Generator[Job, None, bool | None]:
    """Tells whether a commit has the fault, or None if it cannot be tried. `seen` is a launch."""
    verdict = breakage.verdict
    if breakage.of_the_build:
        yield from build_commits(run, [commit], verdict.variant, budget_share=1.0)
        failure = build_failure(run, commit, verdict.variant)
        if failure and failure.cause != "build":
            raise NothingLaunchedError(failure.error)
        return failure is not None
    alone, case = beside(None, commit, verdict.placement), Case.from_json(verdict.case or "")

    def launched(times: int, name: str) -> Generator[Job, None, list[Measurement]]:
        requests = requests_for(run, alone, [case], times, "bisect")
        return all_rows((yield from answer(run, name, requests)))

    rows = list(seen) or (yield from launched(1, "broken"))
    failed, passed = recurrences(verdict, rows)
    # A time-out is dear, and is taken at its word unless the case is known to be flaky.
    if failed and (breakage.flaky[0] or all(row.status != "timeout" for row in rows)):
        rows = yield from launched(failures_needed(*breakage.flaky) - 1, "broken-again")
        failed, passed = recurrences(verdict, rows)
    check_launched(rows)
    return False if passed else True if failed else None
