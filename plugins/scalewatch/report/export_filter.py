"""Which rows an export holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError
from scalewatch.model.moments import parse_moment
from scalewatch.results.ancestry import last_followed
from scalewatch.results.renames import of_benchmark
from scalewatch.results.timeline import Timeline

Names = str | Sequence[str] | None
Moment = str | date | datetime | None


class UnknownCommitError(InputError):
    """A study does not know a commit, though another may."""


@dataclass(frozen=True, kw_only=True)
class RowFilter:
    study: Names = None
    benchmark: Names = None
    """A suite's name stands for all its cases."""
    machine: Names = None
    """Clusters or testbeds."""
    commits: str | None = None
    """`A..B` (after A, up to and including B; either may be left out), or one commit."""
    since: Moment = None
    until: Moment = None
    """Both bound `measured_at`, and both are included. A date stands for its whole day, in UTC."""

    def of_benchmarks(self, timeline: Timeline) -> pc.Expression:
        keep = pc.scalar(not self.benchmark)
        if (
            self.benchmark
            and (suite := timeline.study.asv_suite)
            and suite.name in listed(self.benchmark)
        ):
            stored = timeline.measurements(["benchmark"])["benchmark"].unique().to_pylist()
            own = [name for name in stored if timeline.study.declared_name(name) == suite.name]
            keep = pc.field("benchmark").isin([suite.name, *own])
        for name in listed(self.benchmark):
            keep |= of_benchmark(pc.field("benchmark"), name)
        return keep

    def of_machines(self, table: str, columns: Sequence[str]) -> pc.Expression:
        keep, names = pc.scalar(not self.machine), listed(self.machine)
        if names and "cluster" not in columns:
            raise InputError(f"the table {table} names no machines; leave --machine out")
        for column in {"cluster", "testbed"}.intersection(columns) if names else ():
            keep |= pc.field(column).isin(names)
        return keep

    def of_dates(self) -> pc.Expression:
        keep = pc.scalar(True)
        since = parse_moment(self.since) if self.since else None
        until = parse_moment(self.until, time.max) if self.until else None
        if since and until and since > until:
            raise InputError(f"since ({self.since}) is after until ({self.until})")
        if since:
            keep &= pc.field("measured_at") >= since
        if until:
            keep &= pc.field("measured_at") <= until
        return keep

    def of_commits(self, timeline: Timeline) -> pc.Expression:
        if not self.commits:
            return pc.scalar(True)
        ancestry = timeline.ancestry
        after, is_range, last = (part.strip() for part in self.commits.partition(".."))
        if not is_range:
            # Those of pull requests and comparisons are known only from their measurements.
            measured = timeline.measurements(["commit"])["commit"].unique().drop_null()
            return pc.field("commit") == _resolve(after, timeline, measured.to_pylist())
        branch = list(ancestry.commits)
        start = _place(after, timeline) + 1 if after else 0
        stop = _place(last, timeline) + 1 if last else len(branch)
        if start > stop:
            raise InputError(f"{after} comes after {last}; write {last}..{after}")
        return pc.field("commit").isin(pa.array(branch[start:stop], pa.string()))


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) and names else list(names or ())


def _resolve(ref: str, timeline: Timeline, others: Sequence[str] = ()) -> str:
    ancestry = timeline.ancestry
    known = {*ancestry.commits, *ancestry.parents, *others}
    if ref in known:
        return ref
    mirror = _mirror(timeline)
    source = timeline.study.source
    branch = mirror.branch if mirror else source and source.branch
    # The head as the store knows it: the repository may be ahead.
    if ref in ("HEAD", branch) and ancestry.commits:
        return next(filter(ancestry.is_on_branch, reversed(ancestry.commits)))
    tagged = {commit.commit for commit in ancestry.commits.values() if ref in commit.tags}
    matches = tagged or {commit for commit in known if commit.startswith(ref.lower())}
    if mirror and not matches:
        with suppress(InputError):
            matches = {mirror.resolve(ref)} & known
    if not matches:
        raise UnknownCommitError(
            f'the store knows no commit or tag "{ref}", nor the head of such a branch; '
            f"give a hash, a tag, or {branch or 'HEAD'} for the latest"
        )
    if len(matches) > 1:
        raise InputError(f'{len(matches)} commits start with "{ref}"; give more of the hash')
    return matches.pop()


def _mirror(timeline: Timeline) -> Mirror | None:
    """Returns the home's copy of the repository, if it has one: an export fetches nothing."""
    source = timeline.study.source
    last_seen = partial(last_followed, timeline.store, timeline.name)
    mirror = Mirror(timeline.store.home, source, last_seen) if source else None
    return mirror if mirror and mirror.is_here else None


def _place(ref: str, timeline: Timeline) -> int:
    commit, ancestry = _resolve(ref, timeline), timeline.ancestry
    if commit not in ancestry.commits:
        raise InputError(f"{ref} is not on the study's branch, so it cannot end a range")
    return list(ancestry.commits).index(commit)
