"""What the store knows about a study's runs and findings."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import pandas as pd

from scalewatch.analysis.points import points
from scalewatch.model.errors import InputError
from scalewatch.model.records import (
    BuildRecord,
    CommitRecord,
    Finding,
    Measurement,
    RunRecord,
    VerdictRecord,
)
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.findings import current_findings
from scalewatch.results.timeline import commit_order, history
from scalewatch.store.store import Store
from scalewatch.study.study import Study

RECENT_POINTS = 10
ALERTS = ("regression", "failure", "build_failure")
OFF_THE_BRANCH = ("pull_request", "compare")
JUDGED = ("history", *OFF_THE_BRANCH)

_Row = TypeVar("_Row", bound=Series)


@dataclass(frozen=True)
class RunResults:
    run: RunRecord
    verdicts: list[VerdictRecord]
    failures: list[Measurement]
    """One for each case and placement that gave no result."""
    failed_builds: list[BuildRecord]
    measured: int
    """How many values there are."""


class Evidence:
    """Reads each table when first asked, so it shows the store as it was then."""

    def __init__(self, store: Store, study: Study) -> None:
        self.store, self.study = store, study
        self._recent: dict[str | None, pd.DataFrame] = {}

    @cached_property
    def runs(self) -> dict[str, RunRecord]:
        """Oldest first."""
        runs = self.store.records(RunRecord, self.study.name)
        return {run.run_id: run for run in sorted(runs, key=lambda run: run.started_at)}

    @cached_property
    def findings(self) -> list[Finding]:
        return current_findings(self.store, self.study.name)

    @cached_property
    def branch_findings(self) -> list[Finding]:
        """Without those of pull requests, comparisons and commits of other branches."""
        compared = {run.run_id for run in self.runs.values() if run.kind in OFF_THE_BRANCH}
        findings = [finding for finding in self.findings if finding.run_id not in compared]
        if all(finding.state != "noted" for finding in findings):
            return findings
        branch = {None, *commit_order(self.store, self.study.name)["commit"]}
        return [
            finding
            for finding in findings
            if finding.state != "noted" or (finding.kind not in ALERTS and finding.commit in branch)
        ]

    def closing_run(self, finding: Finding) -> RunRecord | None:
        """The one that saw it recover."""
        runs = (
            run
            for run in reversed(self.runs.values())
            if (run.kind, run.commit) == ("history", finding.closed_by)
            and run.started_at <= finding.recorded_at
        )
        return next(runs, None) if finding.state == "recovered" else None

    def run(self, run_id: str) -> RunRecord:
        if run_id not in self.runs:
            latest = ", ".join(list(self.runs)[-3:])
            hint = f"its latest are {latest}" if latest else "it has not run yet"
            raise InputError(f'study {self.study.name} has no run "{run_id}"; {hint}')
        return self.runs[run_id]

    def latest_run(self) -> RunRecord:
        for run in reversed(self.runs.values()):
            if run.kind in JUDGED:
                return run
        raise InputError(f"study {self.study.name} has no judged run yet; use `scalewatch run`")

    def results(self, run_id: str) -> RunResults:
        run, name = self.run(run_id), self.study.name
        rows = [
            row for row in self.store.records(Measurement, name, run_id=run_id) if not row.reference
        ]
        # A launch that was repeated with success, as after a lost node, leaves no gap.
        succeeded = {_case(row) for row in rows if row.status == "ok"}
        failures = {_case(row): row for row in rows if self._is_missing(row)}
        builds = {row.commit: row for row in self.store.records(BuildRecord, name, run_id=run_id)}
        return RunResults(
            run,
            verdicts=_latest(self.store.records(VerdictRecord, name, run_id=run_id)),
            failures=[row for case, row in failures.items() if case not in succeeded],
            failed_builds=[build for build in builds.values() if build.status != "ok"],
            measured=sum(row.status == "ok" for row in rows),
        )

    def verdicts_of(self, finding: Finding) -> list[VerdictRecord]:
        """When it was found. The series that moved most comes first."""
        rows = self.store.records(
            VerdictRecord, self.study.name, finding=finding.id, run_id=finding.run_id
        )
        return sorted(_latest(rows), key=_distance, reverse=True)

    def failures_of(self, finding: Finding) -> list[Measurement]:
        rows = self.store.records(
            Measurement, self.study.name, run_id=finding.run_id, benchmark=finding.benchmark
        )
        return _latest(r for r in rows if r.status in ("failed", "timeout") and not r.reference)

    def subject(self, commit: str) -> str:
        return self._subjects.get(commit, "")

    def recent(self, series: Series, until: str | None) -> list[float | str]:
        """The series' last points, oldest first. One without a value is its status."""
        if until not in self._recent:
            columns = [*SERIES_KEY, "value", "status", "measured_at"]
            rows = history(
                self.store, self.study.name, columns=columns, until=until, last=RECENT_POINTS
            )
            self._recent[until] = points(rows) if len(rows) else rows
        found = self._recent[until]
        key = series.key()
        testbed, metric = key.pop("testbed"), (key.pop("metric"), key.pop("components"))
        for name, value in key.items():
            found = found[found[name].isna() if value is None else found[name] == value]
        # A case that fails has one row, for time, and no testbed if it was never launched.
        recent: dict[int, float | str] = {}
        for point in found.itertuples():
            if point.status in ("failed", "timeout"):
                recent.setdefault(point.position, point.status)
            elif (point.metric, point.components) == metric and testbed in (None, point.testbed):
                recent[point.position] = point.status if math.isnan(point.value) else point.value
        return [recent[position] for position in sorted(recent)]

    def _is_missing(self, row: Measurement) -> bool:
        required = row.testbed is None and row.device in self.study.required_devices
        return row.status in ("failed", "timeout") or (row.status == "skipped" and required)

    @cached_property
    def _subjects(self) -> dict[str, str]:
        table = self.store.table(CommitRecord, self.study.name, columns=["commit", "subject"])
        return dict(zip(table["commit"].to_pylist(), table["subject"].to_pylist(), strict=True))


def _latest(rows: Iterable[_Row]) -> list[_Row]:
    return list({row.series: row for row in rows}.values())


def _case(row: Measurement) -> tuple[object, ...]:
    return row.commit, row.benchmark, row.params, row.scaling, row.placement


def _distance(verdict: VerdictRecord) -> float:
    return abs(math.log(verdict.ratio)) if verdict.ratio and verdict.ratio > 0 else math.inf
