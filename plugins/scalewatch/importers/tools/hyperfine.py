"""hyperfine's --export-json."""

from collections.abc import Iterator
from datetime import datetime
from statistics import median
from typing import Any

from scalewatch.importers.cells import parse_value
from scalewatch.importers.documents import Node
from scalewatch.importers.figures import ImportedFigure, failed, measured
from scalewatch.importers.result_file import ResultFile
from scalewatch.model.units import base_unit

_METRICS = {"time_wall_clock": "time", "time_cpu": "cpu_time", "memory_peak_resident": "memory"}


def recognises(file: ResultFile) -> bool:
    return any(_is_ours(document) for document in file.documents)


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    for document in filter(_is_ours, file.documents):
        for result in document["results"].elements():
            yield from _figures(result, document["metadata"]["start_time"].date())


def _is_ours(document: Node) -> bool:
    return bool(document["results"][0]["command"] or document["results"][0]["times"])


def _figures(result: Node, date: datetime | None) -> Iterator[ImportedFigure]:
    case: dict[str, Any] = {
        # The first format has a --command-name in the command's place.
        "name": (result["name"] or result["command"]).required().text(),
        "params": {key: _parameter(node) for key, node in result["parameters"].members().items()},
        "measured_at": date,
    }
    runs = result["measurements"].elements()
    for code in [run["exit_code"] for run in runs] or result["exit_codes"].elements():
        if not code or code.number():
            yield failed(f"exited with {code.text()}" if code else "ended by a signal", **case)
            return
    if not runs:
        value = (result["median"] or result["mean"]).reading()
        yield measured("time", value, "s", samples=result["times"].samples(), **case)
    for key, metric in _METRICS.items():
        if runs and (metric == "time" or all(run[key] for run in runs)):
            units = [base_unit(run[key]["unit"].text()) for run in runs]
            values = [run[key]["value"].reading() for run in runs]
            samples = tuple(value * unit[0] for value, unit in zip(values, units, strict=True))
            yield measured(metric, median(samples), units[0][1], samples=samples, **case)


def _parameter(node: Node) -> Any:
    return parse_value((node["value"] or node).text())
