"""Copies the ancestry into the store, where it outlives a force-push."""

import json
import logging
from collections.abc import Collection
from dataclasses import asdict
from datetime import UTC, datetime

from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.names import digest
from scalewatch.model.records import CommitRecord, HeadRecord
from scalewatch.results.ancestry import is_behind, latest_head, stored_parents
from scalewatch.results.runs import COMPARISONS
from scalewatch.store.store import Store
from scalewatch.workflow.runs.run import Run

log = logging.getLogger(__name__)

_KEPT_BRANCH = (
    "Study %s keeps to branch %s, which is not checked out. "
    "Use `--commit HEAD` to measure what is, or set source.branch to follow another."
)


def record_commits(store: Store, run: Run) -> None:
    study, mirror = run.study.name, run.mirror
    parents, head = stored_parents(store, study), mirror.head()
    # A shallow clone shows its oldest commit as a root, and the first release stored it so.
    cut_off = [
        commit for commit, parent in parents.items() if not parent and _has_parent(mirror, commit)
    ]
    for commit in cut_off:
        del parents[commit]
    for tip in (head, run.commit, run.base, *cut_off):
        if tip and tip not in parents:
            new = [each for each in mirror.first_parents(tip) if each.commit not in parents]
            name = digest([(each.commit, each.parent) for each in new], length=16)
            store.append(study, name, [CommitRecord(study=study, **asdict(each)) for each in new])
            parents |= {each.commit: each.parent for each in new}
    before, _ = latest_head(store, study, parents)
    branch = mirror.branch
    if before and run.traits.stored_as in COMPARISONS and branch == "HEAD":
        return  # What is checked out is a pull request, and says nothing of the branch.
    seen = HeadRecord(
        study=study,
        commit=head,
        tags=json.dumps(mirror.tags()),
        seen_at=datetime.now(UTC),
        may_rewind=is_behind(head, before, parents) and _is_still_the_head(mirror, head),
        branch="" if branch == "HEAD" else branch,
    )
    store.append(study, run.id, [seen])
    if run.commit == head and not mirror.source.branch and branch != mirror.default_branch:
        log.warning(_KEPT_BRANCH, study, branch)


def record_releases(store: Store, run: Run, commits: Collection[str]) -> None:
    """Gives those of these commits that were tagged off the branch their place in its history."""
    records = [
        CommitRecord(
            study=run.study.name, **asdict(run.mirror.commit(each.commit)), follows=each.follows
        )
        for each in sorted(run.mirror.releases())
        if each.commit in commits
    ]
    if records:
        store.append(run.study.name, f"{run.id}-releases", records)


def _has_parent(mirror: Mirror, commit: str) -> bool:
    try:
        return mirror.parent(commit) is not None
    except ScalewatchError:
        return False


def _is_still_the_head(mirror: Mirror, commit: str) -> bool:
    """Asks the repository again, as the mirror may be older than another home's rows."""
    if mirror.checkout:
        return False  # It may be a CI job's, for an earlier push.
    try:
        mirror.update()
    except ScalewatchError:
        return False
    return mirror.head() == commit
