"""The output of the OSU micro-benchmarks."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from scalewatch.importers.cells import decimal_mark, parse_number
from scalewatch.importers.figures import ImportedFigure, measured
from scalewatch.importers.result_file import ResultFile
from scalewatch.model.units import base_unit, likely_better

_TITLE = re.compile(r"^[ \t]*#[ \t]*(OSU\b.{0,200}?)[ \t]+Test\b", re.IGNORECASE | re.MULTILINE)
_DATATYPE = re.compile(r"#\s*Datatype:\s*(\w+)", re.IGNORECASE)
_PAIRS = re.compile(r"#\s*\[\s*pairs:\s*([1-9]\d{0,8})\s*\]", re.IGNORECASE)
# In some tests a single space parts the headings, so they are told apart by how they end.
_HEADING = re.compile(
    r"size\b|iterations|validation|messages/s|mb/s|[^\s()][^()]{0,40}\([^()]{1,10}\)", re.IGNORECASE
)
_METRICS = {"latency": "time", "avg_latency": "time", "overall": "time", "mb_s": "bandwidth"}


@dataclass
class _Table:
    test: str
    line: int
    datatype: str = ""
    pairs: int | None = None
    headings: list[str] = field(default_factory=list)
    lines: list[tuple[int, list[str]]] = field(default_factory=list)


def recognises(file: ResultFile) -> bool:
    return _TITLE.search(file.log) is not None


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    tables = _tables(file)
    datatypes = Counter(test for test, _ in {(table.test, table.datatype) for table in tables})
    pairs = Counter(test for test, _ in {(table.test, table.pairs) for table in tables})
    for table in tables:
        rows = _rows(file, table)
        for line, cells in rows:
            try:
                figures = list(_figures(table, dict(zip(table.headings, cells, strict=True))))
            except ValueError as error:
                raise file.error(line, str(error)) from None
            for figure in figures:
                figure.params |= {"datatype": table.datatype} if datatypes[table.test] > 1 else {}
                figure.params |= {"pairs": table.pairs} if pairs[table.test] > 1 else {}
                figure.ranks = table.pairs and 2 * table.pairs
                yield figure
        if not rows:
            cause = f"no results follow the title in line {table.line}"
            yield ImportedFigure(name=table.test, value=None, status="failed", error=cause)


def _tables(file: ResultFile) -> list[_Table]:
    tables: list[_Table] = []
    for number, line in file.lines():
        if title := _TITLE.match(line):
            tables.append(_Table(" ".join(title[1].split()), number))
        elif not tables:
            continue
        elif pairs := _PAIRS.match(line):
            tables[-1].pairs = int(pairs[1])
        elif datatype := _DATATYPE.match(line):
            if tables[-1].headings:
                tables.append(_Table(tables[-1].test, number, pairs=tables[-1].pairs))
            tables[-1].datatype = datatype[1]
        elif headings := _headings(line):
            tables[-1].headings = headings
        elif tables[-1].headings and line[:1].isdecimal():
            tables[-1].lines.append((number, line.split()))
    return tables


def _headings(line: str) -> list[str]:
    # osu_ibarrier has no column of sizes, and leaves out the # with it.
    if not line.lower().startswith(("#", "overall(")) or ":" in line or len(line) > 500:
        return []
    headings = [heading.lower() for heading in _HEADING.findall(line.lstrip("# \t"))]
    return headings if any(re.search(r"\(\w?s\)|/s", heading) for heading in headings) else []


def _rows(file: ResultFile, table: _Table) -> list[tuple[int, list[str]]]:
    """Finds a table's rows. Other programs' lines may start with a digit, but go on in words."""
    rows: list[tuple[int, list[str]]] = []
    for line, cells in table.lines:
        is_row = re.fullmatch(r"[\d.,]{1,30}", cells[0]) and (
            len(cells) == 1 or _is_result(cells[1])
        )
        if is_row and len(cells) != len(table.headings):
            raise file.error(line, f"expected {len(table.headings)} columns, found {len(cells)}")
        is_inside = rows and line < table.lines[-1][0] and len(cells) == len(table.headings)
        if is_row or (is_inside and re.fullmatch(r"\d{1,30}", cells[0])):
            rows.append((line, cells))
    return rows


def _is_result(cell: str) -> bool:
    return re.match(r"-?\d|-?nan$|inf$", cell, re.IGNORECASE) is not None


def _figures(table: _Table, row: dict[str, str]) -> Iterator[ImportedFigure]:
    params = {"size": int(parse_number(row["size"]))} if "size" in row else {}
    is_wrong = row.get("validation", "pass").lower() != "pass"
    for heading, cell in row.items():
        if heading in ("size", "iterations", "validation"):
            continue
        label, _, bracketed = heading.removesuffix(")").partition("(")
        metric = re.sub(r"\W+", "_", label.strip(" ."))
        metric = _METRICS.get(metric, metric)
        factor, unit = base_unit(bracketed or label)
        figure = measured(
            metric,
            parse_number(cell, decimal_mark([cell]) or ".") * factor,
            unit,
            name=table.test,
            params=dict(params),
            better="higher" if metric == "overlap" else likely_better(metric, unit),
        )
        if is_wrong:
            figure.value, figure.status, figure.error = None, "failed", "the validation failed"
        yield figure
