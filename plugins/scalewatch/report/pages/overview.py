"""A study's section of the first page: the answer, then the reasons for it."""

from dataclasses import dataclass
from itertools import chain

import pandas as pd

from scalewatch.model.placement import counted
from scalewatch.model.records import Finding
from scalewatch.report.folder import Health
from scalewatch.report.pages.history import History
from scalewatch.report.pages.notices import (
    FIRST_SEEN,
    Notice,
    build_notice,
    failure_notice,
    finding_notice,
)
from scalewatch.report.pages.shifts import SAME_CHANGE, Shift, shift_notice, shifts_of
from scalewatch.study.benchmark import Metric
from scalewatch.study.study import Study


@dataclass(frozen=True)
class Overview:
    """Its lists have the most important first."""

    regressions: list[Notice]
    failures: list[Notice]
    unconfirmed: list[Notice]
    """Changes for the worse that still stand, and that no finding covers."""
    improvements: list[Notice]
    environment: list[Notice]
    settled: list[Notice]
    has_history: bool
    is_judged: bool
    """False where all history was imported or backfilled."""

    @property
    def health(self) -> Health:
        if self.regressions:
            return "regressed"
        if self.failures:
            return "failing"
        # Where verdicts watch the branch, only what they confirmed may raise the alarm.
        if self.unconfirmed and not self.is_judged:
            return "changed"
        return "healthy" if self.has_history else "no history"

    @property
    def headline(self) -> str:
        if self.health == "no history":
            return "The branch has no history yet"
        if self.health == "healthy":
            return "No open regressions" if self.is_judged else "No lasting change for the worse"
        worst = (self.regressions or self.failures or self.unconfirmed)[0]
        words = [worst.benchmark, worst.statement]
        if worst.mentions:
            cause = worst.mentions[0]
            words += ["at" if cause.role == FIRST_SEEN else "since", cause.label]
        return " ".join(filter(None, words))

    @property
    def tally(self) -> str:
        """Empty where the headline says it all."""
        counts = {
            "open regression": len(self.regressions),
            "failure": len(self.failures),
            "unconfirmed change": len(self.unconfirmed),
        }
        if sum(counts.values()) == (self.health != "healthy"):
            return ""
        return ", ".join(counted(count, noun) for noun, count in counts.items() if count)

    def open_notices(self, benchmark: str) -> list[Notice]:
        listed = chain(self.regressions, self.failures, self.unconfirmed)
        return [notice for notice in listed if notice.benchmark == benchmark]


def overview_of(
    history: History, findings: list[Finding], definition: Study | None, *, is_judged: bool
) -> Overview:
    """`findings` are those of the branch, oldest first."""

    def notices(state: str, *kinds: str) -> list[Notice]:
        chosen = [f for f in reversed(findings) if f.state == state and f.kind in kinds]
        return [finding_notice(finding, history) for finding in chosen]

    shifts = _without_findings(history, findings, definition)
    current = _current_benchmarks(history, definition)
    worse = [shift for shift in shifts if shift.is_worse]
    unconfirmed = [
        shift_notice(shift, history)
        for shift in worse
        if shift.stands and (definition is None or shift.benchmark in current)
    ]
    closed = [f for f in reversed(findings) if f.state in ("accepted", "recovered")]
    return Overview(
        regressions=_largest_first(notices("open", "regression")),
        failures=notices("open", "build_failure", "failure")
        + _other_failures(history, findings, current),
        unconfirmed=_largest_first(unconfirmed),
        improvements=notices("noted", "improvement")
        + [shift_notice(shift, history) for shift in shifts if not shift.is_worse],
        environment=notices("noted", "environment"),
        settled=[finding_notice(finding, history) for finding in closed]
        + [shift_notice(shift, history) for shift in worse if not shift.stands],
        has_history=bool(history.steps),
        is_judged=is_judged,
    )


def _largest_first(notices: list[Notice]) -> list[Notice]:
    """Time leads, since figures derived from it tell the same story."""
    return sorted(notices, key=lambda notice: (notice.metric != "time", -notice.size))


def _without_findings(
    history: History, findings: list[Finding], definition: Study | None
) -> list[Shift]:
    """The detected changes that no finding tells of, newest first."""
    told = {
        (finding.benchmark, history.step_of[place] + offset)
        for finding in findings
        if finding.kind not in ("failure", "build_failure")
        for place in (finding.commit or finding.run_id, finding.closed_by, *finding.culprits)
        if place in history.step_of
        for offset in range(-SAME_CHANGE, SAME_CHANGE + 1)
    }
    shifts = [
        shift
        for benchmark, lines in history.benchmarks.items()
        for shift in shifts_of(lines, _settings(benchmark, definition) or {})
        # A change of environment names no benchmark: it accounts for them all.
        if not {(benchmark, shift.step), (None, shift.step)} & told
    ]
    return sorted(shifts, key=lambda shift: -shift.step)


def _settings(benchmark: str, definition: Study | None) -> dict[str, Metric] | None:
    """The study's word on its metrics. None if the study does not have the benchmark."""
    for known in definition.benchmarks if definition else ():
        if definition and known.name in (benchmark, _suite(benchmark)):
            return definition.metrics_of(known)
    return None


def _current_benchmarks(history: History, definition: Study | None) -> set[str]:
    """Those still being measured. A suite's own name has rows only where all of it failed."""
    ends = {
        benchmark: max(int(line.steps[-1]) for line in lines)
        for benchmark, lines in history.benchmarks.items()
    }
    suite_ends = {_suite(name): end for name, end in sorted(ends.items(), key=lambda pair: pair[1])}
    built = (index for index, step in enumerate(history.steps) if not step.build_failed)
    newest = max(built, default=0)
    return {
        benchmark
        for benchmark, end in ends.items()
        if end >= newest
        or (end == suite_ends[_suite(benchmark)] and _settings(benchmark, definition) is not None)
    }


def _suite(benchmark: str) -> str:
    return benchmark.partition("::")[0]


def _other_failures(history: History, findings: list[Finding], current: set[str]) -> list[Notice]:
    """Those without a finding: imported, backfilled, or failing from the start."""
    told = [finding for finding in findings if finding.state in ("open", "accepted")]
    failing = {finding.benchmark for finding in told if finding.kind == "failure"}
    notices = [
        notice
        for benchmark, lines in history.benchmarks.items()
        if benchmark in current and benchmark not in failing
        if (notice := failure_notice(lines, history))
    ]
    is_broken = bool(history.steps) and history.steps[-1].build_failed
    if is_broken and not any(finding.kind == "build_failure" for finding in told):
        notices.insert(0, build_notice(history))
    return notices


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str
    is_missing: bool = False


def tiles_of(history: History, jobs: pd.DataFrame) -> list[Tile]:
    if not history.steps:
        return [] if jobs.empty else [_node_hours(jobs), _energy(jobs)]
    has_commits = any(step.commit for step in history.steps)
    series = sum(line.has_values for line in history.lines)
    dates = sorted(step.date[:10] for step in history.steps if step.date)
    return [
        Tile("Benchmarks", f"{len(history.benchmarks):,}", f"{series:,} series"),
        Tile(
            "Commits measured" if has_commits else "Runs measured",
            f"{len(history.steps):,}",
            f"since {dates[0]}" if dates else "",
        ),
        _node_hours(jobs),
        _energy(jobs),
    ]


def _node_hours(jobs: pd.DataFrame) -> Tile:
    if jobs.empty:
        return Tile("Node-hours spent", "none", "no jobs were run here", is_missing=True)
    hours = jobs["node_hours"].sum()
    value = f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}" if hours >= 0.001 else "< 0.001"
    return Tile("Node-hours spent", value, f"in {counted(len(jobs), 'job')}")


def _energy(jobs: pd.DataFrame) -> Tile:
    known = jobs["energy"].dropna()
    if known.empty:
        note = "no figures from the scheduler"
        return Tile("Energy spent", "not measured", note, is_missing=True)
    watt_hours = known.sum() / 3600
    size, unit = next(
        (size, unit)
        for size, unit in ((1e6, "MWh"), (1e3, "kWh"), (1, "Wh"))
        if watt_hours >= size or size == 1
    )
    share = f"{len(known):,} of " if len(known) < len(jobs) else ""
    note = f"in {share}{counted(len(jobs), 'job')}"
    return Tile("Energy spent", f"{watt_hours / size:.3g} {unit}", note)
