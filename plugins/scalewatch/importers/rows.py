"""What a file holds as rows of the store, with the options and defaults filled in."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.importers.figures import ImportedFigure
from scalewatch.importers.result_file import ResultFile
from scalewatch.model.errors import InputError
from scalewatch.model.names import digest
from scalewatch.model.records import Measurement
from scalewatch.model.series import params_json
from scalewatch.results.renames import map_distinct
from scalewatch.store.schemas import TIMESTAMP, arrow_array, schema_of

CLUSTER = "imported"
SCHEMA = pa.schema(
    [
        *schema_of(Measurement),
        ("position", pa.int64()),
        ("committed_at", TIMESTAMP),
        ("subject", pa.string()),
        ("tags", pa.list_(pa.string())),
        ("discarded", pa.string()),
        ("replaced", pa.bool_()),
        # The columns that the file has, where an empty cell is an answer and not a gap.
        ("has_position", pa.bool_()),
        ("has_testbed", pa.bool_()),
    ]
)
_FROM_OPTIONS = ("benchmark", "commit", "nodes", "ranks", "threads", "device", "scaling", "cluster")
_SHARED_DEFAULTS = 20_000
_DEFAULTS = {
    "version": "1",
    "params": "{}",
    "nodes": 1,
    "threads": 1,
    "device": "cpu",
    "copies": 1,
    "variant": "",
    "cluster": CLUSTER,
    "components": "",
    "purpose": "history",
    "status": "ok",
    "samples": [],
    "rank_values": [],
    "shared": False,
    "reference": False,
    "subject": "",
    "tags": [],
}


def from_columns(columns: Mapping[str, Any], count: int) -> pa.Table:
    """Builds rows from columns, with null for what the file does not say."""
    has = {f"has_{name}": pa.repeat(name in columns, count) for name in ("position", "testbed")}
    return _table({**columns, **has}, count)


def from_figures(figures: Sequence[ImportedFigure], format: str) -> pa.Table:
    values = {name: list(map(attrgetter(name), figures)) for name in ImportedFigure.__slots__}
    values["benchmark"] = [name or None for name in values.pop("name")]
    values["params"] = [params_json(params) if params else None for params in values["params"]]
    values["source"] = [format] * len(figures)
    columns = {name: arrow_array(each, SCHEMA.field(name).type) for name, each in values.items()}
    return _table(columns, len(figures))


def to_figures(table: pa.Table) -> list[ImportedFigure]:
    return [
        ImportedFigure(
            name=row["benchmark"] or "",
            params=json.loads(row["params"] or "{}"),
            status=row["status"],
            samples=tuple(row["samples"] or ()),
            **{name: row[name] for name in ("metric", "value", "unit", "better", "error")},
        )
        for row in _table(_with_outcomes(_columns(table)), table.num_rows).to_pylist()
    ]


def complete(table: pa.Table, file: ResultFile) -> pa.Table:
    """Fills in all but `study`, `run_id` and `launch_id`, which depend on the other rows.

    Adds `occasion`, which tells the file's runs apart and is the same at every import.
    """
    columns, options = _with_outcomes(_columns(table)), file.options
    for name in (*_FROM_OPTIONS, "measured_at"):
        _fill_from_option(columns, name, file)
    if columns["benchmark"].null_count:
        raise InputError(f"{file.label}: it does not name its benchmark; give --benchmark")
    if options.suite:
        for name in ("benchmark", "full_name"):
            columns[name] = _joined("::", options.suite, columns[name])
    columns["commit"] = map_distinct(columns["commit"], _spelled_as_git_does)
    columns |= {name: _with_default(columns[name], name) for name in _DEFAULTS}
    columns["ranks"] = pc.coalesce(columns["ranks"], columns["nodes"])
    if pc.any(pc.less(columns["ranks"], columns["nodes"])).as_py():
        raise InputError(f"{file.label}: fewer ranks than nodes; --ranks is the total of all nodes")
    per_node = pc.divide(columns["ranks"], columns["nodes"])
    devices = pc.if_else(pc.equal(columns["device"], "cpu"), 0, per_node)
    columns["devices_per_node"] = pc.coalesce(columns["devices_per_node"], devices)
    columns["testbed"] = _testbeds(columns, options.testbed)

    occasions = _occasions(columns)
    modified = datetime.fromtimestamp(file.path.stat().st_mtime, UTC) if file.path else None
    columns["measured_at"] = pc.coalesce(
        columns["measured_at"], columns["committed_at"], pa.scalar(modified, TIMESTAMP)
    )
    return _table(columns, table.num_rows).append_column("occasion", occasions)


def _table(columns: Mapping[str, Any], count: int) -> pa.Table:
    arrays = [columns[c.name] if c.name in columns else pa.nulls(count, c.type) for c in SCHEMA]
    return pa.Table.from_arrays(arrays, schema=SCHEMA)


def _with_default(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if column.null_count == len(column) <= _SHARED_DEFAULTS:
        return _defaults(name)[: len(column)]
    return column.fill_null(_defaults(name)[0]) if column.null_count else column


@cache
def _defaults(name: str) -> pa.ChunkedArray:
    """Makes a column of a default once, as most files leave most columns empty."""
    default = pa.scalar(_DEFAULTS[name], SCHEMA.field(name).type)
    return pa.chunked_array([pa.repeat(default, _SHARED_DEFAULTS)])


def _columns(table: pa.Table) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _with_outcomes(columns: dict[str, Any]) -> dict[str, Any]:
    """Marks a row as ok only with a value, or says why it has none. An export stays as it is."""
    is_foreign = pc.invert(columns["has_position"].fill_null(False))
    lacks_value = pc.and_(is_foreign, pc.invert(pc.is_finite(columns["value"]).fill_null(False)))
    statuses = columns["status"].fill_null("ok")
    is_gap = pc.and_(lacks_value, pc.equal(statuses, "ok"))
    reasons = pc.if_else(is_gap, "the file has no value", _joined(" ", "marked as", statuses))
    return columns | {
        "value": pc.if_else(lacks_value, None, columns["value"]),
        "status": pc.if_else(is_gap, "failed", statuses),
        "error": pc.coalesce(columns["error"], pc.if_else(lacks_value, reasons, None)),
    }


def _fill_from_option(columns: dict[str, Any], name: str, file: ResultFile) -> None:
    if (given := getattr(file.options, name)) is None:
        return
    scalar = pa.scalar(given, columns[name].type)
    if pc.any(pc.not_equal(columns[name], scalar)).as_py():
        option = "date" if name == "measured_at" else name
        file.notes.append(f"kept the file's own {option}; --{option} only fills gaps")
    columns[name] = columns[name].fill_null(scalar)


def _spelled_as_git_does(commit: str) -> str:
    commit = commit.strip()
    return commit.lower() if re.fullmatch(r"[0-9A-Fa-f]{7,64}", commit) else commit


def _testbeds(columns: dict[str, Any], given: str | None) -> pa.ChunkedArray:
    """Names the testbeds: by a table's own column, or the cluster and then a tool's hardware."""
    own = columns["testbed"]
    if columns["has_testbed"][0].as_py():
        return own.fill_null(given) if given else own
    if given:
        return pa.chunked_array([pa.repeat(given, len(own))])
    hardware = pc.if_else(pc.equal(own, ""), None, own)
    return pc.coalesce(_joined(": ", columns["cluster"], hardware), columns["cluster"])


def _occasions(columns: dict[str, Any]) -> pa.ChunkedArray:
    """Tells occasions apart by the run, commit and time that the file states, else by results."""
    stated = [columns["run_id"], columns["commit"], columns["measured_at"].cast(pa.int64())]
    texts = _joined("\0", *(column.cast(pa.string()).fill_null("") for column in stated))
    if pc.any(unstated := pc.equal(texts, "\0\0")).as_py():
        results = digest(sorted(columns["value"].drop_null().to_pylist()))
        texts = pc.if_else(unstated, results, texts)
    return map_distinct(texts, digest)


def _joined(separator: str, *parts: Any) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*parts, separator)
