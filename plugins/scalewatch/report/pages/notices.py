"""What the site says in words about findings and failures."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Literal

from scalewatch.analysis.relative import size_of
from scalewatch.model.placement import Placement, counted
from scalewatch.model.records import BisectionRecord, Finding
from scalewatch.model.series import declared_name
from scalewatch.model.within import within_from_json
from scalewatch.model.wording import short, typeset_change
from scalewatch.results.finding_words import (
    BUILD_FAILS,
    CLOSED,
    Role,
    own_changes,
    roles,
    statement,
    statement_of,
    within_lines,
)
from scalewatch.results.health import Health
from scalewatch.results.history import History
from scalewatch.results.line import Line
from scalewatch.results.shifts import Shift
from scalewatch.results.tracebacks import last_line, with_other_errors, with_own_frame

Tone = Literal["bad", "warn", "good", "plain"]

_TONES: dict[str, Tone] = {"improvement": "good", "environment": "warn"}
_FATES = {"undone": "since undone", "return": "back at its usual level"}
_DETAIL_LENGTH = 600
_MEMBERS_NAMED = 3


@dataclass(frozen=True)
class Mention:
    """A commit in a notice, and what it has to do with it."""

    role: str
    commit: str
    subject: str = ""
    remark: str = ""

    @property
    def label(self) -> str:
        return short(self.commit)


@dataclass(frozen=True, kw_only=True)
class Notice:
    tone: Tone
    health: Health = "failing"
    """What it makes of its benchmark, while it is open."""
    figure: str
    """Large, at its left: `+23%` or `failed`."""
    interval: str = ""
    benchmark: str | None
    concerned: Collection[str] = ()
    """The benchmarks whose pages show it, where it names none."""
    statement: str
    """Follows the benchmark's name: `is 23% slower`."""
    status: str = ""
    metric: str | None = None
    case: str | None = None
    other_cases: int = 0
    line: str | None = None
    point: str | None = None
    """The id of the line and the key of the slot that its link leads to."""
    placements: tuple[str, ...] = ()
    finding: str | None = None
    is_open: bool = False
    members: list["Notice"] = field(default_factory=list)
    """The largest, where it tells of several benchmarks at once."""
    explanation: str = ""
    detail: str = ""
    mentions: list[Mention] = field(default_factory=list)
    within: list[str] = field(default_factory=list)
    """Where a bisection went on inside the culprits."""
    run: str | None = None
    when: str = ""
    """For a study without commits."""
    size: float = 0
    """For putting the largest first."""


def finding_notice(finding: Finding, history: History) -> Notice:
    failure = finding.kind in ("failure", "build_failure")
    settled = finding.state in CLOSED
    tone: Tone = "bad" if finding.state == "open" else _TONES.get(finding.kind, "bad")
    detail = finding.detail.strip()
    if len(detail) > _DETAIL_LENGTH:
        # A log's end says most, and a list of differences starts with what changed.
        end = with_own_frame(detail, f"…{detail[-_DETAIL_LENGTH:]}")
        detail = end if failure else f"{detail[:_DETAIL_LENGTH]}…"
    if finding.state == "accepted":
        detail = f"Accepted: {finding.reason}"
    has_interval = finding.low is not None and finding.high is not None
    cases, slot = history.finding_cases.get(finding.id, []), history.slot_of_finding(finding)
    return Notice(
        health="failing" if failure else "regressed",
        tone="plain" if settled else tone,
        figure="skipped"
        if finding.skipped
        else "failed"
        if failure
        else typeset_change(finding.ratio),
        interval=f"{typeset_change(finding.low)} to {typeset_change(finding.high)}" * has_interval,
        benchmark=finding.benchmark,
        concerned=history.finding_benchmarks.get(finding.id, ()) if not failure else (),
        statement=statement(finding),
        status=finding.state if settled else "",
        metric=finding.metric,
        case=next(iter(cases), None),
        other_cases=len(cases[1:]),
        point=None if slot is None else history.slots[slot].key,
        finding=finding.id,
        is_open=finding.state == "open",
        explanation=finding.explanation,
        placements=finding.placements,
        detail=detail,
        mentions=_mentions(roles(finding), history),
        within=within_lines(within_from_json(finding.within)),
        run=finding.run_id,
        when="" if finding.commit else f"{finding.recorded_at:%Y-%m-%d}",
        size=size_of(finding.ratio),
    )


def bisection_notice(ending: BisectionRecord, history: History) -> Notice:
    """Tells of a bisection that named commits, where no finding does."""
    role = "Thanks to" if ending.improved else "Caused by"
    role = role if ending.named else f"Perhaps {role.lower()}"
    parts = zip_longest(ending.culprits, own_changes(ending) if ending.shares else ())
    commits = [Role(role, commit, own or "") for commit, own in parts]
    before = Role("Before" if ending.improved else "Last good", ending.good_commit)
    return Notice(
        tone="good" if ending.improved else "bad",
        figure=typeset_change(ending.ratio),
        benchmark=ending.benchmark,
        statement=statement_of(ending.metric, ending.ratio),
        metric=ending.metric,
        detail=ending.note,
        mentions=_mentions([*commits, before], history),
        within=within_lines(within_from_json(ending.within)),
        run=ending.run_id,
    )


def _mentions(commits: list[Role], history: History) -> list[Mention]:
    return [
        Mention(name, commit, history.subjects.get(commit, ""), remark)
        for name, commit, remark in commits
        if commit
    ]


def at_slot(history: History, slot: int) -> tuple[list[Mention], str]:
    place = history.slots[slot]
    return (
        ([Mention("Since", place.commit, place.subject)], "") if place.commit else ([], place.label)
    )


def build_notice(history: History) -> Notice:
    first = len(history.slots) - 1
    while first and history.slots[first - 1].build_failed:
        first -= 1
    mentions, _ = at_slot(history, first)
    return Notice(
        tone="bad",
        figure="failed",
        benchmark=None,
        statement=BUILD_FAILS,
        mentions=mentions,
        run=history.slots[-1].run,
    )


def missing_notice(suite: str, placements: list[Placement], history: History) -> Notice:
    return Notice(
        tone="warn",
        health="partly measured",
        figure="missing",
        benchmark=None,
        concerned={name for name in history.benchmarks if declared_name(name) == suite},
        statement=f"{suite} was not measured",
        placements=tuple(placement.label for placement in placements),
    )


def failure_notice(failed: list[Line], history: History) -> Notice:
    """Tells of one benchmark's lines that end in a failure."""
    first = failed[0]
    since = last = _last_failure(first)
    status, error = first.problems[last]
    while first.failed_at(since - 1):
        since -= 1
    mentions, when = at_slot(history, int(first.slots[since]))
    errors = [(line.series, line.problems[_last_failure(line)][1]) for line in failed]
    return Notice(
        tone="bad",
        figure=status,
        benchmark=first.series.benchmark,
        statement="fails" if status == "failed" else "runs out of time",
        case=first.case,
        other_cases=len({line.case for line in failed}) - 1,
        line=first.id,
        point=history.slots[first.slots[last]].key,
        placements=placements_of(failed),
        detail=with_other_errors(last_line(error), errors),
        mentions=mentions,
        run=history.run_ids[first.runs[last]],
        when=when,
    )


def _last_failure(line: Line) -> int:
    return max(index for index in line.problems if line.failed_at(index))


def placements_of(lines: list[Line]) -> tuple[str, ...]:
    return tuple(placement.label for placement in sorted({ln.placement for ln in lines}))


def shift_notice(shift: Shift, history: History) -> Notice:
    line, change = shift.changes[0]
    metric = line.series.metric
    others: dict[str, str] = {}
    for other, its_change in shift.changes:
        if other.series.metric != metric:
            others.setdefault(other.series.metric, typeset_change(its_change.ratio))
    also = ", ".join(f"{name} {text}" for name, text in others.items())
    mentions, when = at_slot(history, shift.slot)
    if (before := line.slot_before(change)) < shift.slot - 1:
        remark = f"This series has no value between {history.slots[before].label} and it."
        mentions = [replace(mention, remark=remark) for mention in mentions]
    worse: Tone = "warn" if shift.stands else "plain"
    return Notice(
        tone="plain" if shift.confirmation == "dismissed" else worse if shift.is_worse else "good",
        health="changed",
        figure=typeset_change(change.ratio),
        benchmark=shift.benchmark,
        statement=statement_of(metric, change.ratio),
        status=", ".join(filter(None, [shift.confirmation, _FATES.get(shift.fate)])),
        metric=metric,
        case=line.case,
        other_cases=len({other.case for other, _ in shift.changes}) - 1,
        line=line.id,
        point=history.slots[shift.slot].key,
        placements=placements_of([ln for ln, _ in shift.changes if ln.series.metric == metric]),
        detail=also and f"Also {also}.",
        mentions=mentions,
        when=when,
        size=size_of(change.ratio),
    )


def slot_notice(shifts: list[Shift], history: History) -> Notice:
    """Tells at once of the benchmarks that moved one way at one slot. The largest comes first."""
    members = [shift_notice(shift, history) for shift in shifts[:_MEMBERS_NAMED]]
    if len(shifts) == 1:
        return members[0]
    largest, series = members[0], sum(len(shift.changes) for shift in shifts)
    direction = "worse" if shifts[0].is_worse else "better"
    return Notice(
        tone=largest.tone,
        figure=largest.figure,
        interval="at most",
        benchmark=None,
        statement=f"{counted(len(shifts), 'benchmark')} got {direction}, in {series:,} series",
        status=largest.status if len({member.status for member in members}) == 1 else "",
        point=largest.point,
        members=members,
        mentions=largest.mentions,
        when=largest.when,
    )
