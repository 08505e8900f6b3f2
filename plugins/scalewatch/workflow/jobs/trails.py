"""Lets several searches along a range of commits share their jobs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from scalewatch.analysis.survey import LaunchCounts, Launched
from scalewatch.model.errors import ScalewatchError
from scalewatch.model.records import Measurement, Purpose
from scalewatch.model.series import Case, Series
from scalewatch.results.causes import OF_THE_CODE
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.turns import (
    Answers,
    LaunchRequest,
    Lineup,
    Setting,
    requests_for,
    until_decided,
)
from scalewatch.workflow.runs.run import Run


class NothingLaunchedError(ScalewatchError):
    """Ends a search whose job the cluster did not carry out."""


STOPS = (BudgetReachedError, NothingLaunchedError)
"""What ends a search early, with the range that is left."""


class Search(Protocol):
    def wanted(self) -> LaunchCounts: ...
    def add(self, group: tuple[int, ...], launched: Launched) -> None: ...
    def give_up(self, at: int) -> None: ...


@dataclass(frozen=True)
class Trail:
    series: Series
    case: str
    commits: Sequence[str]
    """The names of revisions. The search goes by their index."""
    search: Search


def follow(
    run: Run, name: str, trails: Sequence[Trail], *, alone: Purpose, paired: Purpose
) -> Work:
    """Launches until no search wants more. `name` tells its jobs from others'.

    `alone` and `paired` are the purposes of single launches, and of those side by side.
    """
    return until_decided(run, name, _Following(run, trails, alone, paired))


class _Following:
    def __init__(self, run: Run, trails: Sequence[Trail], alone: Purpose, paired: Purpose) -> None:
        self._run, self._trails, self._alone, self._paired = run, trails, alone, paired
        self._asked: list[tuple[Trail, tuple[int, ...], Lineup]] = []

    def requests(self) -> list[LaunchRequest]:
        self._asked, requests = [], []
        for trail in self._trails:
            for group, times in trail.search.wanted().items():
                purpose = self._paired if len(group) > 1 else self._alone
                # Pairs that only test a change stay out of the points that suggested it.
                own = None if purpose == "confirm" else group[-1]
                placement = trail.series.placement
                sides = tuple(Setting(trail.commits[at], placement, at != own) for at in group)
                self._asked.append((trail, group, sides))
                cases = [Case.from_json(trail.case)]
                requests += requests_for(self._run, sides, cases, times, purpose)
        return requests

    def hear(self, answers: Answers) -> None:
        for placement in {sides[-1].placement for sides in answers}:
            here = (rows for sides, rows in answers.items() if sides[-1].placement == placement)
            check_launched([row for rows in here for row in rows])
        for trail, group, sides in self._asked:
            rows = answers[sides]
            own = {at: [row for row in rows if row.commit == trail.commits[at]] for at in group}
            _hand_over(trail, group, own)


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
