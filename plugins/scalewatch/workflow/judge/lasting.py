"""Confirming or dismissing, once, the lasting changes that a history shows. Nobody is alerted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from scalewatch.analysis.changes import Change
from scalewatch.analysis.paired import Comparison
from scalewatch.analysis.survey import StepTest
from scalewatch.analysis.verdicts import deviations, noise
from scalewatch.model.names import digest
from scalewatch.model.records import ChangeCheck
from scalewatch.model.series import Better, Series
from scalewatch.results.metrics import policy_of
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.trails import Trail, follow, storing_at_the_end
from scalewatch.workflow.runs.run import Run

# The commits to pair lie this many points from a change, which is seldom misplaced by more.
POINTS_BEFORE = 3
POINTS_AFTER = 2
_POINTS_FOR_NOISE = 20


@dataclass(frozen=True)
class Doubt:
    """A change that only the history speaks for, and two commits that lie on either side of it."""

    series: Series
    case: str
    better: Better
    base: str
    commit: str
    ratio: float | None
    history: tuple[float, ...]
    """The values around the change, which give the series' noise."""

    @classmethod
    def about(
        cls,
        change: Change,
        series: Series,
        case: str,
        better: Better,
        points: Sequence[tuple[str | None, float]],
    ) -> "Doubt | None":
        """Returns None unless there are two commits to pair. `points` are commits and values."""
        at = change.position
        base, commit = points[at - POINTS_BEFORE][0], points[at + POINTS_AFTER][0]
        if not base or not commit or base == commit:
            return None
        near = points[max(0, at - _POINTS_FOR_NOISE) : at + _POINTS_FOR_NOISE]
        return cls(series, case, better, base, commit, change.ratio, tuple(v for _, v in near))


def resolve(run: Run, doubts: Sequence[Doubt]) -> Work:
    """Pairs each doubt's commits, and stores what was decided, also at the budget's end."""
    tests = [
        StepTest(
            (0, 1),
            each.ratio,
            each.better,
            policy_of(run.study, each.series).tolerance,
            noise(each.history),
            deviations(each.history).tolist(),
        )
        for each in doubts
    ]
    trails = [
        Trail(each.series, each.case, (each.base, each.commit), test)
        for each, test in zip(doubts, tests, strict=True)
    ]
    with storing_at_the_end(partial(_store_decided, run, doubts, tests)):
        yield from follow(run, "lasting", trails, alone="confirm", paired="confirm")


def _store_decided(run: Run, doubts: Sequence[Doubt], tests: Sequence[StepTest]) -> None:
    store_checks(
        run,
        (
            check_of(run, each.series, each.base, each.commit, test.result)
            for each, test in zip(doubts, tests, strict=True)
            if test.result
        ),
    )


def check_of(
    run: Run, series: Series, base: str | None, commit: str | None, found: Comparison
) -> ChangeCheck:
    return ChangeCheck(
        **series.key(),
        **vars(found),
        run_id=run.id,
        base=base,
        commit=commit,
        recorded_at=datetime.now(UTC),
    )


def store_checks(run: Run, checks: Iterable[ChangeCheck]) -> None:
    rows = list(checks)
    name = digest(run.id, [(each.key(), each.commit, each.outcome, each.ratio) for each in rows])
    Store(run.home).append(run.study.name, name, rows)
