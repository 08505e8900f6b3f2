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


def group_numbers(frame: pd.DataFrame, columns: Sequence[str]) -> NDArray[np.int64]:
    """Numbers the distinct rows of these columns in sorted order. Null is a value like others."""
    numbers = np.zeros(len(frame), dtype=np.int64)
    for column in columns:
        if isinstance(frame[column].dtype, pd.CategoricalDtype):
            codes, distinct = frame[column].cat.codes.to_numpy(), frame[column].cat.categories
        else:
            codes, distinct = pd.factorize(frame[column], sort=True)
        if not len(codes) or codes.min() == codes.max():
            continue
        if numbers.max(initial=0) >= 2**62 // (len(distinct) + 1):
            numbers = pd.factorize(numbers, sort=True)[0]
        numbers = numbers * (len(distinct) + 1) + (codes.astype(np.int64) + 1)
    return np.asarray(pd.factorize(numbers, sort=True)[0], dtype=np.int64)


def varies(column: pa.ChunkedArray) -> bool:
    """Tells whether a column's rows differ. Most of a key's do not, and need no grouping."""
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
    launches = pd.Series(np.where(good, values, np.nan)).groupby(group)

    # A later outage does not hide that the code failed.
    of_the_code = history["cause"].isin(OF_THE_CODE).to_numpy(dtype=bool)
    latest = np.lexsort((of_the_code, good, group))[np.cumsum(np.bincount(group)) - 1]
    carried = [column for column in _OF_THE_LATEST_LAUNCH if column in history]
    table = history[[*key, *carried]].take(latest).reset_index(drop=True)
    table = table.assign(value=launches.median().to_numpy(), launches=launches.count().to_numpy())
    if not ranges:
        return table
    several = table["launches"] > 1
    return table.assign(low=launches.min().where(several), high=launches.max().where(several))
