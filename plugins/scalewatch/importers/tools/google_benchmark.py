"""Google Benchmark's JSON."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median

from scalewatch.importers.documents import Node
from scalewatch.importers.figures import ImportedFigure, measured, namesake_params
from scalewatch.importers.result_file import ResultFile
from scalewatch.model.units import base_unit

_Key = tuple[str, str]
"""A benchmark's name and its family. Two families may have one name."""

_TIMES = {"real_time": "time", "cpu_time": "cpu_time"}
_RATES = {"bytes_per_second": "B/s", "items_per_second": "1/s"}
_AGGREGATE_NAME = re.compile(r"(.+)_(mean|median|stddev|cv|BigO|RMS)")


def recognises(file: ResultFile) -> bool:
    return any(_is_ours(document) for document in file.documents)


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    for document in filter(_is_ours, file.documents):
        measured_at = document["context"]["date"].date()
        seen: Counter[str] = Counter()
        for (name, _), kinds in _by_benchmark(document["benchmarks"].elements()).items():
            # With --benchmark_report_aggregates_only there are no repetitions.
            if rows := kinds["repetition"] or kinds["median"] or kinds["mean"]:
                seen[name] += 1
                for figure in _figures(name, rows):
                    figure.params = namesake_params(name, seen[name], file.notes)
                    figure.measured_at = measured_at
                    yield figure


def _is_ours(document: Node) -> bool:
    first = document["benchmarks"][0]
    has_context = document["context"] and document["benchmarks"]
    return bool(has_context or first["real_time"] or first["run_type"])


def _by_benchmark(rows: list[Node]) -> dict[_Key, dict[str, list[Node]]]:
    names = {row["name"].required().text() for row in rows}
    grouped: dict[_Key, dict[str, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        name, kind = row["name"].text(), "repetition"
        suffixed = _AGGREGATE_NAME.fullmatch(name)
        if row["run_type"].text().lower() == "aggregate":
            name, kind = suffixed[1] if suffixed else name, row["aggregate_name"].text().lower()
        elif suffixed and not row["run_type"] and _has_aggregates(suffixed[1], names):
            name, kind = suffixed.groups()
        grouped[row["run_name"].text() or name, row["family_index"].text()][kind].append(row)
    return grouped


def _has_aggregates(name: str, names: set[str]) -> bool:
    """Finds aggregates by name: old releases have no other mark, and always write one of these."""
    return f"{name}_stddev" in names or f"{name}_RMS" in names


def _figures(name: str, rows: list[Node]) -> Iterator[ImportedFigure]:
    for row in rows:
        if row["error_occurred"].value:
            error = row["error_message"].text() or "failed under Google Benchmark"
            yield ImportedFigure(name=name, value=None, status="failed", error=error)
            return
        if row["skipped"].value:
            error = row["skip_message"].text() or "skipped under Google Benchmark"
            yield ImportedFigure(name=name, value=None, status="skipped", error=error)
            return
    for key, metric in _TIMES.items():
        if metric == "time" or rows[0][key]:
            times = tuple(row[key].reading() * _seconds_per_unit(row) for row in rows)
            times = tuple(filter(math.isfinite, times))
            yield measured(metric, _median(times), "s", name=name, samples=times)
    for key, unit in _RATES.items():
        if rates := tuple(row[key].reading() for row in rows if row[key]):
            yield measured(key, _median(rates), unit, name=name, better="higher")


def _median(values: tuple[float, ...]) -> float:
    return median(list(filter(math.isfinite, values)) or [math.nan])


def _seconds_per_unit(row: Node) -> float:
    factor, unit = base_unit(row["time_unit"].text() or "ns")
    if unit != "s":
        raise row["time_unit"].error(f'should be ns, us, ms or s, not "{unit}"')
    return factor
