"""The changes of every series."""

import numpy as np
import pandas as pd

from scalewatch.analysis.changes import Change, find_changes
from scalewatch.analysis.points import group_numbers
from scalewatch.model.series import SERIES_KEY

_OF_THE_FIRST_POINT = ("position", "commit", "unit", "better", "run_id", "measured_at")


def changes_table(points: pd.DataFrame) -> pd.DataFrame:
    """A row per change: the first point at the new level, `ratio`, `before` and `after`."""
    series = group_numbers(points, SERIES_KEY)
    order = np.lexsort((points["position"].to_numpy(), series))
    values = points["value"].to_numpy(dtype=float, na_value=np.nan)
    found: dict[int, Change] = {
        int(rows[change.position]): change
        for rows in np.split(order, np.cumsum(np.bincount(series))[:-1])
        for change in find_changes(values[rows])
    }
    carried = [column for column in _OF_THE_FIRST_POINT if column in points]
    table = points[[*SERIES_KEY, *carried]].take(list(found)).reset_index(drop=True)
    for column in ("ratio", "before", "after"):
        table[column] = np.array([getattr(change, column) for change in found.values()], float)
    return table
