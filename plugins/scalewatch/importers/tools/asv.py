"""asv's result files, in both versions of their format."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from scalewatch.importers.cells import parse_repr
from scalewatch.importers.documents import Node
from scalewatch.importers.figures import ImportedFigure, Options
from scalewatch.importers.result_file import ResultFile
from scalewatch.importers.rows import from_figures
from scalewatch.importers.text import tidy
from scalewatch.model.series import Better, params_json
from scalewatch.model.units import base_unit, likely_better
from scalewatch.store.schemas import arrow_array, with_column

MAX_COMBINATIONS = 100_000
"""The most combinations of one benchmark's parameters."""

_KINDS = {"time": "s", "timeraw": "s", "mem": "B", "peakmem": "B"}
_METRICS = {"s": "time", "B": "memory"}
_FIELDS = ("result", "params", "samples", "version", "started_at")


@dataclass(frozen=True)
class _Declaration:
    """What benchmarks.json says about a benchmark."""

    param_names: tuple[str, ...] = ()
    unit: str | None = None


_UNDECLARED = _Declaration()


def recognises(file: ResultFile) -> bool:
    return any(_is_result(document) for document in file.documents)


def describes_results(file: ResultFile) -> bool:
    """Tells whether it is a machine.json or benchmarks.json, which hold no results."""
    name = file.path.name.lower() if file.path else ""
    return name in ("machine.json", "benchmarks.json") and not any(
        document["results"] or document["benchmarks"] or document[0] for document in file.documents
    )


@dataclass
class _Results:
    """What the cases of each benchmark share, and columns of what they do not."""

    shared: list[ImportedFigure] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    params: list[str | None] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    """NaN where the case was skipped, and infinite where it failed."""
    samples: list[tuple[float, ...]] = field(default_factory=list)

    def add(
        self, name: str, fields: dict[str, Node], declared: _Declaration, origin: dict[str, Any]
    ) -> None:
        factor, metric, unit, better = meaning_of(name, declared.unit)
        cases = _cases(fields["params"], declared.param_names)
        self.params += cases
        self.counts.append(len(cases))
        self.values += _values(fields["result"], len(cases), factor)
        self.samples += _samples(fields["samples"], len(cases), factor)
        self.shared.append(
            ImportedFigure(
                name=name,
                metric=metric,
                value=None,
                unit=unit,
                better=better,
                version=stored_version(fields["version"].text()) or None,
                measured_at=fields["started_at"].date(),
                **origin,
            )
        )

    def rows(self) -> pa.Table:
        values = np.array(self.values, dtype=float)
        outcomes = np.isnan(values) + 2 * np.isinf(values)
        columns = {
            "params": arrow_array(self.params, pa.string()),
            "value": pa.array(values, mask=outcomes > 0),
            "status": pa.array(["ok", "skipped", "failed"]).take(outcomes),
            "error": pa.array([None, "skipped under asv", "failed under asv"]).take(outcomes),
        }
        if any(self.samples):
            columns["samples"] = pa.array(self.samples, pa.list_(pa.float64()))
        owners = np.repeat(np.arange(len(self.counts)), np.array(self.counts, dtype=int))
        rows = from_figures(self.shared, "asv").take(owners)
        for name, column in columns.items():
            rows = with_column(rows, name, column)
        return rows


def read(file: ResultFile) -> pa.Table:
    declarations, results = _declarations_near(file.path), _Results()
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
            results.add(name, fields, declarations.get(name, _UNDECLARED), origin)
    return results.rows()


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
    keys = {key: columns.index(key) if key in columns else key for key in _FIELDS}
    for name, row in document["results"].members().items():
        if columns and row and not isinstance(row.value, list):
            raise row.error("should be a list, in the order of result_columns")
        fields = {each: row[key] for each, key in keys.items()}
        if not columns:
            fields["version"] = document["benchmark_version"][name]
            fields["started_at"] = document["started_at"][name]
            if not isinstance(row.value, dict):
                fields["result"] = row
        yield name, fields


def stored_version(version: str) -> str:
    return version[:8]


def parameter_value(text: str) -> Any:
    """Reads the text that asv gives a parameter's value."""
    return parse_repr(tidy(text))


@lru_cache(maxsize=4096)
def meaning_of(name: str, declared_unit: str | None) -> tuple[float, str, str, Better]:
    """Returns a benchmark's factor to its base unit, its metric, that unit and its direction."""
    kind = name.rpartition(".")[2].partition("_")[0].lower()
    factor, unit = base_unit(declared_unit or _KINDS.get(kind, ""))
    metric = _METRICS.get(unit, "value")
    better = likely_better(name, unit) if metric == "value" else "lower"
    return factor, metric, "" if unit == "unit" else unit, better


def _values(result: Node, count: int, factor: float) -> list[float]:
    if not result:
        return [math.inf] * count
    is_listed = isinstance(result.value, list)
    if len(result.value if is_listed else [result]) != count:
        raise result.error(f"should hold {count} values, one for each set of parameters")
    if not is_listed:
        return [result.number() * factor]
    return [
        value * factor if type(value) is float else _value(result[index], factor)
        for index, value in enumerate(result.value)
    ]


def _value(node: Node, factor: float) -> float:
    return node.number() * factor if node else math.inf


def _samples(samples: Node, count: int, factor: float) -> list[tuple[float, ...]]:
    if not samples:
        return [()] * count
    return [samples[index].samples(factor) or samples.samples(factor) for index in range(count)]


def _cases(params: Node, names: tuple[str, ...]) -> list[str | None]:
    axes = tuple(map(_texts, params.elements()))
    if math.prod(map(len, axes)) > MAX_COMBINATIONS:
        raise params.error(f"has more combinations than the limit of {MAX_COMBINATIONS:,}")
    return _combinations(axes, names)


def _texts(axis: Node) -> tuple[str, ...]:
    if isinstance(axis.value, list) and set(map(type, axis.value)) == {str}:
        return tuple(axis.value)
    return tuple(value.text() for value in axis.elements())


@lru_cache(maxsize=1024)
def _combinations(axes: tuple[tuple[str, ...], ...], names: tuple[str, ...]) -> list[str | None]:
    """Returns each case's parameters as they are stored. Every file repeats most of them."""
    if len(names) != len(axes):
        names = tuple(f"param{number + 1}" for number in range(len(axes)))
    cases = (dict(zip(names, values, strict=True)) for values in product(*map(_axis, axes)))
    return [params_json(case) if case else None for case in cases]


def _axis(texts: tuple[str, ...]) -> list[Any]:
    """Reads a parameter's values, and numbers the objects that differ only in their address."""
    seen: Counter[str] = Counter()
    values = []
    for value in map(parameter_value, texts):
        seen[repr(value)] += 1
        values.append(value if seen[repr(value)] == 1 else f"{value} ({seen[repr(value)]})")
    return values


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
