"""One series along a study's slots."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from scalewatch.analysis.changes import Change, WindowSearch, changes_by
from scalewatch.analysis.relative import Floats, worse_sign
from scalewatch.analysis.verdicts import noise, tolerance_or_default
from scalewatch.model.names import digest
from scalewatch.model.placement import Placement
from scalewatch.model.series import Series, case_details
from scalewatch.results.causes import FAILED, NOT_MEASURED
from scalewatch.results.changes import beyond_tolerance
from scalewatch.results.checks import CheckedChange, PlacedCheck, with_checks
from scalewatch.results.metrics import Policy
from scalewatch.results.scaling import CURVE_KEY

_BAND_SIGMAS = 2
# Two single points differ by chance with the square root of two times the noise of one.
_CHANCE_SIGMAS = 3 * math.sqrt(2)
_USUAL_POINTS = 200
"""Their median is a series' usual level, so a dip or a spike may last for half as many."""

Fate = Literal["stands", "return", "undone"]
"""A return only ends a dip or a spike."""


def machine_of(series: Series) -> str:
    """Names where it was measured. Imported results may know only their cluster."""
    return series.testbed or series.cluster


def chance_of(scatter: float | None) -> float | None:
    """Returns how far the logarithms of two points may differ by noise alone, if that is known."""
    return None if scatter is None else _CHANCE_SIGMAS * scatter


def margin_of(scatter: float | None, policy: Policy) -> float | None:
    """Returns how far they must differ to count: beyond both the noise and the tolerance."""
    if (chance := chance_of(scatter)) is None:
        return None
    return max(chance, math.log1p(tolerance_or_default(policy.tolerance)))


@dataclass(frozen=True)
class Line:
    """A series' points, oldest first. The arrays are of one length."""

    series: Series
    unit: str
    better: str
    policy: Policy
    slots: NDArray[np.int64]
    values: Floats
    lows: Floats
    highs: Floats
    """The range of a point's launches, or for the newest points of its one launch's rounds."""
    relative: Floats
    """Over the reference variant's point. NaN without one."""
    runs: NDArray[np.int64]
    """Indices into `History.run_ids`."""
    problems: dict[int, tuple[str, str]]
    """The status and error of the points that have no value, by index."""
    repeats: list[tuple[int, float]]
    """Where several runs measured a commit, the slot and each run's point, as verdicts use them."""
    workers: int | None
    speedup: Floats
    efficiency: Floats
    source: str | None
    shared: bool
    search: WindowSearch
    rank_values: tuple[int, list[float]] | None = None
    """The latest slot that has them, and each rank's median."""
    positions: Sequence[int] = ()
    checks: Sequence[PlacedCheck] = ()
    """What paired launches said of its changes, at those positions."""
    last_cause: str | None = None
    """Why its newest point has no value."""
    retired: bool = False
    """It has ended for good, and no longer speaks for its benchmark."""

    @cached_property
    def id(self) -> str:
        """Names it in addresses. It stays the same from one report to the next."""
        return digest(*self.series.key().values(), length=8)

    @cached_property
    def placement(self) -> Placement:
        return self.series.placement

    @property
    def is_primary(self) -> bool:
        """Whether it is the benchmark's figure of merit. Only such lines have a speed-up."""
        return self.workers is not None

    @cached_property
    def changes(self) -> list[CheckedChange]:
        found = beyond_tolerance(changes_by(self.search, self.values), self.policy.tolerance)
        return with_checks(found, self.positions, self.checks)

    @cached_property
    def noise(self) -> float | None:
        return noise(self.values)

    @property
    def band(self) -> float | None:
        """The factor, up or down, within which a launch usually stays about its level."""
        return None if self.noise is None else math.exp(min(_BAND_SIGMAS * self.noise, 20))

    @property
    def margin(self) -> float | None:
        return margin_of(self.noise, self.policy)

    def slot_before(self, change: Change) -> int:
        """Returns the slot of its last value at the old level."""
        return int(self.slots[np.flatnonzero(np.isfinite(self.values[: change.position]))[-1]])

    def is_worse(self, change: Change) -> bool:
        return (change.after - change.before) * worse_sign(self.better) > 0

    def fate(self, change: Change) -> Fate:
        """Tells whether a change has left the series at a new level, to this day."""

        def is_past_halfway(level: float) -> bool:
            return (level - change.before) / (change.after - change.before) > 0.5

        if not is_past_halfway(self.changes[-1].after):
            return "undone"
        earlier = self.values[: change.position]
        usual = float(np.median(earlier[np.isfinite(earlier)][-_USUAL_POINTS:]))
        return "return" if is_past_halfway(usual) else "stands"

    @cached_property
    def case(self) -> str:
        return case_details(self.series.params, self.series.scaling)

    @cached_property
    def has_values(self) -> bool:
        return len(self.problems) < len(self.values)

    @cached_property
    def _launched(self) -> int:
        """The index of the last point whose case was launched, or -1."""
        indexes = reversed(range(len(self.values)))
        return next((at for at in indexes if self._status(at) != NOT_MEASURED), -1)

    @property
    def last_launched(self) -> int:
        """The slot at which its case was last launched, or -1."""
        return int(self.slots[self._launched]) if self._launched >= 0 else -1

    @property
    def ends_in_failure(self) -> bool:
        return self.failed_at(self._launched)

    def failed_at(self, index: int) -> bool:
        return self._status(index) in FAILED

    def has_value_at(self, slot: int) -> bool:
        return self.index_at(slot) is not None

    def index_at(self, slot: int) -> int | None:
        """Finds its point at a slot, if that has a value."""
        index = int(np.searchsorted(self.slots, slot))
        is_there = index < len(self.slots) and self.slots[index] == slot
        return index if is_there and np.isfinite(self.values[index]) else None

    def _status(self, index: int) -> str:
        return self.problems.get(index, ("ok",))[0]


def curves_of(lines: list[Line]) -> list[list[Line]]:
    """Groups the lines by scaling curve, each from the smallest placement up."""
    curves = defaultdict(list)
    for line in sorted(lines, key=lambda line: line.placement.workers):
        curves[tuple(getattr(line.series, name) for name in CURVE_KEY)].append(line)
    return list(curves.values())
