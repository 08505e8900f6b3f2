"""Commits in first-parent order, and when each reached the branch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

LOG_FORMAT = "%x00%H%x00%P%x00%ct%x00%s%x00"
_EPOCH = datetime.fromtimestamp(0, UTC)
# The end of the year 2261, past which pandas cannot hold a date.
_LAST_SECOND = 9_214_646_399


@dataclass(frozen=True)
class GitCommit:
    commit: str
    parent: str | None
    """The first parent. None for a root."""
    subject: str
    committed_at: datetime


def parse_log(text: str) -> list[GitCommit]:
    """Read what `git rev-list --format=LOG_FORMAT` prints."""
    # Old commits can hold bytes that are not UTF-8, which Parquet would refuse.
    fields = text.encode(errors="surrogateescape").decode(errors="replace").split("\0")
    return [
        GitCommit(sha, parents.partition(" ")[0] or None, subject, _date(seconds))
        for sha, parents, seconds, subject in zip(
            fields[1::5], fields[2::5], fields[3::5], fields[4::5], strict=True
        )
    ]


def arrival_dates(commits: Sequence[GitCommit]) -> list[datetime]:
    """Returns commit dates that never fall: no commit was on the branch before its parent."""
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    dates, latest = [], _EPOCH
    for commit in commits:
        # One clock that was years ahead must not postpone every later commit.
        if commit.committed_at < tomorrow:
            latest = max(latest, commit.committed_at)
        dates.append(latest)
    return dates


def _date(seconds: str) -> datetime:
    return _EPOCH + timedelta(seconds=min(int(seconds), _LAST_SECOND) if seconds.isdigit() else 0)
