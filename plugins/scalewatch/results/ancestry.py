"""The order of a study's commits: first parents, with imported commits fitted in."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import zip_longest
from typing import NamedTuple

import pyarrow.compute as pc

from scalewatch.model.records import CommitRecord, HeadRecord, ImportedCommit
from scalewatch.model.releases import Release, with_releases
from scalewatch.store.schemas import from_table
from scalewatch.store.store import Store

_ABBREVIATION = re.compile(r"[0-9a-f]{6,63}")


class Commit(NamedTuple):
    commit: str
    position: int
    subject: str
    committed_at: datetime | None
    tags: tuple[str, ...]


@dataclass(frozen=True)
class Ancestry:
    commits: dict[str, Commit]
    """The branch with its backfilled releases, oldest first."""
    parents: dict[str, str | None]
    """Of every commit that the repository ever showed, orphans too."""
    aliases: dict[str, str]
    """From a tag or an abbreviated hash in imported history to its commit."""
    releases: dict[str, str] = field(default_factory=dict)
    """From each release off the first parents to the commit that it follows."""

    @classmethod
    def load(cls, store: Store, study: str) -> "Ancestry":
        records = store.records(CommitRecord, study)
        known = {record.commit: record for record in records}
        parents = stored_parents(store, study)
        head, tags = latest_head(store, study, parents)
        imported = _first_of_each(store.records(ImportedCommit, study))
        aliases = _aliases(imported, sorted(known.keys() | imported.keys()), tags)
        foreign = [
            record
            for record in imported.values()
            if record.commit not in known and record.commit not in aliases and record.commit != head
        ]
        tags_of: dict[str, tuple[str, ...]] = {record.commit: record.tags for record in foreign}
        for tag, commit in sorted(tags.items()):
            tags_of[commit] = (*tags_of.get(commit, ()), tag)
        line = list(_first_parents(parents, head))[::-1]
        on_line = set(line)
        releases = {
            each.commit: Release(each.committed_at, each.commit, each.follows)
            for each in records
            if each.follows and each.committed_at
            if each.follows in on_line and each.commit not in on_line
        }
        branch = [
            known.get(commit) or CommitRecord(study=study, commit=commit, parent=None)
            for commit in with_releases(line, releases.values())
        ]
        commits = {
            record.commit: Commit(
                record.commit,
                position,
                record.subject,
                record.committed_at,
                tags_of.get(record.commit, ()),
            )
            for position, record in _positioned(branch, foreign)
        }
        return cls(commits, parents, aliases, {c: each.follows for c, each in releases.items()})

    def is_on_branch(self, commit: str) -> bool:
        return commit in self.commits and commit not in self.releases

    def branch_point(self, commit: str) -> Commit | None:
        """The commit itself, or its nearest first parent that is on the branch."""
        line = _first_parents(self.parents, self.aliases.get(commit, commit))
        placed = (self.releases.get(each, each) for each in line if each in self.commits)
        return next((self.commits[each] for each in placed), None)


def stored_parents(store: Store, study: str) -> dict[str, str | None]:
    """Returns each commit's first parent. One that any row knows is never unknown again."""
    rows = store.table(CommitRecord, study, columns=["commit", "parent"]).to_pydict()
    parents: dict[str, str | None] = {}
    for commit, parent in zip(rows["commit"], rows["parent"], strict=True):
        parents[commit] = parent or parents.get(commit)
    return parents


def latest_head(
    store: Store, study: str, parents: dict[str, str | None]
) -> tuple[str | None, dict[str, str]]:
    """Returns the branch's head and tags, passing over those who saw them late."""
    heads = store.table(HeadRecord, study)
    if not heads.num_rows:
        return None, {}
    head, latest = None, 0
    seen = zip(heads["commit"].to_pylist(), heads["may_rewind"].to_pylist(), strict=True)
    for row, (commit, may_rewind) in enumerate(seen):
        if may_rewind or not is_behind(commit, head, parents):
            head, latest = commit, row
    return head, json.loads(heads["tags"][latest].as_py() or "{}")


def last_followed(store: Store, study: str) -> HeadRecord | None:
    """Returns the latest head that names its branch, or else the latest of all."""
    heads = store.table(HeadRecord, study)
    named = heads.filter(pc.field("branch") != "")
    return next(iter(from_table(HeadRecord, (named if named.num_rows else heads)[-1:])), None)


def is_behind(commit: str, head: str | None, parents: dict[str, str | None]) -> bool:
    """Tells whether a commit is among the head's earlier first parents."""
    # Both lines are walked at once, so that an ordinary step forward ends the walk soon.
    lines = zip_longest(_first_parents(parents, commit), _first_parents(parents, head))
    for of_commit, of_head in lines:
        if of_commit == head or of_head == commit:
            return of_commit != head
    return False


def _first_parents(parents: dict[str, str | None], commit: str | None) -> Iterator[str]:
    for _ in range(len(parents) + 1):
        if commit is None:
            return
        yield commit
        commit = parents.get(commit)


def _first_of_each(records: list[ImportedCommit]) -> dict[str, ImportedCommit]:
    """Of several files' word on a commit, the first of the best informed."""
    best: dict[str, ImportedCommit] = {}
    for record in records:
        earlier = best.setdefault(record.commit, record)
        if _informed(record) > _informed(earlier):
            best[record.commit] = record
    return best


def _informed(record: ImportedCommit) -> tuple[bool, bool]:
    return record.position is not None, record.committed_at is not None


def _aliases(labels: Iterable[str], commits: list[str], tags: dict[str, str]) -> dict[str, str]:
    aliases = {}
    for label in labels:
        if label in tags:
            aliases[label] = tags[label]
        elif _ABBREVIATION.fullmatch(label):
            matches = commits[bisect_left(commits, label) : bisect_left(commits, label + "g")]
            longest = max(matches, key=len)
            is_unique = all(longest.startswith(match) for match in matches)
            # Digits alone may be a build number, which a later number merely starts with.
            is_hash = len(longest) >= 40 or not longest.isdecimal()
            if longest != label and is_unique and is_hash:
                aliases[label] = longest
    return aliases


def _positioned(
    branch: list[CommitRecord], foreign: list[ImportedCommit]
) -> list[tuple[int, CommitRecord | ImportedCommit]]:
    """The branch and an export each keep their order. Dates only interleave them."""
    exported = {record.position: record for record in foreign if record.position is not None}
    if not branch and len(exported) == len(foreign):
        return sorted(exported.items())
    ordered = sorted(
        (record for record in foreign if record.position is not None),
        key=lambda record: record.position or 0,
    )
    dated = [
        *_never_backwards(ordered),
        *_never_backwards(branch),
        *((_date(record), record) for record in foreign if record.position is None),
    ]
    dated.sort(key=lambda pair: pair[0] or datetime.min.replace(tzinfo=UTC))
    return list(enumerate(record for _, record in dated))


def _date(record: CommitRecord | ImportedCommit) -> datetime | None:
    return record.committed_at or getattr(record, "measured_at", None)


def _never_backwards(
    line: Iterable[CommitRecord | ImportedCommit],
) -> Iterator[tuple[datetime | None, CommitRecord | ImportedCommit]]:
    latest = None
    for record in line:
        latest = max(filter(None, (latest, _date(record))), default=None)
        yield latest, record
