"""Whether a study's branch is well, and what stands in the way."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from scalewatch.model.placement import Placement
from scalewatch.model.records import Finding
from scalewatch.results.failures import dropped_placement
from scalewatch.results.history import History
from scalewatch.results.line import Line
from scalewatch.results.retirement import current_benchmarks
from scalewatch.results.shifts import SAME_CHANGE, Shift, shifts_of
from scalewatch.results.study import StudyResults
from scalewatch.study.expansion import expand
from scalewatch.study.study import Study

Health = Literal[
    "regressed", "failing", "changed", "not measured", "partly measured", "healthy", "no history"
]
"""From worst to best."""


@dataclass(frozen=True)
class Condition:
    open_findings: list[Finding]
    failing: list[list[Line]]
    """For each benchmark that fails without a finding, the lines that end in a failure."""
    build_is_broken: bool
    """At the newest commit, without a finding."""
    shifts: list[Shift]
    """The detected changes that no finding tells of, newest first."""
    standing: list[Shift]
    """Those for the worse that are neither undone nor dismissed, of benchmarks still measured."""
    missing: dict[str, list[Placement]]
    """By declared benchmark, where cases went unmeasured when it last ran."""
    has_history: bool
    newest_is_measured: bool
    is_judged: bool
    """False where all history was imported or backfilled."""

    @property
    def health(self) -> Health:
        if any(finding.kind in ("regression", "environment") for finding in self.open_findings):
            return "regressed"
        if self.open_findings or self.failing or self.build_is_broken:
            return "failing"
        # Where verdicts watch the branch, only what they confirmed may raise the alarm.
        if self.standing and not self.is_judged:
            return "changed"
        if not self.has_history:
            return "no history"
        if not self.newest_is_measured:
            return "not measured"
        return "partly measured" if self.missing else "healthy"


def condition_of(results: StudyResults, history: History) -> Condition:
    study, findings = results.study, results.branch_findings
    current = current_benchmarks(history.benchmarks, study)
    shifts = _without_findings(history, findings)
    told = {(f.kind, f.benchmark) for f in findings if f.state in ("open", "accepted")}
    newest = len(history.slots) - 1
    is_broken = bool(history.slots) and history.slots[-1].build_failed
    return Condition(
        open_findings=results.open_findings,
        failing=[
            failed
            for benchmark, lines in history.benchmarks.items()
            if benchmark in current and ("failure", benchmark) not in told
            if (failed := _failing(lines, history, study))
        ],
        build_is_broken=is_broken and ("build_failure", None) not in told,
        shifts=shifts,
        standing=[
            shift
            for shift in shifts
            if shift.is_worse and shift.stands and shift.confirmation != "dismissed"
            if not study.benchmarks or shift.benchmark in current
        ],
        missing=_missing(history, study),
        has_history=bool(history.slots),
        newest_is_measured=any(line.has_value_at(newest) for line in history.lines),
        is_judged=any(run.kind == "history" for run in results.runs.values()),
    )


def _failing(lines: list[Line], history: History, study: Study) -> list[Line]:
    """Returns the lines of a benchmark that failed when it was last launched."""
    slot = max(line.last_launched for line in lines)
    return [
        line
        for line in lines
        if line.last_launched == slot and line.ends_in_failure
        if line.series.case_key in history.failing and not dropped_placement(study, line.series)
    ]


def _missing(history: History, study: Study) -> dict[str, list[Placement]]:
    """Holds each benchmark's newest points against the study's placements that were ever tried."""
    of_suite = defaultdict(list)
    for line in history.lines:
        of_suite[study.declared_name(line.series.benchmark)].append(line)
    missing = {}
    for benchmark in study.benchmarks:
        lines = of_suite[benchmark.name]
        slot = max((line.slots[-1] for line in lines), default=None)
        newest = defaultdict(list)
        for line in lines:
            if line.slots[-1] == slot:
                newest[line.placement].append(line)
        declared = dict.fromkeys(placement for placement, _ in expand(study, benchmark))
        tried = {line.placement for line in lines}
        lacking = [p for p in declared if p in tried and not _is_complete(newest[p], study)]
        if lacking:
            missing[benchmark.name] = lacking
    return missing


def _is_complete(lines: list[Line], study: Study) -> bool:
    """Tells whether every case of one placement was launched, or passed over on purpose."""
    launched = {line.series.case_key for line in lines if not _was_left_out(line, study)}
    # A suite that never started has a row under its own name, and later its tests have theirs.
    suites = {
        suite
        for case in launched
        if (suite := study.declared_name(case.benchmark)) != case.benchmark
    }
    return bool(lines) and all(
        line.series.case_key in launched or line.series.benchmark in suites for line in lines
    )


def _was_left_out(line: Line, study: Study) -> bool:
    if line.last_cause == "no_device":
        return line.series.device in study.required_devices
    return line.last_cause in ("cluster", "cancelled", "budget")


def _without_findings(history: History, findings: list[Finding]) -> list[Shift]:
    told = {
        (finding.benchmark, history.slot_of[place] + offset)
        for finding in findings
        if finding.kind not in ("failure", "build_failure")
        for place in (finding.commit or finding.run_id, finding.closed_by, *finding.culprits)
        if place in history.slot_of
        for offset in range(-SAME_CHANGE, SAME_CHANGE + 1)
    }
    shifts = [
        shift
        for benchmark, lines in history.benchmarks.items()
        for shift in shifts_of(lines)
        # A change of environment names no benchmark: it accounts for them all.
        if not {(benchmark, shift.slot), (None, shift.slot)} & told
    ]
    return sorted(shifts, key=lambda shift: -shift.slot)
