"""Launches what several searches along a range of commits want, together and in few jobs."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

from scalewatch.analysis.survey import Launched, Wanted
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.identities import LaunchId
from scalewatch.model.placement import Placement
from scalewatch.model.records import Measurement, Purpose
from scalewatch.model.series import Case, Series
from scalewatch.results.causes import OF_THE_CODE
from scalewatch.study.study import Study
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.launches import launch
from scalewatch.workflow.jobs.orders import Steps
from scalewatch.workflow.runs.plan import (
    PlannedLaunch,
    launches_of,
    placement_key,
    planned_job,
    with_companions,
)
from scalewatch.workflow.runs.run import Run

# Their builds must all fit in the cache at once, or their sources in the job's folder.
MAX_COMMITS_PER_JOB = 10

_Group = tuple[str, ...]
"""Commits that are launched side by side. All but the last are references."""
_Requests = dict[_Group, dict[str, int]]
"""How often each group is wanted, by case."""


class NothingLaunchedError(ScalewatchError):
    """Ends a search whose job the cluster did not carry out."""


class Search(Protocol):
    def wanted(self) -> Wanted: ...
    def add(self, group: tuple[int, ...], launched: Launched) -> None: ...
    def give_up(self, at: int) -> None: ...


@dataclass(frozen=True)
class Trail:
    series: Series
    case: str
    commits: Sequence[str]
    """The search names them by their index."""
    search: Search


def most_commits_per_job(study: Study, placement: Placement) -> int:
    # An image that is missing ends its whole job, which must not cost the other commits.
    one_each = study.cluster_of(placement.variant).has_image_per_commit
    return 1 if one_each else MAX_COMMITS_PER_JOB


def follow(
    run: Run, name: str, trails: Sequence[Trail], *, alone: Purpose, paired: Purpose
) -> Steps:
    """Launches round after round, until no search wants more. `name` tells its jobs from others'.

    `alone` and `paired` are the purposes of single launches, and of those side by side.
    """
    for turn in count():
        asked = [
            (trail, group, tuple(trail.commits[at] for at in group), times)
            for trail in trails
            for group, times in trail.search.wanted().items()
        ]
        if not asked:
            return
        requests: dict[tuple[Placement, Purpose], _Requests] = defaultdict(dict)
        for trail, _, commits, times in asked:
            kind = trail.series.placement, paired if len(commits) > 1 else alone
            cases = requests[kind].setdefault(commits, {})
            cases[trail.case] = max(times, cases.get(trail.case, 0))
        rows: dict[tuple[_Group, Placement, str | None], list[Measurement]] = defaultdict(list)
        for (placement, purpose), wanted in requests.items():
            for number, part in enumerate(
                _packed(wanted, most_commits_per_job(run.study, placement))
            ):
                job = f"{name}-{turn}-{placement_key(placement)}-{number}"
                for commits, row in (yield from _launch(run, job, placement, purpose, part)):
                    rows[commits, placement, row.commit].append(row)
        for trail, group, commits, _ in asked:
            found = {at: rows[commits, trail.series.placement, trail.commits[at]] for at in group}
            _hand_over(trail, group, found)


@contextmanager
def storing_at_the_end(store: Callable[[], None]) -> Iterator[None]:
    """Keeps what searches have decided, also where an outage or the budget ends them."""
    try:
        yield
    except NothingLaunchedError:
        pass  # The rows say what happened, and a later run takes up the rest.
    except BudgetReachedError:
        store()
        raise
    store()


def check_launched(rows: Sequence[Measurement]) -> None:
    if not any(row.value is not None or row.cause in OF_THE_CODE for row in rows):
        raise NothingLaunchedError(rows[0].error or "nothing was measured")


def _hand_over(trail: Trail, group: tuple[int, ...], rows: dict[int, list[Measurement]]) -> None:
    series, launched = trail.series.anywhere, {}
    for at, own in rows.items():
        # A case that fails has one row, for time.
        gaps = [r for r in own if r.anywhere == series.case_key and r.value is None]
        launched[at] = [r.value for r in own if r.anywhere == series or r in gaps]
        is_lost = any(r.cause == "build" for r in own) or any(r.status == "timeout" for r in gaps)
        if is_lost and all(value is None for value in launched[at]):
            trail.search.give_up(at)
    trail.search.add(group, launched)


def _packed(wanted: _Requests, most: int) -> Iterator[_Requests]:
    part: _Requests = {}
    for group, cases in wanted.items():
        if part and len(set(group).union(*part)) > most:
            yield part
            part = {}
        part[group] = cases
    yield part


def _launch(
    run: Run, name: str, placement: Placement, purpose: Purpose, wanted: _Requests
) -> Generator[Job, None, list[tuple[_Group, Measurement]]]:
    planned = [
        (group, each)
        for turn in range(max(times for cases in wanted.values() for times in cases.values()))
        for group, cases in wanted.items()
        for each in _one_turn(run, placement, group, [c for c in cases if cases[c] > turn], turn)
    ]
    # Pairs that only test a change stay out of the points that suggested it.
    launches = [
        replace(each, reference=each.reference or purpose == "confirm") for _, each in planned
    ]
    rows = yield from launch(run, name, placement, launches, purpose)
    check_launched(rows)
    ids = [LaunchId.parse(row.launch_id) for row in rows]
    return [(planned[each.index][0], row) for each, row in zip(ids, rows, strict=True) if each]


def _one_turn(
    run: Run, placement: Placement, group: _Group, cases: Iterable[str], turn: int
) -> Iterator[PlannedLaunch]:
    """Launches each case once at each commit. Every other turn goes backwards, to cancel drift."""
    job = planned_job(run, placement_key(placement))
    together = with_companions(run.study, job, map(Case.from_json, cases))
    for each in launches_of(run.study, None, together):
        for commit in group[::-1] if turn % 2 else group:
            yield replace(each, commit=commit, reference=commit != group[-1])
