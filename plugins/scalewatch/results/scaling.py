"""Speed-up and efficiency of `time` against the smallest placement."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.points import group_numbers

_GROWING = ("nodes", "ranks", "threads", "devices_per_node", "copies")
CURVE_KEY = tuple(column for column in SERIES_KEY if column not in _GROWING)
"""Points that agree in these, and in `position`, lie on one scaling curve."""


def scaling_table(points: pd.DataFrame) -> pd.DataFrame:
    """Returns the points of `time`, with `workers`, `ideal_speedup`, `speedup` and `efficiency`.

    Workers are cores on the CPU and devices elsewhere. Speed-up is the gain in work per second,
    where work grows with the copies and, under weak scaling, with the ranks. A case that declares
    no scaling does the same work everywhere, as under strong scaling. The reference is the
    placement with the fewest workers among those that gave a time.
    """
    table = points[points["metric"] == "time"].reset_index(drop=True)
    nodes, ranks, threads, devices, copies = (
        table[column].to_numpy(dtype=np.int64) for column in _GROWING
    )
    weak = (table["scaling"] == "weak").to_numpy(dtype=bool, na_value=False)
    workers = np.where(devices > 0, nodes * devices, ranks * threads) * copies
    seconds = table["value"].to_numpy(dtype=float, na_value=np.nan)
    rate = np.where(weak, ranks, 1) * copies / np.where(seconds > 0, seconds, np.nan)

    curve = group_numbers(table, [*CURVE_KEY, "position"])
    smallest_first = np.lexsort((threads, ranks, copies, nodes, workers, np.isnan(rate), curve))
    sizes = np.bincount(curve)
    reference = smallest_first[np.cumsum(sizes) - sizes][curve]
    speedup, ideal = rate / rate[reference], workers / workers[reference]
    return table.assign(
        workers=workers, ideal_speedup=ideal, speedup=speedup, efficiency=speedup / ideal
    )


def efficiencies(times: Mapping[Series, float]) -> dict[Series, float]:
    """Returns the efficiency that `scaling_table` gives each of these times at one commit."""
    rows = [series.key() | {"value": time, "position": 0} for series, time in times.items()]
    return dict(zip(times, scaling_table(pd.DataFrame(rows))["efficiency"], strict=True))
