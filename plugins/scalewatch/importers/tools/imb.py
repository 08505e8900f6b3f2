"""The output of the Intel MPI Benchmarks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from scalewatch.importers.cells import date_or_none, logged_number
from scalewatch.importers.figures import ImportedFigure, failed, measured
from scalewatch.importers.result_file import ResultFile

_TITLE = re.compile(r"^[ \t]*#[ \t]*Benchmarking[ \t]+([\w-]+)[ \t]*$", re.I | re.MULTILINE)
_HEADINGS = re.compile(r"^[ \t]*(group[ \t]+)?(#bytes[ \t]+)?#repetitions\b", re.I | re.MULTILINE)
_PROCESSES = re.compile(r"#\s*(?:#processes\s*=|\(\s*(\d{1,7}) groups? of)\s*(\d{1,7})", re.I)
_MODE = re.compile(r"#\s*mode:\s*(\S+)", re.I)
_DATE = re.compile(r"#\s*date\s*:\s*(.+)", re.I)
_PARAMS = {"#bytes": "size", "group": "group"}
# The slowest rank's time counts, as everywhere else.
_TIMES = {"t": "time", "t_max": "time", "t_ovrl": "time"}
_RATES = {"mbytes/sec": ("bandwidth", 1e6, "B/s"), "msg/sec": ("messages", 1.0, "1/s")}
_MEBI = 2**20 / 1e6


@dataclass
class _Table:
    name: str
    date: datetime | None
    params: dict[str, Any] = field(default_factory=dict)
    processes: int | None = None
    has_idle_ranks: bool = False
    headings: list[str] = field(default_factory=list)
    rows: list[tuple[int, list[str]]] = field(default_factory=list)


def recognises(file: ResultFile) -> bool:
    return bool(_TITLE.search(file.log) and _HEADINGS.search(file.log))


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    tables = _tables(file)
    megabyte = _MEBI if any(map(_counts_mebibytes, tables)) else 1.0
    for table in tables:
        figures = [each for row in table.rows for each in _figures(table, *row, megabyte)]
        for figure in figures or [failed("no results follow its title")]:
            figure.name, figure.measured_at, figure.ranks = table.name, table.date, table.processes
            figure.params = table.params | figure.params
            if file.is_output and table.has_idle_ranks:  # The launch has one number of ranks.
                figure.params["processes"] = table.processes
            if table.processes and (file.options.nodes or 1) > table.processes:
                figure.nodes = table.processes
            yield figure


def _tables(file: ResultFile) -> list[_Table]:
    tables: list[_Table] = []
    date = None
    for number, line in file.lines():
        if dated := _DATE.match(line):
            date = date_or_none(dated[1])
        elif title := _TITLE.match(line):
            tables.append(_Table(title[1], date))
        elif tables:
            _add(tables, number, line)
    return tables


def _add(tables: list[_Table], number: int, line: str) -> None:
    table, cells = tables[-1], line.lower().split()
    if counts := _PROCESSES.match(line):
        table.processes = int(counts[1] or 1) * int(counts[2]) or None
        table.params |= {"group_size": int(counts[2])} if counts[1] else {}
    elif "waiting in mpi_barrier" in line.lower():
        table.has_idle_ranks = True
    elif mode := _MODE.match(line):
        if table.headings:
            table = replace(table, headings=[], rows=[])
            tables.append(table)
        table.params = table.params | {"mode": mode[1].lower()}
    elif _HEADINGS.match(line):
        table.headings = cells
    elif table.headings and re.match(r"\d{1,18}\s+(\d|time-out|out-of-mem)", line, re.I):
        table.rows.append((number, cells))


def _counts_mebibytes(table: _Table) -> bool:
    """Finds the older releases' Mbyte of 2^20 bytes, by the rate that goes with a time."""
    row = dict(zip(table.headings, table.rows[-1][1], strict=False)) if table.rows else {}
    size, rate = logged_number(row.get("#bytes", "")), logged_number(row.get("mbytes/sec", ""))
    time = logged_number(row.get("t[usec]") or row.get("t_max[usec]", ""))
    messages = rate * time * _MEBI / size if size and min(rate, time) > 5 else 0
    return any(abs(messages / count - 1) < 0.005 for count in (1, 2, 4))


def _figures(
    table: _Table, line: int, cells: list[str], megabyte: float
) -> Iterator[ImportedFigure]:
    row = dict(zip(table.headings, cells, strict=False))
    params = {ours: int(row[its]) for its, ours in _PARAMS.items() if row.get(its, "").isdecimal()}
    # IMB may add a remark, such as that it cut the repetitions short.
    if len(cells) < len(table.headings) or not cells[1][0].isdecimal():
        reason = f'line {line} has no whole result: "{" ".join(cells)[:80]}"'
        yield ImportedFigure(params=params, value=None, status="skipped", error=reason)
        return
    if logged_number(row.get("defects", "0")):
        yield failed("its check found defects", params=params)
        return
    for heading, cell in row.items():
        label, _, unit = heading.removesuffix("]").partition("[")
        value = logged_number(cell)
        if unit == "usec":
            metric = _TIMES.get(label, f"{label.removeprefix('t_')}_time")
            yield measured(metric, value * 1e-6, "s", params=params)
        elif unit == "%":
            yield measured(label, value, unit, better="higher", params=params)
        elif heading in _RATES and value:  # Zero stands for a message of no bytes.
            metric, factor, unit = _RATES[heading]
            factor *= megabyte if unit == "B/s" else 1
            yield measured(metric, value * factor, unit, better="higher", params=params)
