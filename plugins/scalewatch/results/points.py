"""From measurements to points. Verdicts, plots and tables all take theirs from here."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.causes import OF_THE_CODE

POINT_COLUMNS = (*SERIES_KEY, "commit", "run_id", "value", "status", "cause")
"""What a point needs of its measurements."""

_OF_THE_LATEST_LAUNCH = (
    *("commit", "run_id", "measured_at"),
    *("status", "error", "cause", "unit", "better"),
)
_SPARSEST = 4
"""Up to so many possible numbers for each row, ticking them off is faster than sorting them."""


def group_numbers(frame: pd.DataFrame, columns: Sequence[str]) -> NDArray[np.int64]:
    """Numbers the distinct rows of these columns in sorted order. Null is a value like others."""
    numbers, count = np.zeros(len(frame), dtype=np.int64), 1
    for column in columns if len(frame) else ():
        codes = _codes(frame[column])
        low, high = int(codes.min()), int(codes.max())
        if low == high:
            continue
        if count * (high - low + 1) > _SPARSEST * len(frame):
            numbers = _ranks(numbers, count)
            count = int(numbers.max()) + 1
        numbers = numbers * (high - low + 1) + (codes.astype(np.int64) - low)
        count *= high - low + 1
    return _ranks(numbers, count)


def _codes(column: pd.Series) -> NDArray[np.integer]:
    """Returns small integers that sort as the column does, with nulls first."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column.cat.codes)
    if column.dtype == np.int64 and int(column.max()) - int(column.min()) < len(column):
        return np.asarray(column)
    return np.asarray(pd.factorize(column, sort=True)[0])


def _ranks(numbers: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Closes the gaps between numbers that are below `count`."""
    if count > _SPARSEST * len(numbers):
        return np.asarray(pd.factorize(numbers, sort=True)[0], dtype=np.int64)
    is_used = np.zeros(count, dtype=bool)
    is_used[numbers] = True
    return (np.cumsum(is_used, dtype=np.int64) - 1)[numbers]


def varies(column: pa.ChunkedArray) -> bool:
    """Tells whether a column's rows differ. Most of a key's do not, and need no grouping."""
    if pa.types.is_dictionary(column.type):
        return len(column.unique()) > 1
    if column.null_count or not len(column):
        return bool(column.null_count < len(column))
    return bool(pc.any(pc.not_equal(column, column[0])).as_py())


def series_of(row: Mapping[str, Any]) -> Series:
    """Reads the key of a frame's row, in which a null is NaN."""
    key: dict[str, Any] = {name: None if pd.isna(row[name]) else row[name] for name in SERIES_KEY}
    return Series(**key)


def with_testbeds(history: pd.DataFrame) -> pd.DataFrame:
    """Puts each case that never started, and so knows no testbed, in its neighbours' series."""
    if not history["testbed"].hasnans:
        return history
    siblings = group_numbers(history, [name for name in SERIES_KEY if name != "testbed"])
    testbeds = history["testbed"].groupby(siblings).ffill().groupby(siblings).bfill()
    return history.assign(testbed=testbeds)


def points(history: pd.DataFrame, *, by_run: bool = False, ranges: bool = False) -> pd.DataFrame:
    """Returns the median of each commit's launches, sorted by series and then by `position`.

    `by_run` keeps apart the runs that measured one commit, in the order of their `arrival`.
    `launches` counts those that gave a value. Where none did, `value` is NaN, and `status`,
    `cause` and `error` say why. The rows of one position must be in the order of storing.
    `ranges` adds the `low` and `high` of the launches, or NaN where there are not several.
    """
    history = with_testbeds(history)
    if by_run:
        runs = group_numbers(history, ["position", "run_id"])
        history = history.assign(arrival=np.unique(runs, return_index=True)[1][runs])
    key = [*SERIES_KEY, "position", *(["arrival"] if by_run else [])]
    group = group_numbers(history, key)
    values = history["value"].to_numpy(dtype=float, na_value=np.nan)
    good = np.isfinite(values) & (history["status"] == "ok").to_numpy(dtype=bool, na_value=False)

    # A later outage does not hide that the code failed.
    of_the_code = history["cause"].isin(OF_THE_CODE).to_numpy(dtype=bool)
    best = np.zeros(group.max(initial=-1) + 1, dtype=np.int64)
    np.maximum.at(best, group, (2 * good + of_the_code) * len(group) + np.arange(len(group)))
    latest = best % len(group)
    carried = [column for column in _OF_THE_LATEST_LAUNCH if column in history]
    table = history[[*key, *carried]].take(latest).reset_index(drop=True)

    counts = np.bincount(group[good], minlength=len(latest))
    is_one_of_several = good & (counts[group] > 1)
    several = pd.Series(values[is_one_of_several]).groupby(group[is_one_of_several])
    medians = np.where(good, values, np.nan)[latest]
    medians[counts > 1] = several.median()
    table = table.assign(value=medians, launches=counts)
    return table.assign(low=several.min(), high=several.max()) if ranges else table
