"""Finding a change of environment in a history that is too short to tell its noise."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scalewatch.analysis.paired import Comparison
from scalewatch.analysis.relative import worse_sign
from scalewatch.results.study import StudyResults
from scalewatch.workflow.judge.baselines import Baseline

_WORSE = 2.0
_BETTER = 1.5
"""Less than `_WORSE`, so that noise hides no way back."""


@dataclass(frozen=True)
class LastSeen:
    """What a series gave at the commit of its newest point."""

    commit: str | None
    run_id: str
    values: tuple[float, ...]
    is_unedited: bool
    """The study file and its benchmark files are as they were then."""
    has_moved: bool
    """Its level has moved before, so a change for the better may be the way back."""

    def move_to(self, launches: Sequence[float | None], better: str) -> Comparison | None:
        """Returns how far the same commit has moved, if every launch is far from every point."""
        now = [each for each in launches if each is not None]
        if not now or min(*now, *self.values) <= 0:
            return None
        costs = [(new / old) ** worse_sign(better) for new in now for old in self.values]
        ratio = statistics.median(now) / statistics.median(self.values)
        if self.is_unedited and min(costs) > _WORSE:
            return Comparison("regressed", ratio)
        return (
            Comparison("improved", ratio) if self.has_moved and max(costs) < 1 / _BETTER else None
        )


def last_seen(results: StudyResults, run_id: str, baseline: Baseline) -> LastSeen | None:
    """New studies are often edited, so points from before the last edit are left out."""
    if not baseline.points:
        return None

    def set_up(run_id: str) -> tuple[str, str] | None:
        run = results.runs.get(run_id)
        return (run.definition, run.fingerprints) if run else None

    last = baseline.points[-1]
    then = set_up(last.run_id)
    alike = (p for p in baseline.points if p.commit == last.commit and set_up(p.run_id) == then)
    return LastSeen(
        last.commit,
        last.run_id,
        tuple(point.value for point in alike),
        is_unedited=then is not None and then == set_up(run_id),
        has_moved=any(point.new_level for point in baseline.points),
    )
