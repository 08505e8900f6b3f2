"""Arrow schemas, derived from the dataclasses in `model.records`."""

import re
from collections.abc import Sequence
from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import pyarrow as pa

from scalewatch.model import records

Record = TypeVar("Record")

TIMESTAMP = pa.timestamp("us", tz="UTC")
ENCODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_ROWS_AT_ONCE = 2000
_SCALARS = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    datetime: TIMESTAMP,
}

RECORD_TYPES: tuple[type, ...] = tuple(
    kind
    for kind in vars(records).values()
    if isinstance(kind, type) and is_dataclass(kind) and kind.__module__ == records.__name__
)


def table_name(kind: type) -> str:
    """Names a record's table: `launch` for `LaunchRecord`, `tune_answer` for `TuneAnswer`."""
    return re.sub(r"(?<=.)(?=[A-Z])", "_", kind.__name__.removesuffix("Record")).lower()


@cache
def schema_of(kind: type) -> pa.Schema:
    hints = get_type_hints(kind)
    return pa.schema([(field.name, _arrow_type(hints[field.name])) for field in fields(kind)])


def _arrow_type(hint: Any) -> pa.DataType:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return _arrow_type(present)
    if origin is Literal:
        return _SCALARS[type(arguments[0])]
    if origin is tuple:
        return pa.list_(_arrow_type(arguments[0]))
    return _SCALARS[hint]


def conform(
    table: pa.Table, kind: type, columns: Sequence[str] | None = None, *, encoded: bool = False
) -> pa.Table:
    """Casts a table to today's schema. A column that it lacks reads as the field's default."""
    schema = schema_of(kind)
    if columns is not None:
        schema = pa.schema([schema.field(name) for name in columns])
    if encoded:
        schema = pa.schema(
            c.with_type(ENCODED_TEXT) if c.type == pa.string() else c for c in schema
        )
    if table.schema.equals(schema):
        return table
    if not table.num_rows:  # Arrow cannot repeat a list no times.
        return schema.empty_table()
    defaults = {field.name: field.default for field in fields(kind) if field.default is not MISSING}
    present = set(table.column_names)
    arrays = [
        table[column.name].cast(column.type)
        if column.name in present
        else pa.repeat(pa.scalar(defaults.get(column.name), column.type), table.num_rows)
        for column in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spells out a column that may be encoded, for the functions that take only plain text."""
    return column.cast(pa.string()) if column.type == ENCODED_TEXT else column


def to_table(kind: type, rows: Sequence[Any]) -> pa.Table:
    schema = schema_of(kind)
    arrays = [
        arrow_array([getattr(row, column.name) for row in rows], column.type) for column in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


def arrow_array(values: list[Any], arrow_type: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, arrow_type)
    except UnicodeEncodeError:
        # Output and file names that were not UTF-8 reach Python as lone surrogates.
        return pa.array([text and text.encode(errors="replace") for text in values], arrow_type)


def from_table(kind: type[Record], table: pa.Table) -> list[Record]:
    tuples = [column.name for column in table.schema if pa.types.is_list(column.type)]
    rows = (row for batch in table.to_batches(_ROWS_AT_ONCE) for row in batch.to_pylist())
    return [kind(**row | {name: tuple(row[name] or ()) for name in tuples}) for row in rows]


def with_column(table: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    """Replaces the values of a column that the table has."""
    return table.set_column(table.column_names.index(name), name, column)
