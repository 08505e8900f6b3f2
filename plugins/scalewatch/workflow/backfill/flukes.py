"""Launches again what failed in a backfill beside a commit that passed, since it may be chance."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import pyarrow.compute as pc

from scalewatch.analysis.sequential import failures_needed
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case, Series
from scalewatch.results.causes import is_failure
from scalewatch.results.flaky import passed_by, tally
from scalewatch.results.study import StudyResults
from scalewatch.workflow.backfill.readings import read_once
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.turns import (
    Answers,
    LaunchRequest,
    all_rows,
    beside,
    requests_for,
    until_decided,
)
from scalewatch.workflow.runs.run import Run


@dataclass
class _Case:
    """A case that failed somewhere, at each commit of the backfill in turn."""

    key: Series
    case: str
    commits: list[str]
    failures: list[int]
    """How often it has failed in a row. Zero once it has passed."""
    flukes: int = 0

    def doubted(self) -> list[int]:
        needed = failures_needed(self.flukes, self.failures.count(0) + self.flukes)
        return [
            at
            for at, failures in enumerate(self.failures)
            if 0 < failures < needed and 0 in self.failures[max(0, at - 1) : at + 2]
        ]

    def note(self, at: int, rows: list[Measurement]) -> None:
        _, passed = tally(self.key, (row for row in rows if row.commit == self.commits[at]))
        self.flukes += self.failures[at] if passed else 0
        self.failures[at] = 0 if passed else self.failures[at] + 1


def launch_failures_again(run: Run) -> Work:
    cases = read_once(run, "failures", _Case, partial(_failed_cases, run))
    yield from until_decided(run, "again", _Doubting(run, cases))


@dataclass
class _Doubting:
    run: Run
    cases: list[_Case]

    def requests(self) -> list[LaunchRequest]:
        requests = []
        for each in self.cases:
            for at in each.doubted():
                alone = beside(None, each.commits[at], each.key.placement)
                requests += requests_for(self.run, alone, [Case.from_json(each.case)], 1, "confirm")
        return requests

    def hear(self, answers: Answers) -> None:
        rows = all_rows(answers)
        for each in self.cases:
            for at in each.doubted():
                each.note(at, rows)


def _failed_cases(run: Run, results: StudyResults) -> list[_Case]:
    own = (pc.field("run_id") == run.id) & (pc.field("metric") == "time")
    if not results.timeline.counted(["status"], own & (pc.field("cause") == "benchmark")).num_rows:
        return []
    places = results.timeline.ancestry.commits
    rows = [row for row in results.timeline.records(own) if row.commit in places]
    failed = {
        row.case_key: row.case
        for row in rows
        if row.cause == "benchmark" and is_failure(row.status, row.cause)
    }
    failures: dict[Series, dict[str, int]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: places[row.commit or ""].position):
        if row.value is not None:
            for key in passed_by(row):
                failures[key].setdefault(row.commit or "", 0)
        elif row.cause == "benchmark" and is_failure(row.status, row.cause):
            failures[row.case_key][row.commit or ""] = 1
    return [
        _Case(key, case or "", list(failures[key]), list(failures[key].values()))
        for key, case in failed.items()
    ]
