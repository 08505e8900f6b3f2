"""The changes of every series."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from scalewatch.analysis.changes import Change, find_changes
from scalewatch.analysis.relative import Floats
from scalewatch.analysis.verdicts import changes_in
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.checks import CheckedChange, PlacedCheck, with_checks
from scalewatch.results.metrics import policy_of
from scalewatch.results.points import group_numbers, series_of
from scalewatch.study.study import Study

_OF_THE_FIRST_POINT = ("position", "commit", "unit", "better", "run_id", "measured_at")


def changes_of(values: Floats, tolerance: float | None) -> list[Change]:
    """Returns a series' lasting changes, without those within its metric's tolerance."""
    return beyond_tolerance(changes_in(tuple(values)), tolerance)


def beyond_tolerance(changes: list[Change], tolerance: float | None) -> list[Change]:
    return [c for c in changes if abs(c.after - c.before) > (tolerance or 0) * abs(c.before)]


def changes_table(
    points: pd.DataFrame, study: Study, checks: Mapping[Series, Sequence[PlacedCheck]] | None = None
) -> pd.DataFrame:
    """Returns a row per change: the first point at the new level, and the change's fields."""
    numbers, positions = group_numbers(points, SERIES_KEY), points["position"].to_numpy()
    order = np.lexsort((positions, numbers))
    values = points["value"].to_numpy(dtype=float, na_value=np.nan)
    checked = {series.benchmark for series in checks or ()}
    benchmarks = points["benchmark"].to_numpy()
    found: dict[int, CheckedChange] = {}
    for rows in np.split(order, np.cumsum(np.bincount(numbers))[:-1]):
        changes = find_changes(values[rows])
        if changes or (len(rows) and benchmarks[rows[0]] in checked):
            series = series_of(points.iloc[rows[0]])
            changes = beyond_tolerance(changes, policy_of(study, series).tolerance)
            own = (checks or {}).get(series.anywhere, ())
            for change in with_checks(changes, positions[rows], own):
                found[int(rows[change.position])] = change
    carried = [column for column in _OF_THE_FIRST_POINT if column in points]
    table = points[[*SERIES_KEY, *carried]].take(list(found)).reset_index(drop=True)
    for column in ("ratio", "before", "after"):
        table[column] = np.array([getattr(change, column) for change in found.values()], float)
    return table.assign(
        confirmation=pd.Series([c.confirmation for c in found.values()], dtype=object)
    )
