"""The `data.js` of github-action-benchmark, or the same as JSON: a whole history."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from scalewatch.importers.documents import JsonDocument, Node, decode_json
from scalewatch.importers.figures import ImportedFigure, measured, namesake_params
from scalewatch.importers.result_file import ResultFile
from scalewatch.model.series import Better
from scalewatch.model.units import base_unit, likely_better

_START = re.compile(
    r'^[ \t]*(?:window\.BENCHMARK_DATA\s*=\s*(?=\{)|(?=\{\s*"lastUpdate"))', re.I | re.M
)
_PER_CALL = re.compile(r"/(iter|op)$", re.IGNORECASE)
_BETTER: dict[str, Better] = {
    "benchmarkjs": "higher",
    "custombiggerisbetter": "higher",
    "customsmallerisbetter": "lower",
}


def recognises(file: ResultFile) -> bool:
    return _START.search(file.log) is not None


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    if not (start := _START.search(file.log)):
        return
    value, _ = decode_json(file.label, file.log, start.end())
    document = Node(value, JsonDocument(file.label, file.log, start.end()))
    for suite, entries in document["entries"].required().members().items():
        for entry in entries.elements():
            commit = entry["commit"]["id"].text() or None
            dates = entry["commit"]["timestamp"].date(), entry["date"].date()
            for figure in _figures(entry, file):
                figure.name, figure.commit = f"{suite}::{figure.name}", commit
                figure.committed_at, figure.measured_at = dates
                yield figure


def _figures(entry: Node, file: ResultFile) -> Iterator[ImportedFigure]:
    tool = entry["tool"].text().lower()
    seen: Counter[tuple[str, str]] = Counter()
    repeated: list[str] = []
    for bench in entry["benches"].elements():
        name, figure = bench["name"].required().text(), _figure(bench, tool)
        # Repetitions follow each other, where Go also gives each `NAME - UNIT` a row.
        family = name.partition(" - ")[0]
        if tool not in ("go", "googlecpp") or not repeated or repeated[0] != family:
            repeated = [family]
        if name not in repeated[1:]:
            seen[name, figure.metric] += 1
            repeated.append(name)
        params = namesake_params(name, seen[name, figure.metric], file.notes)
        yield replace(figure, name=name, params=params)


def _figure(bench: Node, tool: str) -> ImportedFigure:
    stated = bench["unit"].text().partition("\t")[0].strip()  # Go's further figures follow.
    value = bench["value"].number() if bench["value"] else math.nan
    if tool == "pytest" and stated.lower() == "iter/sec":
        return measured("time", 1 / value if value else math.nan, "s")
    factor, unit = base_unit(_PER_CALL.sub("", stated))
    better = _BETTER.get(tool) or likely_better("", unit)
    metric = "time" if (unit, better) == ("s", "lower") else "value"
    return measured(metric, value * factor, unit, better=better)
