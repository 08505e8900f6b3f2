"""The changes of every series."""

import numpy as np
import pandas as pd

from scalewatch.analysis.changes import Change, find_changes
from scalewatch.analysis.relative import Floats
from scalewatch.analysis.verdicts import changes_in
from scalewatch.model.series import SERIES_KEY
from scalewatch.results.metrics import policy_of
from scalewatch.results.points import group_numbers, series_of
from scalewatch.study.study import Study

_OF_THE_FIRST_POINT = ("position", "commit", "unit", "better", "run_id", "measured_at")


def changes_of(values: Floats, tolerance: float | None) -> list[Change]:
    """Returns a series' lasting changes, without those within its metric's tolerance."""
    return [change for change in changes_in(tuple(values)) if _exceeds(change, tolerance)]


def _exceeds(change: Change, tolerance: float | None) -> bool:
    return abs(change.after - change.before) > (tolerance or 0) * abs(change.before)


def changes_table(points: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Returns a row per change: the first point at the new level, `ratio`, `before` and `after`."""
    series = group_numbers(points, SERIES_KEY)
    order = np.lexsort((points["position"].to_numpy(), series))
    values = points["value"].to_numpy(dtype=float, na_value=np.nan)
    found: dict[int, Change] = {
        int(rows[change.position]): change
        for rows in np.split(order, np.cumsum(np.bincount(series))[:-1])
        for change in find_changes(values[rows])
        if _exceeds(change, policy_of(study, series_of(points.iloc[rows[0]])).tolerance)
    }
    carried = [column for column in _OF_THE_FIRST_POINT if column in points]
    table = points[[*SERIES_KEY, *carried]].take(list(found)).reset_index(drop=True)
    for column in ("ratio", "before", "after"):
        table[column] = np.array([getattr(change, column) for change in found.values()], float)
    return table
