"""Searches a range for the commit from which a case fails, or the code does not build."""

from collections.abc import Generator, Sequence

from pydantic import BaseModel

from scalewatch.analysis.sequential import failures_needed
from scalewatch.clusters.submission import Job
from scalewatch.model.records import Measurement, VerdictRecord
from scalewatch.model.series import Case
from scalewatch.results.failures import recurrences
from scalewatch.results.flaky import Flakiness, flaky_cases
from scalewatch.results.study import StudyResults
from scalewatch.workflow.jobs.build import build_commits, build_failure
from scalewatch.workflow.jobs.trails import NothingLaunchedError, check_launched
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
