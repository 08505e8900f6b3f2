"""How the cells of each known column are read."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.importers import cells
from scalewatch.importers.rows import SCHEMA
from scalewatch.importers.tables.grids import Grid
from scalewatch.importers.text import tidy
from scalewatch.model.placement import parse_device
from scalewatch.model.records import Cause, Purpose
from scalewatch.model.series import params_json

_WORDS: dict[str, dict[Any, str]] = {
    "status": {
        "ok": "success successful succeeded pass passed completed done",
        "failed": "fail failure error aborted crashed cancelled canceled oom out_of_memory",
        "timeout": "timed_out time_out time_limit",
        "skipped": "skip",
    },
    "better": {"lower": "low less min smaller", "higher": "high more max larger"},
    "scaling": {"strong": "", "weak": ""},
    "purpose": dict.fromkeys(get_args(Purpose), ""),
    "cause": dict.fromkeys(get_args(Cause), ""),
    "shared": {True: "yes 1", False: "no 0"},
    "reference": {True: "yes 1", False: "no 0"},
}
_NAMES = ("study", "benchmark", "metric", "error", "subject")
"""Columns in which `none` or `NA` is text like any other."""


def parse_word(field: str, text: str) -> Any:
    word = text.strip().lower().replace(" ", "_")
    for meaning, spellings in _WORDS[field].items():
        if word == str(meaning).lower() or word in spellings.split():
            return meaning
    raise ValueError(f'"{text[:40]}" is none of {", ".join(map(str, _WORDS[field]))}')


def read_field(
    grid: Grid, field: str, index: int, mark: str | None, *, verbatim: bool
) -> pa.ChunkedArray:
    """Reads a column, with null for an empty cell. `verbatim` keeps an export's text as it is."""
    kind, parse = SCHEMA.field(field).type, _parser(grid, field, index, mark)
    if parse is None and verbatim:
        return pc.if_else(pc.equal(grid.columns[index], ""), None, grid.columns[index])

    def parse_cell(text: str) -> Any:
        is_missing = not tidy(text) if field in _NAMES else cells.is_missing(text)
        return None if is_missing else (parse or str)(tidy(text))

    return grid.parse(index, parse_cell, kind)


def _parser(grid: Grid, field: str, index: int, mark: str | None) -> Callable[[str], Any] | None:
    if field in _WORDS:
        return partial(parse_word, field)
    if field in ("measured_at", "committed_at"):
        day_first = cells.is_day_first(grid.distinct(index))
        return partial(cells.parse_date, day_first=day_first, format=grid.file.options.date_format)
    whole_number = partial(cells.parse_whole_number, mark=mark)
    parsers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys(["nodes", "ranks", "threads", "copies"], whole_number),
        "devices_per_node": partial(whole_number, least=0),
        "position": partial(whole_number, least=-(2**31)),
        "device": parse_device,
        "params": lambda text: params_json(cells.parse_params(text)),
        "samples": _numbers,
        "rank_values": _numbers,
        "tags": str.split,
    }
    return parsers.get(field)


def _numbers(text: str) -> list[float]:
    numbers = text.removeprefix("[").removesuffix("]").replace(",", " ").split()
    try:
        return [float(number) for number in numbers]
    except ValueError:
        raise ValueError(f"{json.dumps(text[:40])} is not a list of numbers") from None
