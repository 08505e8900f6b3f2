"""Sets each variant's points beside those of the reference."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.points import group_numbers
from scalewatch.study.study import Study

ACROSS_VARIANTS = tuple(n for n in SERIES_KEY if n not in ("variant", "cluster", "testbed"))
"""Series that agree in these measure the same thing under different variants."""


def across_variants(series: Series) -> tuple[object, ...]:
    return tuple(getattr(series, name) for name in ACROSS_VARIANTS)


def in_order(study: Study, names: Iterable[str]) -> list[str]:
    """Sorts variants as the study declares them. Those that it no longer has come last."""
    present = set(names)
    declared = [name for name in study.variant_names if name in present]
    return declared + sorted(present.difference(declared))


def against_reference(points: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Adds `relative`: each point's value over the reference variant's at the same `position`.

    The reference's point on the same testbed is taken, or else its only one. `relative` is NaN
    where there is no such point, or where that is not above zero. It carries no interval, since
    the two come from different jobs.
    """
    values = points["value"].to_numpy(dtype=float, na_value=np.nan)
    is_reference = (points["variant"] == reference).to_numpy(dtype=bool)
    of_reference = pd.Series(np.where(is_reference, values, np.nan))

    def only_one_among(columns: list[str]) -> pd.Series:
        groups = of_reference.groupby(group_numbers(points, columns))
        return groups.transform("max").where(groups.transform("count") == 1)

    anywhere = [*ACROSS_VARIANTS, "position"]
    base = only_one_among([*anywhere, "testbed"]).fillna(only_one_among(anywhere))
    return points.assign(relative=values / base.where(base > 0).to_numpy())
