"""What paired launches have said of the changes in a history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from scalewatch.analysis.changes import Change
from scalewatch.model.records import ChangeCheck, Outcome, VerdictRecord
from scalewatch.model.series import Series
from scalewatch.results.study import StudyResults

Confirmation = Literal["confirmed", "dismissed", "inconclusive"]

_SLACK = 2
"""Points by which the history may misplace a change."""
_WORDS: dict[Outcome, Confirmation] = {
    "regressed": "confirmed",
    "improved": "confirmed",
    "unchanged": "dismissed",
    "inconclusive": "inconclusive",
}


@dataclass(frozen=True)
class CheckedChange(Change):
    confirmation: Confirmation | None = None
    """None until pairs have been launched."""


@dataclass(frozen=True)
class PlacedCheck:
    """Paired launches of two commits, which stand at these positions."""

    old: int
    new: int
    record: ChangeCheck | VerdictRecord

    @property
    def confirmation(self) -> Confirmation:
        return confirmation_of(self.record)

    def located(self, positions: ArrayLike) -> CheckedChange | None:
        """Returns the change that it found at its exact commit, among points at these positions."""
        found, (at,) = self.record, np.nonzero(np.equal(positions, self.new))
        if not isinstance(found, ChangeCheck) or self.confirmation != "confirmed" or not len(at):
            return None
        if found.before is None or found.after is None:
            return None
        return CheckedChange(int(at[0]), found.ratio, found.before, found.after, "confirmed")

    def speaks_of(self, change: Change, positions: ArrayLike) -> bool:
        first, stop = np.searchsorted(positions, [self.old, self.new], side="right")
        ratio = self.record.ratio
        agrees = ratio is None or change.ratio is None or (ratio > 1) == (change.ratio > 1)
        is_near = first - _SLACK <= change.position < stop + _SLACK
        return bool(is_near) and (agrees or self.confirmation != "confirmed")


def confirmation_of(record: ChangeCheck | VerdictRecord) -> Confirmation:
    return _WORDS[record.outcome]


def checks_of(results: StudyResults) -> dict[Series, list[PlacedCheck]]:
    """Returns the checks by their series' `anywhere`, with the merges that moved a baseline."""
    commits = results.timeline.ancestry.commits
    moves = (each for each in results.turning_points if each.new_level)
    records: list[ChangeCheck | VerdictRecord] = [*results.change_checks, *moves]
    found = defaultdict(list)
    for each in records:
        if each.base in commits and each.commit in commits:
            ends = commits[each.base].position, commits[each.commit].position
            found[each.anywhere].append(PlacedCheck(*ends, each))
    return found


def with_checks(
    changes: Sequence[Change], positions: ArrayLike, checks: Sequence[PlacedCheck]
) -> list[CheckedChange]:
    """Says of each change what pairs found. One that they placed exactly overrules the history."""
    exact = [(check, placed) for check in checks if (placed := check.located(positions))]
    found = {placed.position: placed for _, placed in exact}
    for change in changes:
        if not any(check.speaks_of(change, positions) for check, _ in exact):
            said = [each.confirmation for each in checks if each.speaks_of(change, positions)]
            word = "confirmed" if "confirmed" in said else next(reversed(said), None)
            found.setdefault(change.position, CheckedChange(**vars(change), confirmation=word))
    return [found[position] for position in sorted(found)]
