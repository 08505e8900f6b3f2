"""Each finding as it stands today, from all its rows and from the branch as it is.

Whoever bisects, explains, accepts or closes a finding stores a whole copy of it, and another home's
copy may be older than what it follows. So a row only ever adds to what is known.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from scalewatch.analysis.verdicts import DEFAULT_TOLERANCE
from scalewatch.model.records import Finding, RunRecord
from scalewatch.results.discards import Discards
from scalewatch.results.runs import COMPARISONS
from scalewatch.results.timeline import Timeline
from scalewatch.store.schemas import from_table
from scalewatch.store.store import Store

ALERTS = ("regression", "failure", "build_failure")
"""The kinds that can be a commit's doing, and so fail its status."""


class Findings:
    """A study's findings under today's names, in the order in which they were found.

    `discards` replaces those in force.
    """

    def __init__(self, timeline: Timeline, discards: Discards | None = None) -> None:
        self._timeline, store, study = timeline, timeline.store, timeline.name
        runs = store.table(RunRecord, study, columns=["run_id", "kind"]).to_pylist()
        self._comparisons = {run["run_id"] for run in runs if run["kind"] in COMPARISONS}
        self._ids: dict[str, str] = {}
        self._rows: dict[str, list[Finding]] = defaultdict(list)
        self._by_id: dict[str, Finding] = {}
        of_subject: dict[object, list[str]] = defaultdict(list)
        stored = from_table(Finding, timeline.renames.apply(store.table(Finding, study)))
        for row in (timeline.discards if discards is None else discards).standing(stored):
            if row.id not in self._ids:
                alike = of_subject[_subject(row)]
                self._ids[row.id] = self._twin_of(row, alike) or row.id
                alike.append(self._ids[row.id])
            id = self._ids[row.id]
            self._rows[id].append(row)
            self._by_id[id] = self._folded(self._rows[id])

    @property
    def all(self) -> list[Finding]:
        return list(self._by_id.values())

    def get(self, id: str) -> Finding | None:
        return self._by_id.get(self.id_today(id))

    def id_today(self, id: str) -> str:
        """Of the runs that found one thing without knowing of each other, the first names it."""
        return self._ids.get(id, id)

    def is_of_branch(self, finding: Finding) -> bool:
        """Tells it from those of comparisons and of other branches' commits."""
        if finding.run_id in self._comparisons:
            return False
        if finding.state != "noted":  # It was opened, whatever a force-push did since.
            return True
        return finding.kind not in ALERTS and self._is_on_branch(finding.commit)

    def _twin_of(self, new: Finding, candidates: Sequence[str]) -> str | None:
        twins = (
            each.id
            for each in map(self._by_id.__getitem__, candidates)
            if each.run_id != new.run_id and self.is_of_branch(each) and is_same_matter(each, new)
        )
        return next(twins, None) if self.is_of_branch(new) else None

    def _folded(self, rows: Sequence[Finding]) -> Finding:
        known = replace(reduce(_with_row, rows), reason="", closed_by=None, closed_in=None)
        if accepted := next((row for row in rows if row.state == "accepted"), None):
            return replace(known, state="accepted", reason=accepted.reason)
        if closed := self._recovery(known, rows):
            return replace(
                known, state="recovered", closed_by=closed.closed_by, closed_in=closed.closed_in
            )
        if all(row.state == "noted" for row in rows):
            return replace(known, state="noted")
        return replace(known, state="retired" if self._has_no_variant_left(known) else "open")

    def _recovery(self, finding: Finding, rows: Sequence[Finding]) -> Finding | None:
        """Returns the first row that closes the finding and still holds."""
        has_cause = any(map(self._is_on_branch, finding.named or [finding.commit]))
        for at, row in enumerate(rows):
            if row.state != "recovered":
                continue
            if row.closed_in == row.run_id:  # Its own run was cleared, and withdrew it.
                holds = not any(each.state == "open" for each in rows[at:])
            else:
                holds = self._is_on_branch(row.closed_by) or not has_cause
            if holds:
                return row
        return None

    def _has_no_variant_left(self, finding: Finding) -> bool:
        shown = set(finding.variants or [self._timeline.renames.heir])
        return shown.isdisjoint(self._timeline.study.variant_names)

    def _is_on_branch(self, commit: str | None) -> bool:
        return commit is None or self._timeline.ancestry.is_on_branch(commit)


def current_findings(store: Store, study: str) -> list[Finding]:
    return Findings(Timeline(store, study)).all


def is_alert(finding: Finding) -> bool:
    return finding.kind in ALERTS and finding.state in ("open", "noted")


def is_same_matter(earlier: Finding, new: Finding) -> bool:
    """Tells whether a run has only found again what an earlier finding says."""
    if not may_explain(earlier, new):
        return False
    if new.kind == "build_failure" and earlier.state == "open":
        return True
    if not new.culprits:
        is_standing = earlier.state in ("open", "noted")
        return is_standing and bool(new.onset) and new.onset == earlier.onset
    if set(earlier.culprits).isdisjoint(new.culprits):
        return False
    return earlier.commit == new.commit or _may_be_same_size(earlier, new)


def may_explain(earlier: Finding, new: Finding) -> bool:
    """Tells whether both are about one thing, and the earlier was not over before the new began."""
    if _subject(earlier) != _subject(new) or earlier.closed_by in new.culprits:
        return False
    is_failure = new.kind in ("failure", "build_failure")
    further_variants = set(new.variants) - set(earlier.variants or new.variants)
    return earlier.state != "retired" and not (is_failure and further_variants)


def _subject(finding: Finding) -> tuple[object, ...]:
    if finding.kind == "environment":  # One for the better is only noted.
        return finding.kind, finding.state == "noted"
    return finding.kind, finding.benchmark, finding.metric, finding.skipped


def _may_be_same_size(one: Finding, other: Finding) -> bool:
    if not (one.ratio and other.ratio):
        return True
    highest_low = max(one.low or one.ratio, other.low or other.ratio)
    lowest_high = min(one.high or one.ratio, other.high or other.ratio)
    return highest_low - DEFAULT_TOLERANCE <= lowest_high + DEFAULT_TOLERANCE


def _with_row(known: Finding, row: Finding) -> Finding:
    """Adds what a row says of the finding's size, place and cause."""
    is_twin = row.id != known.id
    has_moved_on = known.gradual and row.gradual and row.commit != known.commit
    if has_moved_on:
        size = blame = known if row.commit in known.culprits else row
    else:
        size = known if is_twin or row.commit != known.commit else row
        blame = row if _is_narrower(row, known) else known if _is_narrower(known, row) else size
    variants = _joined(known.variants, row.variants)
    # What a bisection found of these culprits stays, whichever copy is stored later.
    alike = [each for each in (row, known) if each.culprits == blame.culprits]
    return replace(
        size,
        id=known.id,
        run_id=known.run_id,
        culprits=blame.culprits,
        shares=blame.shares,
        sizes=next((each.sizes for each in alike if each.sizes), ()),
        within=next((each.within for each in alike if each.within != "[]"), "[]"),
        good_commit=blame.good_commit,
        gradual=blame.gradual,
        detail=blame.detail,
        placements=_joined(known.placements, row.placements),
        variants=variants,
        spares_others=size.spares_others and variants == size.variants,
        explanation=row.explanation or known.explanation,
        recorded_at=row.recorded_at,
    )


def _is_narrower(one: Finding, other: Finding) -> bool:
    """Tells whether it has ruled out some of the other's candidates, or confirmed them."""
    own, others = set(one.culprits), set(other.culprits)
    return bool(own) and (own < others or (own == others and bool(one.shares) > bool(other.shares)))


def _joined(some: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*some, *more]))
