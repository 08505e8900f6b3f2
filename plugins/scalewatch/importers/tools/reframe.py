"""ReFrame's performance logs: with a header, as from release 4, or of labelled fields."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from scalewatch.importers.cells import date_or_none, is_missing, logged_number, parse_value
from scalewatch.importers.figures import ImportedFigure, failed, measured
from scalewatch.importers.result_file import ResultFile
from scalewatch.importers.text import tidy
from scalewatch.model.series import Better
from scalewatch.model.units import BUILT_IN, base_unit, likely_better

Record = dict[str, str]

_HEADER = re.compile(
    r'^(?:[\w|,;\t "]{0,5000}[|,;\t])?[ "]*job[_ ]completion[_ ]time[ "]*([|,;\t]|$)', re.I | re.M
)
_LABELLED = re.compile(r"^[^|\n]{8,40}\|reframe \d[^|\n]*\|.*\|ref=", re.I | re.M)
_REFERENCE = re.compile(r"ref=\S* \(l=([^,]*), u=([^)]*)\)", re.I)
_WHERE = re.compile(r" (?:@|on )([^\s:]+):([^\s+]+)(?:\+| using )(\S+)$")
_PARAM = re.compile(r" %([\w.]+)=")
_PLACING = {
    "ranks": re.compile(r"(num_|n_?)?(tasks|ranks|procs)"),
    "nodes": re.compile(r"(num_|n_?)?nodes"),
    "threads": re.compile(r"(num_|n_?)?(threads|cpus_per_task)"),
}


def recognises(file: ResultFile) -> bool:
    return bool(_HEADER.search(file.log) or _LABELLED.search(file.log))


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    for record in _records(file):
        origin = _origin(record, file)
        if not origin["name"] and not origin["measured_at"]:  # Such as a row of totals.
            continue
        figures = list(_figures(record))
        has_failed = record.get("result", "").lower().startswith(("fail", "abort"))
        if has_failed and all(figure.value is None for figure in figures):
            figures = [failed("failed under ReFrame")]
        yield from (replace(figure, **origin) for figure in figures)


def _records(file: ResultFile) -> Iterator[Record]:
    headings: list[str] = []
    delimiter = "|"
    for number, line in file.lines():
        if _HEADER.match(line):
            delimiter = max("|,;\t", key=line.count)
            headings = list(map(_heading, _cells(line, delimiter)))
        elif _LABELLED.match(line):
            yield _labelled(line.split("|"))
        elif headings and line.count(delimiter) > len(headings) // 2:
            cells = _cells(line, delimiter)
            if len(cells) == len(headings):
                yield dict(zip(headings, map(tidy, cells), strict=True))
            else:
                file.notes.append(f"left out line {number}, whose fields do not fit the header")


def _heading(cell: str) -> str:
    return cell.strip().lower().replace(" ", "_")


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _labelled(cells: list[str]) -> Record:
    """Reads `DATE|reframe 3|TEST|jobid=1|NAME=VALUE|ref=0 (l=, u=)|UNIT`, or with UNIT first."""
    record = {"job_completion_time": cells[0], "info": cells[2]}
    at = next(index for index, cell in enumerate(cells) if cell.lower().startswith("ref="))
    pairs = [cell.split("=", 1) for cell in cells[3:at] if "=" in cell]
    if pairs:
        *others, (record["pvar"], record["pval"]) = pairs
        record |= {name.lower(): value for name, value in others}
    record["punit"] = cells[at - 1] if "=" not in cells[at - 1] else "".join(cells[at + 1 : at + 2])
    if limits := _REFERENCE.match(cells[at]):
        record["plower"], record["pupper"] = limits.groups()
    return record


def _figures(record: Record) -> Iterator[ImportedFigure]:
    """Reads the columns `NAME_value` and `NAME_unit` of each variable, or one named by `pvar`."""
    if "pvar" in record:
        found = [[record.get(key, "") for key in ("pvar", "pval", "punit", "plower", "pupper")]]
    else:
        names = [key.removesuffix("_value") for key in record if key.endswith("_value")]
        keys = ("value", "unit", "lower_thres", "upper_thres")
        found = [
            [record.get(f"{name}_var", name), *(record.get(f"{name}_{key}", "") for key in keys)]
            for name in names
            if f"{name}_unit" in record
        ]
    for name, value, stated, lower, upper in found:
        if not is_missing(name):
            factor, unit = base_unit("" if is_missing(stated) else stated)
            metric = name.lower() if BUILT_IN.get(name.lower(), unit) == unit else f"{name}_value"
            better = _better(lower, upper) or likely_better(metric, unit)
            yield measured(metric, logged_number(value) * factor, unit, better=better)


def _better(lower: str, upper: str) -> Better | None:
    """Goes by the side on which the reference is guarded."""
    has_lower, has_upper = (math.isfinite(logged_number(limit)) for limit in (lower, upper))
    return None if has_lower == has_upper else "higher" if has_lower else "lower"


def _origin(record: Record, file: ResultFile) -> dict[str, Any]:
    info = record.get("info", "")
    where = _WHERE.search(info)
    keys = ("system", "partition", "environ")
    system, *testbed = where.groups() if where else (record.get(key, "") for key in keys)
    title = record.get("display_name") or _WHERE.sub("", info) or record.get("name", "")
    name, *pairs = _PARAM.split(re.sub(r" /[0-9a-f]{8}$", "", title))
    placement = _placement(record, file)
    params = {key: parse_value(value) for key, value in zip(pairs[::2], pairs[1::2], strict=True)}
    # A parameter that only repeats the placement would keep a test from forming a scaling curve.
    for axis, spelling in _PLACING.items():
        for key in [key for key in params if spelling.fullmatch(key)]:
            if params[key] == placement[axis]:
                del params[key]
    if file.is_output:  # The launch's placement is ReFrame's own, and says nothing of its tests.
        params |= {key: value for key, value in placement.items() if value}
    return placement | {
        "name": name,
        "params": params,
        "cluster": system or None,
        "testbed": ", ".join(filter(None, testbed)) or None,
        "measured_at": date_or_none(record["job_completion_time"]),
    }


def _placement(record: Record, file: ResultFile) -> dict[str, Any]:
    def count(key: str) -> int | None:
        number = logged_number(record.get(key, ""))
        return int(number) if 1 <= number < 2**31 else None

    ranks, per_node = count("num_tasks"), count("num_tasks_per_node")
    gpus = count("num_gpus_per_node")
    return {
        "ranks": ranks,
        "nodes": math.ceil(ranks / per_node) if ranks and per_node else None,
        "threads": count("num_cpus_per_task"),
        "device": (file.options.device or "cuda") if gpus else None,
        "devices_per_node": gpus,
    }
