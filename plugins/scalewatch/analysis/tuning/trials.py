"""A tuning run's measurements as one row for each configuration."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scalewatch.analysis.relative import Values, as_floats


def pareto_front(time: Values, energy: Values) -> NDArray[np.bool_]:
    """Marks the points that no other matches in one figure and beats in the other."""
    points = np.column_stack([as_floats(time), as_floats(energy)])
    measured = np.isfinite(points).all(axis=1)
    fastest_first, place = np.unique(points[measured], axis=0, return_inverse=True)
    least_before = np.minimum.accumulate(np.concatenate([[np.inf], fastest_first[:, 1]]))[:-1]
    front = np.zeros(len(points), bool)
    front[measured] = (fastest_first[:, 1] < least_before)[place.ravel()]
    return front


def trials_table(measurements: pd.DataFrame) -> pd.DataFrame:
    """Lists each configuration with its metrics' medians, in the rows' order: that of trying.

    `throughput` is in calls per second and `efficiency` in calls per joule.
    """
    timed = measurements[measurements["metric"] == "time"]
    by_configuration = timed.groupby("params", sort=False)
    table = by_configuration[["status", "error"]].last()
    table["launches"] = by_configuration["value"].count()
    table.loc[table["launches"] > 0, ["status", "error"]] = ["ok", None]
    table["trial"] = np.arange(1, len(table) + 1)

    medians = measurements.groupby(["params", "metric"])["value"].median().unstack()
    medians = medians.reindex(table.index, columns=medians.columns.union(["time", "energy"]))
    time, energy = (medians[name].where(medians[name] > 0) for name in ("time", "energy"))
    table = table.assign(
        throughput=1 / time, efficiency=1 / energy, pareto=pareto_front(time, energy)
    )
    taken = ["params", *table.columns]
    return table.join(medians.drop(columns=taken, errors="ignore")).reset_index()
