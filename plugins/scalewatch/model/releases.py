"""Where the releases that were tagged off a branch's first parents stand in its history."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple


class Release(NamedTuple):
    committed_at: datetime
    commit: str
    follows: str
    """The newest of the branch's first parents that it contains."""


def with_releases(branch: Iterable[str], releases: Iterable[Release]) -> list[str]:
    """Puts each release after the commit that it follows, and those of one commit in date order."""
    after = defaultdict(list)
    for release in sorted(releases):
        after[release.follows].append(release.commit)
    return [each for commit in branch for each in (commit, *after[commit])]
