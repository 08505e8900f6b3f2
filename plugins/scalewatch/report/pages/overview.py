"""A study's section of the first page: the answer, then the reasons for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import pandas as pd

from scalewatch.model.placement import counted
from scalewatch.model.records import Finding
from scalewatch.report.pages.notices import (
    Notice,
    build_notice,
    failure_notice,
    finding_notice,
    missing_notice,
    shift_notice,
    slot_notice,
)
from scalewatch.results.finding_words import CLOSED, FIRST_SEEN, MEASURED_AT, SEEN_AT
from scalewatch.results.health import Condition, Health
from scalewatch.results.history import History
from scalewatch.results.shifts import Shift, by_slot


@dataclass(frozen=True)
class Overview:
    """What the first page says of a study. Its lists have the most important first."""

    regressions: list[Notice]
    failures: list[Notice]
    standing: list[Notice]
    """Changes for the worse that still stand, and that no finding covers."""
    worse_slots: list[Notice]
    """The same, with a notice for each slot."""
    improvements: list[Notice]
    environment: list[Notice]
    settled: list[Notice]
    health: Health
    missing: list[Notice]
    """What was not measured when its benchmark last ran."""
    is_judged: bool
    with_several_cases: set[str]
    """The benchmarks whose name alone does not say what changed."""

    @property
    def headline(self) -> str:
        if self.health == "no history":
            return "The branch has no history yet"
        if self.health == "not measured":
            return "Nothing was measured in the latest run"
        if self.health == "partly measured":
            first, *others = self.missing
            more = ", and more is missing" if others or first.placements[2:] else ""
            return f"{first.statement} on {' or on '.join(first.placements[:2])}{more}"
        if self.health == "healthy":
            return "No open regressions" if self.is_judged else "No lasting change for the worse"
        worst = (self.regressions or self.failures or self.standing)[0]
        needs_case = worst.case and worst.benchmark in self.with_several_cases
        words = [worst.benchmark, f"({worst.case})" if needs_case else None, worst.statement]
        if worst.mentions:
            cause = worst.mentions[0]
            only_shows = cause.role in (FIRST_SEEN, MEASURED_AT, SEEN_AT)
            words += ["at" if only_shows else "since", cause.label]
        return " ".join(filter(None, words))

    @property
    def tally(self) -> str:
        """Counts what is open, or is empty where the headline says it all."""
        confirmed = sum(notice.status == "confirmed" for notice in self.standing)
        counts = {
            "open regression": len(self.regressions),
            "failure": len(self.failures),
            "confirmed change": confirmed,
            "unconfirmed change": len(self.standing) - confirmed,
        }
        if sum(counts.values()) == (self.health in ("regressed", "failing", "changed")):
            return ""
        listed = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
        # The page of changes counts more: the gains too, and what was undone.
        return f"{listed} for the worse and not undone" if self.standing else listed

    def open_notices(self, benchmark: str) -> list[Notice]:
        listed = chain(self.regressions, self.failures, self.standing, self.missing)
        return [each for each in listed if benchmark in (each.benchmark, *each.concerned)]


def overview_of(history: History, findings: list[Finding], condition: Condition) -> Overview:
    """Puts a branch's condition into words. `findings` are the branch's, oldest first."""

    def notices(state: str, *kinds: str) -> list[Notice]:
        chosen = [f for f in reversed(findings) if f.state == state and f.kind in kinds]
        return [finding_notice(finding, history) for finding in chosen]

    def at_slots(shifts: Iterable[Shift]) -> list[Notice]:
        return [slot_notice(own, history) for own in by_slot(shifts)]

    real = [shift for shift in condition.shifts if shift.confirmation != "dismissed"]
    dismissed = [shift for shift in condition.shifts if shift.confirmation == "dismissed"]
    heaviest = sorted(by_slot(condition.standing), key=lambda own: own[0].weight, reverse=True)
    closed = [f for f in reversed(findings) if f.state in CLOSED]
    return Overview(
        regressions=_largest_first(notices("open", "regression", "environment"), history),
        failures=notices("open", "build_failure", "failure")
        + ([build_notice(history)] if condition.build_is_broken else [])
        + [failure_notice(lines, history) for lines in condition.failing],
        standing=_largest_first(
            [shift_notice(shift, history) for shift in condition.standing], history
        ),
        worse_slots=[slot_notice(own, history) for own in heaviest],
        improvements=notices("noted", "improvement")
        + at_slots(shift for shift in real if not shift.is_worse),
        environment=notices("noted", "environment"),
        settled=[finding_notice(finding, history) for finding in closed]
        + at_slots(shift for shift in real if shift.is_worse and not shift.stands)
        + [shift_notice(shift, history) for shift in dismissed],
        health=condition.health,
        missing=[missing_notice(*each, history) for each in condition.missing.items()],
        is_judged=condition.is_judged,
        with_several_cases={
            name for name, lines in history.benchmarks.items() if len({ln.case for ln in lines}) > 1
        },
    )


def _largest_first(notices: list[Notice], history: History) -> list[Notice]:
    """Sorts by size. Primary metrics lead, since the other figures tell the same story."""
    return sorted(notices, key=lambda n: (n.metric != history.primary_of(n.benchmark), -n.size))


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str
    is_missing: bool = False


def tiles_of(history: History, jobs: pd.DataFrame) -> list[Tile]:
    if not history.slots:
        return [] if jobs.empty else [_node_hours(jobs), _energy(jobs)]
    has_commits = any(slot.commit for slot in history.slots)
    retired = sum(line.retired for line in history.lines if line.has_values)
    current = sum(line.has_values for line in history.lines) - retired
    series = f"{current:,} series" + f", and {retired:,} retired" * bool(retired)
    ended = sum(all(line.retired for line in lines) for lines in history.benchmarks.values())
    dates = sorted(slot.date[:10] for slot in history.slots if slot.date)
    return [
        Tile("Benchmarks", f"{len(history.benchmarks) - ended:,}", series),
        Tile(
            "Commits measured" if has_commits else "Runs measured",
            f"{len(history.slots):,}",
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
