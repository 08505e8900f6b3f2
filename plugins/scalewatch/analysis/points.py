"""From measurements to points: one for each series and commit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scalewatch.model.series import SERIES_KEY

_OF_THE_LATEST_LAUNCH = ("commit", "status", "error", "unit", "better", "run_id", "measured_at")


def group_numbers(frame: pd.DataFrame, columns: Sequence[str]) -> NDArray[np.int64]:
    """Numbers the distinct rows of these columns in sorted order. Null is a value like others."""
    numbers = np.zeros(len(frame), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(frame[column], sort=True)
        if numbers.max(initial=0) >= 2**62 // (len(distinct) + 1):
            numbers = pd.factorize(numbers, sort=True)[0]
        numbers = numbers * (len(distinct) + 1) + (codes.astype(np.int64) + 1)
    return np.asarray(pd.factorize(numbers, sort=True)[0], dtype=np.int64)


def points(history: pd.DataFrame) -> pd.DataFrame:
    """The median of each commit's launches, sorted by series and then by `position`.

    `launches` counts those that gave a value. Where none did, `value` is NaN, and `status` and
    `error` say why.
    """
    group = group_numbers(history, [*SERIES_KEY, "position"])
    values = history["value"].to_numpy(dtype=float, na_value=np.nan)
    good = np.isfinite(values) & (history["status"] == "ok").to_numpy(dtype=bool, na_value=False)
    launches = pd.Series(np.where(good, values, np.nan)).groupby(group)

    age = pd.factorize(history["measured_at"], sort=True)[0]
    latest = np.lexsort((age, good, group))[np.cumsum(np.bincount(group)) - 1]
    carried = [column for column in _OF_THE_LATEST_LAUNCH if column in history]
    table = history[[*SERIES_KEY, "position", *carried]].take(latest).reset_index(drop=True)
    return table.assign(value=launches.median().to_numpy(), launches=launches.count().to_numpy())
