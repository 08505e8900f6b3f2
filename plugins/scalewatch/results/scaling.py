"""Speed-up and efficiency of a benchmark's primary metric against the smallest placement."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.metrics import UNDECLARED, counts_all_copies, primary_of, settings_of
from scalewatch.results.points import group_numbers, series_of
from scalewatch.study.study import Study

_GROWING = ("nodes", "ranks", "threads", "devices_per_node", "copies")
CURVE_KEY = tuple(column for column in SERIES_KEY if column not in _GROWING)
"""Points that agree in these, and in `position`, lie on one scaling curve."""
_LAUNCH_KEY = (*(name for name in SERIES_KEY if name not in ("metric", "components")), "position")


def scaling_table(points: pd.DataFrame, study: Study | None = None) -> pd.DataFrame:
    """Returns the primary points, with `workers`, `ideal_speedup`, `speedup` and `efficiency`.

    Workers are cores on the CPU and devices elsewhere. Speed-up is the gain in work per second.
    A figure that is better when higher is that rate already. Any other is taken as a time, whose
    work grows with the ranks under weak scaling and is otherwise the same everywhere. Copies
    multiply the work. The reference is the placement with the fewest workers that gave a figure.
    """
    table = points[points["metric"] == "time"].assign(is_rate=False, of_all_copies=False)
    primaries = {name: primary_of(study, name) for name in points["benchmark"].unique()}
    own = {
        name: _primary_points(points[points["benchmark"] == name], study, metric)
        for name, metric in primaries.items()
        if study and metric != "time"
    }
    if own:
        table = pd.concat([table[~table["benchmark"].isin(list(own))], *own.values()])
    return _with_speedup(table.sort_index().reset_index(drop=True))


def with_energy(table: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """Adds each row's joules of a call as `energy`, and what they count as `energy_components`."""
    energy = points[(points["metric"] == "energy") & points["value"].notna()]
    key = list(_LAUNCH_KEY)
    launches = group_numbers(pd.concat([table[key], energy[key]]), key)
    energy = energy.set_index(launches[len(table) :])
    own = energy[~energy.index.duplicated(keep="last")].reindex(launches[: len(table)])
    return table.assign(energy=own["value"].array, energy_components=own["components"].array)


def efficiencies(figures: Mapping[Series, float], study: Study, better: str) -> dict[Series, float]:
    """Returns the efficiency that `scaling_table` gives each of these figures at one commit."""
    rest = {"position": 0, "better": better}
    rows = [series.key() | rest | {"value": value} for series, value in figures.items()]
    return dict(zip(figures, scaling_table(pd.DataFrame(rows), study)["efficiency"], strict=True))


def _primary_points(points: pd.DataFrame, study: Study, metric: str) -> pd.DataFrame:
    """Picks a benchmark's points of `metric`, or its times if it never gave that metric."""
    own, times = points[points["metric"] == metric], points[points["metric"] == "time"]
    if own.empty:
        return times.assign(is_rate=False, of_all_copies=False)
    declared = (settings_of(study, own["benchmark"].iloc[0]) or {}).get(metric, UNDECLARED)
    # A failed case has only a row of `time`, and must not vanish from the table.
    launch = pd.Series(group_numbers(points, _LAUNCH_KEY), points.index)
    lacking = times[~launch[times.index].isin(launch[own.index])]
    if len(lacking):
        own = pd.concat([own, _in_place_of(own.iloc[-1], lacking)])
    is_rate = (declared.better or own["better"].iloc[-1]) == "higher"
    return own.assign(is_rate=is_rate, of_all_copies=counts_all_copies(metric, declared))


def _in_place_of(like: pd.Series, times: pd.DataFrame) -> pd.DataFrame:
    """Makes points without a value, with the reason that the times have or that they lack it."""
    ran = times["value"].notna()
    reasons = {"status": "skipped", "cause": "benchmark", "error": f"no {like['metric']} was given"}
    return times.assign(
        value=np.nan,
        launches=0,
        **{name: like[name] for name in ("metric", "components", "unit", "better") if name in like},
        **{k: times[k].astype(object).mask(ran, why) for k, why in reasons.items() if k in times},
    )


def _with_speedup(table: pd.DataFrame) -> pd.DataFrame:
    nodes, ranks, threads, _, copies = (
        table[column].to_numpy(dtype=np.int64) for column in _GROWING
    )
    weak = (table["scaling"] == "weak").to_numpy(dtype=bool, na_value=False)
    is_rate, of_all_copies = (table.pop(n).to_numpy(bool) for n in ("is_rate", "of_all_copies"))
    shape = group_numbers(table, _GROWING)
    examples = table.take(np.unique(shape, return_index=True)[1]).to_dict("records")
    workers = np.array([series_of(row).placement.workers for row in examples], np.int64)[shape]
    values = table["value"].to_numpy(dtype=float, na_value=np.nan)
    values = np.where(values > 0, values, np.nan)
    rate = np.where(is_rate, values, np.where(weak, ranks, 1) / values)
    rate = rate * np.where(of_all_copies, 1, copies)

    curve = group_numbers(table, [*CURVE_KEY, "position"])
    smallest_first = np.lexsort((threads, ranks, copies, nodes, workers, np.isnan(rate), curve))
    sizes = np.bincount(curve)
    reference = smallest_first[np.cumsum(sizes) - sizes][curve]
    speedup, ideal = rate / rate[reference], workers / workers[reference]
    return table.assign(
        workers=workers, ideal_speedup=ideal, speedup=speedup, efficiency=speedup / ideal
    )
