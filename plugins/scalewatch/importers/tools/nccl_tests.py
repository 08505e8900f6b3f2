"""The output of nccl-tests and rccl-tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from scalewatch.importers.cells import logged_number
from scalewatch.importers.figures import ImportedFigure, failed, measured
from scalewatch.importers.result_file import ResultFile

_HEADINGS = re.compile(r"^[ \t]*#[ \t]*size[ \t]+count\b.{0,200}\balgbw\b", re.I | re.MULTILINE)
_NAME = re.compile(r"#\s*Collective test starting:\s*(\w+?)(?:_perf)?$", re.I)
_RANK = re.compile(
    r"#\s*Rank\s+(\d+)\s.{0,60}?\son\s+(\S+)\s+device\s+\d+\s+\[[^\]]*\]\s*(.*)", re.I
)
_OUT_OF_BOUNDS = re.compile(r"#\s*Out of bounds values\s*:.*FAILED", re.I)
_RATES = ("algbw", "busbw")


@dataclass
class _Table:
    name: str
    devices: dict[str, tuple[str, str]]
    """The host and the model of each rank."""
    headings: list[str]
    rows: list[list[str]] = field(default_factory=list)
    is_wrong: bool = False


def recognises(file: ResultFile) -> bool:
    return _HEADINGS.search(file.log) is not None


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    tables = _tables(file)
    # One command's one test needs no name.
    is_named = file.options.benchmark or (file.is_output and len(tables) == 1)
    for table in tables:
        figures = [each for cells in table.rows for each in _figures(table.headings, cells)]
        if table.is_wrong and all(each.status != "failed" for each in figures):
            figures = [
                failed("it found values out of bounds", params=each.params)
                for each in figures
                if each.metric == "time"
            ]
        name = table.name or ("" if is_named else _collective(table))
        for figure in figures or [failed("no results follow its headings")]:
            figure.name = name
            _place(figure, table, file)
            yield figure


def _tables(file: ResultFile) -> list[_Table]:
    tables: list[_Table] = []
    name, devices = "", dict[str, tuple[str, str]]()
    for _, line in file.lines():
        if named := _NAME.match(line):
            name = named[1]
        elif rank := _RANK.match(line):
            devices[rank[1]] = rank[2], rank[3]
        elif _HEADINGS.match(line):
            tables.append(_Table(name, devices, line.lower().removeprefix("#").split()))
            name, devices = "", {}
        elif tables and re.match(r"\d{1,18}\s+\d+\s+[a-z]", line, re.I):
            tables[-1].rows.append(line.lower().split())
        elif tables and _OUT_OF_BOUNDS.match(line):
            tables[-1].is_wrong = True
    return tables


def _columns(headings: list[str], cells: list[str]) -> list[tuple[str, str]]:
    """Pairs them up, or returns nothing for a row that a log message has broken."""
    if len(cells) == len(headings) - 1 and cells[3:] and not cells[3].isalpha():
        headings = [heading for heading in headings if heading != "redop"]  # It may be blank.
    return list(zip(headings, cells, strict=True)) if len(cells) == len(headings) else []


def _figures(headings: list[str], cells: list[str]) -> Iterator[ImportedFigure]:
    columns = _columns(headings, cells)
    row = dict(columns or zip(headings[:5], cells, strict=False))
    params: dict[str, Any] = {"size": int(cells[0]), "type": cells[2]}
    if row.get("redop", "").isalpha() and row["redop"] != "none":
        params["redop"] = row["redop"]
    if row.get("root", "").isdecimal():
        params["root"] = int(row["root"])
    if not columns:
        yield ImportedFigure(params=params, value=None, status="skipped", error="its row is broken")
    elif any(heading == "#wrong" and logged_number(cell) > 0 for heading, cell in columns):
        yield failed("it found wrong values", params=params)
    else:
        seen = set()
        for heading, cell in columns:
            metric = f"in_place_{heading}" if heading in seen else heading
            seen.add(heading)
            if heading in ("time", "cputime"):
                yield measured(metric, logged_number(cell) * 1e-6, "s", params=params)
            elif heading in _RATES and (rate := logged_number(cell)):  # 0.00 is only rounded.
                yield measured(metric, rate * 1e9, "B/s", better="higher", params=params)


def _collective(table: _Table) -> str:
    """Tells the reductions apart by their ratio of the two bandwidths. Older logs name none."""
    row = dict(_columns(table.headings, table.rows[-1])) if table.rows else {}
    ranks, (algbw, busbw) = len(table.devices), (logged_number(row.get(n, "")) for n in _RATES)
    if ranks < 2 or row.get("redop", "none") == "none" or not algbw >= 0.5:
        return ""
    share = (ranks - 1) / ranks
    has_root = row.get("root", "").isdecimal()
    ratios = {"reduce": 1.0} if has_root else {"all_reduce": 2 * share, "reduce_scatter": share}
    return next((name for name, ratio in ratios.items() if abs(busbw / algbw - ratio) < 0.05), "")


def _place(figure: ImportedFigure, table: _Table, file: ResultFile) -> None:
    models = sorted({model for _, model in table.devices.values()})
    is_amd = any(re.search(r"AMD|Instinct|Radeon", model, re.I) for model in models)
    figure.device = file.options.device or ("rocm" if is_amd else "cuda")
    figure.testbed = ", ".join(models) or None
    figure.ranks = len(table.devices) or None
    figure.nodes = len({host for host, _ in table.devices.values()}) or None
