"""A study's runs, verdicts and findings, as they count today."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.analysis.relative import size_of
from scalewatch.model.errors import InputError
from scalewatch.model.records import (
    BuildRecord,
    ChangeCheck,
    CommitRecord,
    Finding,
    JobRecord,
    Measurement,
    RunRecord,
    VerdictRecord,
)
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.attempts import in_last_conclusion, without_repeats
from scalewatch.results.causes import FAILED, OF_THE_CODE, cause_of, is_failure
from scalewatch.results.failures import is_missed, without_result
from scalewatch.results.findings import ALERTS, Findings
from scalewatch.results.points import POINT_COLUMNS, points
from scalewatch.results.renames import map_distinct
from scalewatch.results.runs import COMPARISONS, JUDGED, RunResults
from scalewatch.results.skips import is_own_skip
from scalewatch.results.timeline import Timeline
from scalewatch.store.schemas import from_table, schema_of, with_column
from scalewatch.store.store import Store
from scalewatch.study.study import Study

RECENT_POINTS = 10


class StudyResults:
    """Reads each table when first asked, so it shows the store as it was then.

    Given a study, it goes by that one's names and settings. Given a name, it goes by those of the
    study's latest run.
    """

    def __init__(self, store: Store, study: Study | str) -> None:
        self.store, self.timeline = store, Timeline(store, study)
        self.name = self.timeline.name
        self._recent: dict[str | None, pd.DataFrame] = {}

    @property
    def study(self) -> Study:
        return self.timeline.study

    @cached_property
    def runs(self) -> dict[str, RunRecord]:
        """By id, in the order in which they were stored."""
        return {run.run_id: run for run in self.store.records(RunRecord, self.name)}

    def run(self, run_id: str) -> RunRecord:
        if run_id not in self.runs:
            latest = ", ".join(list(self.runs)[-3:])
            hint = f"its latest are {latest}" if latest else "it has not run yet"
            raise InputError(f'study {self.name} has no run "{run_id}"; {hint}')
        return self.runs[run_id]

    def latest_run(self) -> RunRecord:
        for run in reversed(self.runs.values()):
            if run.kind in JUDGED:
                return run
        raise InputError(f"study {self.name} has no judged run yet; use `scalewatch run`")

    def is_on_branch(self, run_kind: str, commit: str | None) -> bool:
        """Tells whether what such a run finds at that commit speaks for the branch."""
        is_placed = commit is None or self.timeline.ancestry.is_on_branch(commit)
        return run_kind not in COMPARISONS and is_placed

    @cached_property
    def findings(self) -> list[Finding]:
        return self._findings.all

    def finding(self, id: str) -> Finding | None:
        """Looks one up by any id that it has had."""
        return self._findings.get(id)

    @cached_property
    def branch_findings(self) -> list[Finding]:
        """The findings without those of comparisons and of other branches' commits."""
        return list(filter(self._findings.is_of_branch, self.findings))

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.branch_findings if finding.state == "open"]

    def closing_run(self, finding: Finding) -> str | None:
        """Returns the id of the run that saw it recover."""
        if finding.state != "recovered" or finding.closed_in:
            return finding.closed_in
        candidates = (  # The first release stored only the commit and the time.
            run.run_id
            for run in reversed(self.runs.values())
            if (run.kind, run.commit) == ("history", finding.closed_by)
            and run.started_at <= finding.recorded_at
        )
        return next(candidates, None)

    def verdict_table(
        self,
        filter: pc.Expression | None = None,
        columns: Sequence[str] | None = None,
        *,
        encoded: bool = False,
    ) -> pa.Table:
        """Returns the verdicts that count, oldest first. The filter sees stored names."""
        names = list(columns or schema_of(VerdictRecord).names)
        table = self.store.table(
            VerdictRecord,
            self.name,
            columns=[*names, *SERIES_KEY, "run_id", "commit", "conclusion"],
            filter=self._concluded if filter is None else self._concluded & filter,
            encoded=encoded,
        )
        return self.as_named_today(without_repeats(table)).select(names)

    def as_named_today(self, table: pa.Table) -> pa.Table:
        """Gives stored rows today's names of benchmarks, variants and findings."""
        if "finding" in table.column_names:
            ids = map_distinct(table["finding"], self._findings.id_today)
            table = with_column(table, "finding", ids)
        return self.timeline.renames.apply(table)

    def verdicts(self, filter: pc.Expression | None = None) -> list[VerdictRecord]:
        return from_table(VerdictRecord, self.verdict_table(filter))

    @cached_property
    def turning_points(self) -> list[VerdictRecord]:
        """The verdicts that moved a baseline or belong to a finding, oldest first.

        Where the environment and a commit both moved a series, each part has a verdict here.
        """
        opened = (f for f in self.findings if f.kind == "environment" and f.state != "noted")
        of_run, points = {each.run_id: each.id for each in opened}, []
        for each in self.verdicts(pc.field("new_level") | pc.field("finding").is_valid()):
            if each.environment_ratio and each.outcome != "unchanged":
                before = each.value and each.ratio and each.value / each.ratio
                moved = replace(each, outcome="unchanged", value=before, ratio=1.0)
                points.append(replace(moved, finding=of_run.get(each.run_id)))
                points.append(replace(each, environment_ratio=None))
            else:
                points.append(each)
        return points

    @cached_property
    def change_checks(self) -> list[ChangeCheck]:
        table = self.store.table(ChangeCheck, self.name, filter=~self.timeline.discards.verdicts)
        return from_table(ChangeCheck, self.timeline.renames.apply(table))

    def verdicts_of(self, finding: str) -> list[VerdictRecord]:
        """Returns the verdict that sized each of a finding's series. The largest change leads."""
        return self._by_finding.get(finding, [])

    def failures_of(self, finding: Finding) -> list[Measurement]:
        rows = self.timeline.records(
            (pc.field("run_id") == finding.run_id) & ~pc.field("reference")
        )
        own = (
            row
            for row in rows
            if row.benchmark == finding.benchmark
            if (is_own_skip(row) if finding.skipped else is_failure(row.status, row.cause))
        )
        return list({row.series: row for row in own}.values())

    @cached_property
    def failed_builds(self) -> list[BuildRecord]:
        """Each run's last build of a commit and variant, where it failed by the commit's fault."""
        failed = pc.field("status").isin(FAILED)
        suspects = self.store.table(BuildRecord, self.name, columns=["commit"], filter=failed)
        of_them = pc.field("commit").isin(suspects["commit"].unique())
        builds = from_table(BuildRecord, self.store.table(BuildRecord, self.name, filter=of_them))
        latest = {(build.run_id, build.commit, build.variant): build for build in builds}
        broken = filter(_is_broken, latest.values())
        return [build for build in broken if not self.timeline.discards.has_build(build)]

    def broken_commits(self) -> dict[str, str]:
        """Returns the run in which each commit last failed to build, unless it has built since."""
        columns, today = ["commit", "variant", "run_id"], self.timeline.renames.variant
        builds = self.store.table(
            BuildRecord, self.name, columns=columns, filter=pc.field("status") == "ok"
        )
        built = {
            (row["commit"], today(row["variant"])): row["run_id"] for row in builds.to_pylist()
        }
        order = {run_id: number for number, run_id in enumerate(self.runs)}
        return {
            build.commit: build.run_id
            for build in self.failed_builds
            if (mended_in := built.get((build.commit, today(build.variant)))) is None
            or order.get(mended_in, -1) < order.get(build.run_id, -1)
        }

    def of_run(self, run_id: str) -> RunResults:
        run, own = self.run(run_id), pc.field("run_id") == run_id
        verdicts = list({each.series: each for each in self.verdicts(own)}.values())
        confirmed = {verdict.finding for verdict in verdicts}
        findings = [f for f in self.findings if f.id in confirmed or self.concerns(f, run)]
        # A bisection expects some of its launches to fail.
        gaps = [] if run.kind == "bisect" else without_result(self.timeline, [run_id])[run_id]
        alerted = self._alerted_cases(run, findings) if gaps else set()
        failures = [row for row in gaps if is_missed(self.study, row) or row.case_key in alerted]
        jobs = self.store.table(JobRecord, self.name, columns=["node_hours"], filter=own)
        valued = own & pc.field("value").is_valid() & ~pc.field("reference")
        return RunResults(
            run,
            verdicts=verdicts,
            findings=findings,
            still_open=[finding for finding in self.open_findings if finding not in findings],
            failures=failures,
            skipped=[
                row
                for row in gaps
                if not is_missed(self.study, row) and row.case_key not in alerted
            ],
            failed_builds=[build for build in self.failed_builds if build.run_id == run_id],
            measured=self.timeline.counted(["metric"], valued).num_rows,
            node_hours=sum(jobs["node_hours"].to_pylist()),
        )

    def _alerted_cases(self, run: RunRecord, own: Sequence[Finding]) -> set[Series]:
        """Returns the cases of the failures that stand. Such a case does not skip on purpose."""
        standing = [*own, *(self.open_findings if run.kind == "history" else ())]
        return {
            verdict.case_key
            for finding in standing
            if finding.kind == "failure" and finding.state != "accepted"
            for verdict in self.verdicts_of(finding.id)
        }

    def concerns(self, finding: Finding, run: RunRecord) -> bool:
        """Tells whether the run found it, saw it recover, or bisected it."""
        is_sought = finding.kind in ALERTS if run.base != run.commit else finding.within != "[]"
        is_bisected = is_sought and finding.commit == run.commit
        return run.run_id in (finding.run_id, self.closing_run(finding)) or (
            run.kind == "bisect" and is_bisected
        )

    def subject(self, commit: str) -> str:
        return self._subjects.get(commit, "")

    def recent(self, series: Series, until: str | None) -> list[float | str]:
        """Returns the series' last points, oldest first. One without a value is its status."""
        if until not in self._recent:
            rows = self.timeline.history(POINT_COLUMNS, until=until, last=RECENT_POINTS)
            self._recent[until] = points(rows) if len(rows) else rows
        found = self._recent[until]
        key = series.key()
        testbed, metric = key.pop("testbed"), (key.pop("metric"), key.pop("components"))
        for name, value in key.items():
            found = found[found[name].isna() if value is None else found[name] == value]
        # A case that fails has one row, for time.
        recent: dict[int, float | str] = {}
        for point in found.itertuples():
            if is_failure(point.status, point.cause):
                recent.setdefault(point.position, point.status)
            elif (point.metric, point.components) == metric and testbed in (None, point.testbed):
                recent[point.position] = "skipped" if math.isnan(point.value) else point.value
        return [recent[position] for position in sorted(recent)]

    @cached_property
    def _findings(self) -> Findings:
        return Findings(self.timeline)

    @cached_property
    def _concluded(self) -> pc.Expression:
        columns = ["run_id", "conclusion"]
        last = in_last_conclusion(self.store.table(VerdictRecord, self.name, columns=columns))
        return last & ~self.timeline.discards.verdicts

    @cached_property
    def _by_finding(self) -> dict[str | None, list[VerdictRecord]]:
        first: dict[str | None, dict[Series, VerdictRecord]] = defaultdict(dict)
        for verdict in self.turning_points:
            known = first[verdict.finding].setdefault(verdict.series, verdict)
            if verdict.new_level and verdict.base and verdict.base == known.base:
                first[verdict.finding][verdict.series] = verdict  # It measured the total again.
        return {
            finding: sorted(
                found.values(),
                key=lambda verdict: -size_of(verdict.environment_ratio or verdict.ratio),
            )
            for finding, found in first.items()
        }

    @cached_property
    def _subjects(self) -> dict[str, str]:
        table = self.store.table(CommitRecord, self.name, columns=["commit", "subject"])
        return dict(zip(table["commit"].to_pylist(), table["subject"].to_pylist(), strict=True))


def _is_broken(build: BuildRecord) -> bool:
    if build.status not in FAILED:
        return False
    return (build.cause or cause_of(build.status, build.log, "", "time", None)) in OF_THE_CODE
