"""Findings in words, for the terminal, the messages and the report, which only lay them out."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import NamedTuple

from scalewatch.model import wording
from scalewatch.model.placement import counted
from scalewatch.model.records import BisectionRecord, Finding, VerdictRecord
from scalewatch.model.within import Within, within_from_json
from scalewatch.results.environments import shown_kind
from scalewatch.results.runs import RunResults

CLOSED = ("recovered", "accepted", "retired")
FIRST_SEEN = "First seen at"
MEASURED_AT = "Measured at"
SEEN_AT = "Seen at"
"""The roles of a commit that shows a change, but need not have caused it."""
BUILD_FAILS = "The build fails"

_NOUNS = {
    "build_failure": "build failure",
    "failure": "failure",
    "skip": "new skip",
    "regression": "regression",
    "environment": "environment change",
    "recipe": "recipe change",
    "node": "slow node",
    "improvement": "improvement",
}
"""By `shown_kind`, the gravest first."""


class Role(NamedTuple):
    """What a commit has to do with a finding."""

    name: str
    commit: str | None
    remark: str = ""


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def headline(
    finding: Finding, literal: Callable[[str], str] = _printable, *, narrowed: bool = False
) -> str:
    """Sums a finding up: `Regression in kmeans: time +23%`.

    `literal` marks the text that comes from users. `narrowed` follows up an earlier message.
    """
    title = _NOUNS[shown_kind(finding)]
    if finding.benchmark:
        title += f" in {literal(finding.benchmark)}"
    if _is_worse_environment(finding):
        title += f" made it {_slower_or_worse(finding)}"
    metric = literal(finding.metric) if finding.metric and finding.kind != "failure" else ""
    if size := f"{metric} {wording.change(finding.ratio)}".strip():
        title += f": {size}"
    if finding.spares_others:
        title += f", only with {', '.join(map(literal, finding.variants))}"
    if finding.state in CLOSED:
        title = f"{finding.state}: {title}"
    elif narrowed:
        progress = "culprit found" if finding.named or finding.within != "[]" else "narrowed down"
        title = f"{'explained' if finding.explanation else progress}: {title}"
    return title[0].upper() + title[1:]


def statement(finding: Finding) -> str:
    """Says what follows the benchmark's name, or stands alone without one: `is 23% slower`."""
    kind = shown_kind(finding)
    if kind in ("regression", "improvement"):
        return statement_of(finding.metric, finding.ratio)
    if kind in ("environment", "recipe"):
        effect = f" and made it {_slower_or_worse(finding)}" * _is_worse_environment(finding)
        return f"The {kind} changed{effect}"
    others = {"failure": "fails", "skip": "is now skipped", "node": "A node is slow"}
    return others.get(kind, BUILD_FAILS)


def statement_of(metric: str | None, ratio: float | None) -> str:
    if ratio is None or not 0 < ratio < math.inf:
        return f"has a different {metric}"
    if ratio >= 2:
        times = f"{ratio:.1f} times"
        return f"takes {times} as long" if metric == "time" else f"has {times} the {metric}"
    amount = wording.percent(abs(ratio - 1))
    if metric == "time":
        return f"is {amount} slower" if ratio > 1 else f"takes {amount} less time"
    if metric in ("energy", "memory"):
        return f"uses {amount} {'more' if ratio > 1 else 'less'} {metric}"
    return f"has {amount} {'higher' if ratio > 1 else 'lower'} {metric}"


def suspects(finding: Finding) -> str:
    """Counts several culprits, and says how sure they are: `one of 3 commits`."""
    among = "" if finding.shares else "one or more of " if finding.gradual else "one of "
    return among + counted(len(finding.culprits), "commit")


def within_lines(
    entries: Iterable[Within], literal: Callable[[str], str] = _printable
) -> list[str]:
    """Says where a bisection went on inside a culprit: `In package numpy: 2.3.0, after 2.2.6`."""
    lines = []
    for each in entries:
        name, old, new = (literal(wording.short(text)) for text in (each.name, each.old, each.new))
        subject = f" {literal(each.subject)}" if each.subject else ""
        noun = "release" if each.kind == "package" else "commit"
        among = f"one of {counted(each.candidates, noun)} up to " if each.candidates > 1 else ""
        size = f" ({wording.change(each.ratio)})" if each.ratio else ""
        lines.append(f"In {each.kind} {name}: {among}{new}{subject}{size}, after {old}")
    return lines


def own_changes(finding: Finding | BisectionRecord) -> list[str]:
    """Words each named culprit's own change, where a bisection has measured it."""
    return [f"{wording.change(ratio)} by itself" for ratio in finding.sizes]


def roles(finding: Finding) -> list[Role]:
    """Lists the commits that tell where a finding comes from, and where it ended."""
    if finding.kind == "environment":
        cause = [Role(SEEN_AT, finding.commit, "No commit is to blame.")]
    elif finding.gradual and not finding.shares:
        remark = f"It crept in over {counted(len(finding.culprits), 'commit')}."
        cause = [Role(MEASURED_AT, finding.commit, remark)]
    elif finding.named:
        name = "Thanks to" if finding.kind == "improvement" else "Caused by"
        parts = zip_longest(
            finding.named, [f"{part:.0%} of it." for part in finding.shares], own_changes(finding)
        )
        cause = [Role(name, commit, " ".join(filter(None, rest))) for commit, *rest in parts]
    else:
        remark = f"{suspects(finding).capitalize()} is the cause." if finding.culprits else ""
        cause = [Role(FIRST_SEEN, finding.commit, remark)]
    has_last_good = finding.kind not in ("improvement", "environment") and not finding.closed_by
    last_good = [Role("Last good", finding.good_commit)] * has_last_good
    every = [*cause, *last_good, Role("Recovered at", finding.closed_by)]
    return [role for role in every if role.commit]


def blame_lines(finding: Finding, titled: Callable[[str], str]) -> list[str]:
    """Says in a few lines where a finding comes from. `titled` shows a commit."""
    return [*_where(finding, titled), *within_lines(within_from_json(finding.within))]


def _where(finding: Finding, titled: Callable[[str], str]) -> list[str]:
    if finding.named:
        parts = zip_longest(finding.named, finding.shares, own_changes(finding))
        return [
            f"at {titled(commit)}{wording.share(part)}{f', {own}' if own else ''}"
            for commit, part, own in parts
        ]
    if finding.culprits and finding.good_commit:
        where = "over the" if finding.gradual else "at one of"
        return [f"{where} {len(finding.culprits)} commits after {titled(finding.good_commit)}"]
    return [f"seen at {titled(finding.commit)}"] if finding.commit else []


def counts(findings: Iterable[Finding]) -> list[str]:
    """Counts findings by kind, with no text from users: `2 regressions`, `1 recovered finding`."""
    nouns = _NOUNS | {"failure": "new failure"} | {state: f"{state} finding" for state in CLOSED}
    found = Counter[str](f.state if f.state in CLOSED else shown_kind(f) for f in findings)
    return [counted(found[key], noun) for key, noun in nouns.items() if found[key]]


def outcomes(ended: RunResults) -> list[str]:
    """Counts the verdicts that have a value: `1 regressed`, `2 unchanged`."""
    worse = {
        each.series: f"{_slower_or_worse(each)} through the environment"
        for each in ended.worse_by_environment
    }
    found = Counter(worse.get(v.series, v.outcome) for v in ended.verdicts if v.value is not None)
    order = ["regressed", *sorted(set(worse.values())), "improved", "unchanged", "inconclusive"]
    return [f"{found[name]:,} {name}" for name in order if found[name]]


def flaky(verdict: VerdictRecord) -> str:
    where = f"{verdict.case_label} on {verdict.placement.label}"
    return (
        f"Flaky: {where} failed and then passed. It fails {verdict.failure_rate:.0%} of launches."
    )


def _is_worse_environment(finding: Finding) -> bool:
    return finding.kind == "environment" and finding.state != "noted"


def _slower_or_worse(moved: Finding | VerdictRecord) -> str:
    return "slower" if moved.metric == "time" else "worse"
