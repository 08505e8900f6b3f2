"""Keeps figures from being compared across units."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.records import Measurement
from scalewatch.model.units import BUILT_IN, base_unit, is_unit
from scalewatch.store.schemas import decoded, with_column

UNIT_COLUMNS = ("benchmark", "params", "metric", "unit")
OTHER_UNIT = "in "
"""Starts the `components` of figures whose unit does not convert to that of their series."""
MAY_VARY = ~pc.field("metric").isin(list(BUILT_IN)) & pc.field("value").is_valid()


class Units:
    """Knows each metric's first unit. Figures in one that does not convert form a new series."""

    def __init__(self, stored: pa.Table) -> None:
        self._first: dict[tuple[str, str, str], str] = {}
        rows = stored.select(UNIT_COLUMNS).append_column(
            "row", pa.array(np.arange(stored.num_rows))
        )
        kinds = rows.group_by(UNIT_COLUMNS).aggregate([("row", "min")]).sort_by("row_min")
        self._apart = {
            "\0".join(kind): components
            for kind in zip(*(kinds[name].to_pylist() for name in UNIT_COLUMNS), strict=True)
            if (components := self._components(*kind))
        }

    def apply(self, table: pa.Table) -> pa.Table:
        """Returns the rows in base units. The table needs `UNIT_COLUMNS`."""
        if self._apart and "components" in table.column_names:
            kinds = pc.binary_join_element_wise(*(decoded(table[n]) for n in UNIT_COLUMNS), "\0")
            found = pc.index_in(kinds, pa.array(list(self._apart)))
            apart = pc.take(pa.array(list(self._apart.values())), found)
            table = with_column(
                table, "components", pc.coalesce(apart, decoded(table["components"]))
            )
        return _in_base_units(table)

    def set_apart(self, row: Measurement) -> Measurement:
        """Does the same for a row that is not stored yet, and already has its base unit."""
        if row.value is None:
            return row
        apart = self._components(row.benchmark, row.params, row.metric, row.unit)
        return replace(row, components=apart) if apart else row

    def _components(self, benchmark: str, params: str, metric: str, unit: str) -> str:
        unit, key = base_unit(unit)[1], (benchmark, params, metric)
        first = self._first.setdefault(key, unit)
        if not first and not is_unit(unit):  # A label was added, which changes no value.
            first = self._first[key] = unit
        return "" if unit == first else OTHER_UNIT + (unit or "no unit")


def _in_base_units(table: pa.Table) -> pa.Table:
    """Converts what the first release stored in its benchmark's own unit."""
    stated = decoded(pc.unique(table["unit"])).drop_null()
    bases = [base_unit(unit) for unit in stated.to_pylist()]
    if [unit for _, unit in bases] == stated.to_pylist():
        return table
    found = pc.index_in(table["unit"], stated)
    factors, units = (pc.take(pa.array(each), found) for each in zip(*bases, strict=True))
    table = with_column(table, "unit", units)
    if "value" in table.column_names:
        table = with_column(table, "value", pc.multiply(table["value"], factors))
    for name in {"samples", "rank_values"}.intersection(table.column_names):
        lists = table[name].combine_chunks()
        scaled = pc.multiply(lists.flatten(), factors.take(pc.list_parent_indices(lists)))
        offsets = pc.subtract(lists.offsets, lists.offsets[0])
        table = with_column(
            table, name, pa.ListArray.from_arrays(offsets, scaled.combine_chunks(), lists.type)
        )
    return table
