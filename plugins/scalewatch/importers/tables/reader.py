"""From a table's columns to rows of measurements."""

import json
import re
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.importers import cells
from scalewatch.importers.result_file import ResultFile
from scalewatch.importers.rows import from_columns
from scalewatch.importers.tables.fields import parse_word, read_field
from scalewatch.importers.tables.grids import Grid, find_header, is_parquet, read_csv, read_parquet
from scalewatch.importers.tables.headings import Layout, ValueColumn, lay_out, plain
from scalewatch.importers.text import tidy
from scalewatch.model.errors import InputError
from scalewatch.model.moments import clock_seconds
from scalewatch.model.series import params_json
from scalewatch.model.units import BUILT_IN, base_unit, is_unit, likely_better

NO_VALUES = (
    "no column is headed value, time, seconds, energy or memory; "
    "name the one with the results, as in --column time=HEADING --unit ms"
)
_DERIVED = {
    "samples": {"sample"},
    "scaling": {"ideal_speedup"},
    "changes": {"before", "after"},
    "verdicts": {"outcome", "new_level"},
    "launches": {"node_names"},
}
_WITH_UNIT = re.compile(r"(.*\d)\s*([^\d\s.,]+)")


def read_table(file: ResultFile) -> pa.Table:
    grid = _grid(file)
    try:
        layout = lay_out(grid.headings, file.options)
    except InputError as error:
        raise grid.heading_error(str(error)) from None
    _check_is_primary(grid)
    if not layout.values:
        raise grid.heading_error(NO_VALUES)
    if not len(grid.columns[0]):
        return from_columns({}, 0)
    mark = _decimal_mark(grid, layout)
    columns = {
        field: read_field(grid, field, index, mark, verbatim=layout.is_export)
        for field, index in layout.fields.items()
    }
    if layout.params:
        columns["params"] = _with_params(grid, layout, mark, columns.get("params"))
    _check_rows(grid, layout, columns)
    return pa.concat_tables(
        _measurements(grid, layout, mark, columns, each) for each in layout.values
    )


def _grid(file: ResultFile) -> Grid:
    if is_parquet(file):
        return read_parquet(file)
    if header := find_header(file):
        return read_csv(file, header)
    raise file.error(1, NO_VALUES)


def _check_is_primary(grid: Grid) -> None:
    headings = {plain(heading) for heading in grid.headings}
    for name, marks in _DERIVED.items():
        if marks | {"position", "run_id"} <= headings:
            raise grid.heading_error(
                f"this is an export of the {name} table; import the measurements table instead"
            )


def _with_params(
    grid: Grid, layout: Layout, mark: str | None, given: pa.ChunkedArray | None
) -> pa.ChunkedArray:
    def member(name: str, text: str) -> str | None:
        if cells.is_missing(text) and text.strip().lower() != "none":
            return None
        value = cells.parse_value(tidy(text), mark)
        # pandas writes whole numbers like this in a column that has gaps.
        is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        return params_json({name: int(value) if is_whole else value})

    parts = [] if given is None else [given]
    parts += [grid.parse(i, partial(member, n), pa.string()) for n, i in layout.params.items()]
    listed = pc.binary_join_element_wise(*(part.fill_null("{}") for part in parts), ",")
    distinct = pc.unique(listed)
    merged = [
        params_json({name: each for part in json.loads(f"[{text}]") for name, each in part.items()})
        for text in distinct.to_pylist()
    ]
    return pc.take(pa.array(merged), pc.index_in(listed, distinct))


def _check_rows(grid: Grid, layout: Layout, columns: dict[str, pa.ChunkedArray]) -> None:
    if "nodes" in columns and "ranks" in columns:
        too_few = pc.less(columns["ranks"], columns["nodes"])
        _refuse(grid, too_few, "fewer ranks than nodes; ranks is the total of all nodes")
    if "benchmark" in columns and not grid.file.options.benchmark:
        _refuse(grid, columns["benchmark"].is_null(), "the benchmark's name is empty")
    of_the_result = {"status", "error", "samples", "rank_values", "tags", "measured_at"}
    if "commit" not in columns:
        of_the_result.remove("measured_at")
    key = {name: column for name, column in columns.items() if name not in of_the_result}
    key["all"] = pa.repeat(0, len(grid.columns[0]))
    for index in [] if layout.is_measurements_table else layout.unexplained:
        groups = pa.table(key | {"other": grid.columns[index]}).group_by(list(key))
        counts = groups.aggregate([("other", "count_distinct")])["other_count_distinct"]
        if pc.max(counts).as_py() > 1:
            heading = grid.headings[index]
            raise grid.heading_error(
                f'rows that look like repeats of one case differ in "{heading}"; say what it '
                f'is with --param "{heading}", --metric "{heading}" or --ignore "{heading}"'
            )
    if layout.unexplained:
        unused = ", ".join(grid.headings[index] for index in layout.unexplained)
        grid.file.notes.append(f"left out the columns {unused}; see --param and --metric")


def _refuse(grid: Grid, is_wrong: pa.ChunkedArray, cause: str) -> None:
    if (row := pc.index(is_wrong, True).as_py()) >= 0:
        raise grid.error(row, cause)


def _measurements(
    grid: Grid,
    layout: Layout,
    mark: str | None,
    columns: dict[str, pa.ChunkedArray],
    source: ValueColumn,
) -> pa.Table:
    count, options = len(grid.columns[0]), grid.file.options
    nothing = pa.chunked_array([pa.nulls(count, pa.string())])
    read = grid.parse(
        source.index,
        partial(_value, mark=mark),
        pa.struct({"number": pa.float64(), "unit": pa.string(), "status": pa.string()}),
    )
    values, own_units, own_statuses = read.flatten()
    # In a table with several columns of values, `metric` and `unit` speak of the first.
    shared = columns if source is layout.values[0] else {}
    metrics = pc.coalesce(shared.get("metric", nothing), pa.scalar(source.metric, pa.string()))
    stated = pa.scalar(options.unit if source.unit is None else source.unit, pa.string())
    units = pc.coalesce(own_units, shared.get("unit", nothing), stated)
    metrics, factors, units, better = _in_base_units(grid, layout, metrics, units, values)
    values = pc.multiply(values, factors)

    statuses = pc.coalesce(own_statuses, columns.get("status", nothing))
    errors = columns.get("error", nothing)
    if not layout.is_export:
        is_negative = pc.and_(pc.less(values, 0), pc.is_in(metrics, pa.array(list(BUILT_IN))))
        is_ok = pc.equal(statuses.fill_null("ok"), "ok")
        _refuse(grid, pc.and_(is_negative, is_ok), f"{grid.headings[source.index]} is negative")
        values = pc.if_else(is_ok, values, None)
    result = {"metric": metrics, "value": values, "unit": units, "status": statuses}
    result |= {"error": errors, "better": pc.coalesce(shared.get("better", nothing), better)}
    table = from_columns(columns | result, count)
    is_further = source is not layout.values[0]
    return table.filter(pc.field("value").is_valid()) if is_further else table


def _decimal_mark(grid: Grid, layout: Layout) -> str | None:
    """Finds the decimal mark, or None, which matters only for numbers such as 1,234."""
    if grid.header is None:
        return "."
    texts = [text for column in layout.values for text in grid.distinct(column.index)]
    numbers = (found[1] if (found := _WITH_UNIT.fullmatch(text)) else text for text in texts)
    if mark := grid.file.options.decimal or cells.decimal_mark(numbers):
        return mark
    has_commas = any("," in text for text in texts)
    if grid.header.delimiter == ";":
        return "," if has_commas and not any("." in text for text in texts) else None
    return None if has_commas else "."


def _value(text: str, mark: str | None) -> tuple[float | None, str | None, str | None]:
    """Reads a number, perhaps with its unit, or a word that says why there is none."""
    text = text.strip()
    if cells.is_missing(text):
        return None, None, None
    try:
        return cells.parse_number(text, mark), None, None
    except ValueError:
        if (seconds := clock_seconds(text)) is not None:
            return seconds, "s", None
        if (found := _WITH_UNIT.fullmatch(text[:100])) and (is_unit(found[2]) or found[2] == "%"):
            return cells.parse_number(found[1], mark), found[2], None
        if text.lower() in ("failed", "fail", "error", "oom", "timeout", "skipped"):
            return None, None, parse_word("status", text)
        raise


def _in_base_units(
    grid: Grid,
    layout: Layout,
    metrics: pa.ChunkedArray,
    units: pa.ChunkedArray,
    values: pa.ChunkedArray,
) -> list[pa.ChunkedArray]:
    """Returns each row's metric, factor, unit and direction."""
    has_value = values.is_valid().cast(pa.string())
    kinds = pc.binary_join_element_wise(metrics.fill_null(""), units.fill_null(""), has_value, "\0")
    distinct, converted = pc.unique(kinds), []
    for kind in distinct.to_pylist():
        metric, unit, valued = kind.rsplit("\0", 2)
        try:
            converted.append(_convert(grid, layout, metric, unit, valued == "true"))
        except ValueError as error:
            raise grid.error(pc.index(kinds, kind).as_py(), str(error)) from None
    found = pc.index_in(kinds, distinct)
    return [pc.take(pa.array(column), found) for column in zip(*converted, strict=True)]


def _convert(
    grid: Grid, layout: Layout, metric: str, unit: str, has_value: bool
) -> tuple[str, float, str, Any]:
    if layout.is_export:
        return metric or "time", 1.0, unit, "lower"
    factor, base = base_unit(unit)
    if not metric:
        of_unit = {"s": "time", "J": "energy", "B": "memory", "": "time"}
        metric = of_unit.get(base, "value")
    if metric.lower() not in BUILT_IN:
        # Recorded figures are stored in the unit that their benchmark gave them.
        factor, base = (1.0, unit) if layout.is_measurements_table else (factor, base)
        likely = "lower" if layout.is_measurements_table else likely_better(metric, base)
        return metric, factor, base, grid.file.options.better or likely
    metric = metric.lower()
    if has_value and not unit:
        raise ValueError(f"the unit of {metric} is not stated; give it with --unit")
    if has_value and base != BUILT_IN[metric]:
        raise ValueError(f'"{unit}" is not a unit of {metric}, such as {BUILT_IN[metric]}')
    return metric, factor, BUILT_IN[metric], "lower"
