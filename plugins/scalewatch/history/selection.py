"""Which of the branch's commits a backfill measures."""

from dataclasses import dataclass
from datetime import date, time

from scalewatch.history.commits import GitCommit, arrival_dates
from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError
from scalewatch.model.moments import parse_moment
from scalewatch.model.placement import counted
from scalewatch.model.releases import Release, with_releases


@dataclass(frozen=True)
class Selection:
    """A choice of the branch's commits, which each given field narrows."""

    range: str | None = None
    """`A..B`: after A, up to and including B. `A..` ends at the head; `..B` starts at the root."""
    since: str | date | None = None
    until: str | date | None = None
    """Both are inclusive: `2026-03-01`, `2026-03-01 14:00` (UTC) or `3 weeks ago`."""
    every: int = 1
    tags: bool = False


def select(mirror: Mirror, selection: Selection) -> list[str]:
    """Lists the chosen hashes, at least one, in first-parent order from the oldest.

    Tagged ones may lie off the first parents. It does not update the mirror.
    """
    if selection.every < 1:
        raise InputError(f"every must be 1 or more, not {selection.every}")
    bounded = selection.range or selection.since or selection.until
    if not (bounded or selection.tags or selection.every > 1):
        raise InputError("say which commits to measure: a range A..B, since, until, every or tags")
    branch = mirror.first_parents(mirror.head())
    releases = mirror.releases() if selection.tags else []
    chosen = with_releases((commit.commit for commit in branch), releases)
    if selection.range:
        chosen = _in_range(mirror, chosen, selection.range, releases)
    if selection.since or selection.until:
        chosen = _in_period(branch, releases, chosen, selection)
    if selection.tags:
        chosen = _tagged(mirror, chosen)
    # Counted from the start, so that the choice stays the same as the branch grows.
    return [*chosen[selection.every - 1 : -1 : selection.every], chosen[-1]]


def _in_range(mirror: Mirror, branch: list[str], text: str, releases: list[Release]) -> list[str]:
    start, dots, end = (part.strip() for part in text.partition(".."))
    if not dots:
        raise InputError(
            f'"{text}" is not a range; write A..B, such as {start}.. for all that follows it, '
            f"or {start}~1..{start} for that commit alone"
        )
    if end.startswith("."):
        raise InputError(f'"{text}" has three dots; write {start}..{end.lstrip(".")}')
    tip = mirror.resolve(end) if end else branch[-1]
    if tip not in branch:
        raise InputError(
            f"{end} is not in the first-parent history of branch {mirror.branch}, so its results "
            "would belong to no series; use `scalewatch compare` for other commits"
        )
    if releases and (not start or mirror.resolve(start) in branch):
        first = branch.index(mirror.resolve(start)) + 1 if start else 0
        chosen = branch[first : branch.index(tip) + 1]
    else:
        chosen = [commit.commit for commit in mirror.first_parents(tip, start or None)]
    if not chosen:
        reason = (
            "both ends are the same commit, and a range starts after its first end"
            if mirror.resolve(start) == tip
            else f"the older commit goes first, as in {end}..{start}"
        )
        raise InputError(f"the range {text} is empty: {reason}")
    return chosen


def _in_period(
    branch: list[GitCommit], releases: list[Release], chosen: list[str], selection: Selection
) -> list[str]:
    dates = dict(zip((commit.commit for commit in branch), arrival_dates(branch), strict=True))
    dates |= {release.commit: release.committed_at for release in releases}
    oldest, newest = min(dates[each] for each in chosen), max(dates[each] for each in chosen)
    since = parse_moment(selection.since) if selection.since else oldest
    until = parse_moment(selection.until, time.max) if selection.until else newest
    within = [commit for commit in chosen if since <= dates[commit] <= until]
    if not within:
        limits = {"since": selection.since, "until": selection.until}
        period = " ".join(f"{word} {limit}" for word, limit in limits.items() if limit)
        raise InputError(
            f"there are no commits {period}; they date from {oldest:%Y-%m-%d} to {newest:%Y-%m-%d}"
        )
    return within


def _tagged(mirror: Mirror, chosen: list[str]) -> list[str]:
    tagged = set(mirror.tags().values())
    if tagged.isdisjoint(chosen):
        raise InputError(
            f"no tag points at the {counted(len(chosen), 'commit')} chosen "
            f"from the history of branch {mirror.branch}"
        )
    return [commit for commit in chosen if commit in tagged]
