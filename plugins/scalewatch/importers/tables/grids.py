"""A CSV or Parquet file as columns of text."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scalewatch.importers.result_file import MAX_BYTES, ResultFile
from scalewatch.importers.tables.headings import known_headings
from scalewatch.model.errors import InputError
from scalewatch.store.schemas import arrow_array
from scalewatch.store.spreadsheets import restore

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_UNPACKED_PARQUET = 2 * 2**30
HEADER_WITHIN = 200
"""How many lines are searched for the header."""

_DELIMITERS = ",;\t|"
_BATCH = 20_000


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    known: int
    """How many of its headings mean something."""


@dataclass(frozen=True)
class Grid:
    file: ResultFile
    headings: list[str]
    columns: list[pa.ChunkedArray]
    header: Header | None = None
    """Where the headings are. None for Parquet, which has no lines."""
    lines: Sequence[int] = ()

    def error(self, row: int, cause: str) -> InputError:
        if self.header:
            return self.file.error(self.lines[row], cause)
        return InputError(f"{self.file.label}: row {row + 1}: {cause}")

    def heading_error(self, cause: str) -> InputError:
        if self.header:
            return self.file.error(self.header.line, cause)
        return InputError(f"{self.file.label}: {cause}")

    def distinct(self, index: int) -> list[str]:
        return list(pc.unique(self.columns[index]).to_pylist())

    def parse(self, index: int, parse: Callable[[str], Any], kind: pa.DataType) -> pa.ChunkedArray:
        """Parses each distinct cell once. A ValueError is named with its line and column."""
        cells, values = self.columns[index], []
        distinct = pc.unique(cells)
        for text in distinct.to_pylist():
            try:
                values.append(parse(text))
            except ValueError as error:
                row = pc.index(cells, text).as_py()
                raise self.error(row, f"{self.headings[index]}: {error}") from None
        return pc.take(arrow_array(values, kind), pc.index_in(cells, distinct))


def is_parquet(file: ResultFile) -> bool:
    return file.content.startswith(b"PAR1")


def find_header(file: ResultFile) -> Header | None:
    """Finds the line with the most known headings, so that titles and logs may precede it."""
    if file.text.lstrip()[:1] == "{":
        return None
    best = None
    lines = islice(io.StringIO(file.text[:1_000_000], newline=None), HEADER_WITHIN)
    for number, line in enumerate(lines, 1):
        if len(line) > 100_000 or "{" in line or "\0" in line:
            continue
        for delimiter in [each for each in _DELIMITERS if each in line] or ",":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            known = known_headings(cells[:MAX_COLUMNS], file.options)
            if known > (best.known if best else 0):
                best = Header(number, delimiter, known)
    return best


def read_csv(file: ResultFile, header: Header) -> Grid:
    rows = _rows(file, header)
    _, headings = next(rows)
    headings = [heading.strip() for heading in headings]
    if len(headings) > MAX_COLUMNS:
        raise file.error(header.line, f"more columns than the limit of {MAX_COLUMNS:,}")
    data = _data_rows(file, headings, rows)
    lines: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in headings]
    while batch := list(islice(data, _BATCH)):
        lines += [line for line, _ in batch]
        if len(lines) > MAX_ROWS:
            raise file.error(lines[MAX_ROWS], f"more rows than the limit of {MAX_ROWS:,}")
        for column, cells in zip(chunks, zip(*(row for _, row in batch), strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    columns = [restore(pa.chunked_array(column, pa.string())) for column in chunks]
    return Grid(file, headings, columns, header, lines)


def _rows(file: ResultFile, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yields the rows from the header on, each with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    lines = islice(io.StringIO(file.text.rstrip("\x1a\0"), newline=""), header.line - 1, None)
    # A quote that is never closed takes this line along, and so gives itself away.
    reader = csv.reader(
        (line for part in (lines, ["\n", "\0"]) for line in part),
        delimiter=header.delimiter,
        skipinitialspace=True,
    )
    line = header.line
    for cells in reader:
        if cells == ["\0"]:
            return
        if cells and cells[-1].endswith("\n\0"):
            raise file.error(line, "a quotation mark opens here and is never closed")
        yield line, cells
        line = header.line + reader.line_num


def _data_rows(
    file: ResultFile, headings: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, list[str]]]:
    width, passed_over = len(headings), []
    previous: list[str] = []
    for line, cells in rows:
        filled = len(list(islice((cell for cell in cells if cell.strip(" \t\xa0-:")), 2)))
        if not filled or (cells[0].lstrip("\ufeff") == headings[0] and cells[1:] == headings[1:]):
            continue
        is_remark = cells[0].startswith("#") and len(cells) != width
        if (
            is_remark
            or _is_total(cells, previous)
            or (filled == 1 and (width > 2 or len(cells) < width))
        ):
            passed_over.append(line)
        elif any(cell.strip() for cell in cells[width:]):
            raise file.error(
                line,
                f"{len(cells)} cells under {width} headings; "
                "put quotation marks around a cell that holds the separator",
            )
        elif len(cells) < width and not known_headings(headings[: len(cells)], file.options):
            raise file.error(line, f"{len(cells)} cells under {width} headings; is it cut short?")
        else:
            previous = cells
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
    if passed_over:
        shown = ", ".join(map(str, passed_over[:5])) + (", ..." if passed_over[5:] else "")
        file.notes.append(f"passed over lines that are no rows of the table: {shown}")


def _is_total(cells: list[str], previous: list[str]) -> bool:
    """Tells a spreadsheet's sum from a benchmark of that name: it leaves other cells empty."""
    if cells[0].strip(" :").lower() not in ("total", "totals", "grand total"):
        return False
    return any(above and not cell for above, cell in zip(previous, cells, strict=False))


def read_parquet(file: ResultFile) -> Grid:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(file.content), page_checksum_verification=True)
        facts = parquet.metadata
        size = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
        for found, limit, what in (
            (facts.num_rows, MAX_ROWS, "rows"),
            (facts.num_columns, MAX_COLUMNS, "columns"),
            (size, MAX_UNPACKED_PARQUET, "unpacked bytes"),
        ):
            if found > limit:
                raise InputError(f"{file.label}: more {what} than the limit of {limit:,}; split it")
        table = parquet.read()
        return Grid(file, table.column_names, [_as_text(column) for column in table.columns])
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = ascii(str(error).partition("\n")[0])[1:-1]
        raise InputError(f"{file.label}: not a readable Parquet file: {cause}") from None


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_duration(column.type):
        column = pa.chunked_array([[f"{each}" for each in column.to_pylist()]], pa.string())
    elif pa.types.is_nested(column.type):
        values = column.to_pylist()
        if pa.types.is_map(column.type):
            values = [dict(value or ()) for value in values]
        elif pa.types.is_struct(column.type):  # It has every row's keys, null where unused.
            values = [{k: v for k, v in (each or {}).items() if v is not None} for each in values]
        texts = [json.dumps(value, default=str) if value else "" for value in values]
        column = pa.chunked_array([texts], pa.string())
    return column.cast(pa.string()).fill_null("")
