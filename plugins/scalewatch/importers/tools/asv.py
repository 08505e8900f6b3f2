"""asv's result files, in both versions of their format."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from scalewatch.importers.cells import parse_repr
from scalewatch.importers.documents import Node
from scalewatch.importers.figures import ImportedFigure, Options
from scalewatch.importers.result_file import ResultFile
from scalewatch.model.units import base_unit, likely_better

MAX_COMBINATIONS = 100_000
"""The most combinations of one benchmark's parameters."""

_KINDS = {"time": "s", "timeraw": "s", "mem": "B", "peakmem": "B"}
_METRICS = {"s": "time", "B": "memory"}


@dataclass(frozen=True)
class _Declaration:
    """What benchmarks.json says about a benchmark."""

    param_names: tuple[str, ...] = ()
    unit: str | None = None


def recognises(file: ResultFile) -> bool:
    return any(_is_result(document) for document in file.documents)


def describes_results(file: ResultFile) -> bool:
    """Tells whether it is a machine.json or benchmarks.json, which hold no results."""
    name = file.path.name.lower() if file.path else ""
    return name in ("machine.json", "benchmarks.json") and not any(
        document["results"] or document["benchmarks"] or document[0] for document in file.documents
    )


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    declarations = _declarations_near(file.path)
    for document in filter(_is_result, file.documents):
        if document["version"] and document["version"].number() not in (1, 2):
            raise document["version"].error("is neither 1 nor 2, the formats of asv known here")
        origin = {
            "commit": document["commit_hash"].text(),
            "committed_at": document["date"].date(),
            "cluster": document["params"]["machine"].text() or None,
            "testbed": _testbed(document),
        }
        for name, fields in _benchmarks(document):
            yield from _figures(name, fields, declarations.get(name, _Declaration()), origin)


def _is_result(document: Node) -> bool:
    return bool(document["commit_hash"] and document["results"])


def _testbed(document: Node) -> str:
    """Names a testbed for each environment of asv's matrix, so that their series stay apart."""
    settings = {"python": document["python"]} if document["python"] else {}
    settings |= document["requirements"].members() | document["env_vars"].members()
    environment = sorted(f"{name.lower()} {node.text()}".strip() for name, node in settings.items())
    return ", ".join(filter(None, [document["params"]["cpu"].text(), *environment]))


def _benchmarks(document: Node) -> Iterator[tuple[str, dict[str, Node]]]:
    """Yields each benchmark's fields, under the names of the second format."""
    columns = [column.text().lower() for column in document["result_columns"].elements()]
    for name, row in document["results"].members().items():
        if columns and row and not isinstance(row.value, list):
            raise row.error("should be a list, in the order of result_columns")
        fields = {}
        for key in ("result", "params", "samples", "version", "started_at"):
            fields[key] = row[columns.index(key)] if key in columns else row[key]
        if not columns:
            fields["version"] = document["benchmark_version"][name]
            fields["started_at"] = document["started_at"][name]
            if not isinstance(row.value, dict):
                fields["result"] = row
        yield name, fields


def _figures(
    name: str, fields: dict[str, Node], declared: _Declaration, origin: dict[str, Any]
) -> Iterator[ImportedFigure]:
    kind = name.rpartition(".")[2].partition("_")[0].lower()
    factor, unit = base_unit(declared.unit or _KINDS.get(kind, ""))
    metric = _METRICS.get(unit, "value")
    cases = _cases(fields["params"], declared.param_names)
    result, samples = fields["result"], fields["samples"]
    is_listed = isinstance(result.value, list)
    if result and len(result.value if is_listed else [result]) != len(cases):
        raise result.error(f"should hold {len(cases)} values, one for each set of parameters")
    measured_at = fields["started_at"].date()
    for index, params in enumerate(cases):
        node = result[index] if is_listed else result
        value = node.number() * factor if node else math.inf
        figure = ImportedFigure(
            name=name,
            params=params,
            metric=metric,
            value=value,
            unit="" if unit == "unit" else unit,
            better=likely_better(name, unit) if metric == "value" else "lower",
            samples=samples[index].samples(factor) or samples.samples(factor),
            version=fields["version"].text()[:8] or None,
            measured_at=measured_at,
            **origin,
        )
        if not math.isfinite(value):
            figure.value = None
            figure.status = "skipped" if math.isnan(value) else "failed"
            figure.error = f"{figure.status} under asv"
        yield figure


def _cases(params: Node, names: tuple[str, ...]) -> list[dict[str, Any]]:
    axes = [_axis([value.text() for value in axis.elements()]) for axis in params.elements()]
    if math.prod(map(len, axes)) > MAX_COMBINATIONS:
        raise params.error(f"has more combinations than the limit of {MAX_COMBINATIONS:,}")
    if len(names) != len(axes):
        names = tuple(f"param{number + 1}" for number in range(len(axes)))
    return [dict(zip(names, values, strict=True)) for values in product(*axes)]


def _axis(texts: list[str]) -> list[Any]:
    """Reads a parameter's values, and numbers the objects that differ only in their address."""
    seen: Counter[str] = Counter()
    values = []
    for value in map(_parameter, texts):
        seen[repr(value)] += 1
        values.append(value if seen[repr(value)] == 1 else f"{value} ({seen[repr(value)]})")
    return values


_parameter = lru_cache(maxsize=4096)(parse_repr)


def _declarations_near(path: Path | None) -> dict[str, _Declaration]:
    for folder in path.absolute().parents[:2] if path else ():
        if (file := folder / "benchmarks.json").is_file():
            return _declarations(file, file.stat().st_mtime_ns)
    return {}


@lru_cache(maxsize=8)
def _declarations(path: Path, modified: int) -> dict[str, _Declaration]:
    return {
        name: _Declaration(
            tuple(each.text() for each in entry["param_names"].elements()), entry["unit"].text()
        )
        for document in ResultFile.open(path, Options()).documents
        for name, entry in document.members().items()
    }
