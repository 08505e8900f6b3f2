"""pytest-benchmark's JSON, and the bare list of its entries that Heat publishes."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from scalewatch.importers.documents import Node
from scalewatch.importers.figures import ImportedFigure
from scalewatch.importers.result_file import ResultFile

_NO_COMMIT = ("", "unversioned", "unknown")


def recognises(file: ResultFile) -> bool:
    return any(_is_ours(document) for document in file.documents)


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    for document in filter(_is_ours, file.documents):
        entries = (document["benchmarks"] or document).elements()
        names = _names(entries)
        machine = document["machine_info"]
        cpu = machine["cpu"]["brand_raw"].text() or machine["cpu"]["brand"].text()
        measured_at = document["datetime"].date()
        for entry, name in zip(entries, names, strict=True):
            origin = entry["commit_info"] or document["commit_info"]
            commit = entry["heat_commit_id"].text() or origin["id"].text()
            yield ImportedFigure(
                name=name,
                params=_params(entry),
                value=entry["stats"]["median"].amount(),
                samples=entry["stats"]["data"].samples(),
                commit=None if commit in _NO_COMMIT else commit,
                committed_at=origin["time"].date(),
                measured_at=measured_at,
                testbed=cpu or None,
            )


def _is_ours(document: Node) -> bool:
    if document["benchmarks"]:
        return bool(document["machine_info"] or document["benchmarks"][0]["stats"])
    return bool(document[0]["stats"])


def _names(entries: list[Node]) -> list[str]:
    """Names each test, with its file and class only where two tests share the name."""
    pairs = [(_bare(entry, "name"), _bare(entry, "fullname")) for entry in entries]
    full_names = defaultdict(set)
    for name, full_name in pairs:
        full_names[name].add(full_name)
    return [name if len(full_names[name]) == 1 else full_name for name, full_name in pairs]


def _bare(entry: Node, key: str) -> str:
    name = (entry[key] or entry["name"]).required().text()
    return name.partition("[")[0] if _params(entry) else name


def _params(entry: Node) -> dict[str, Any]:
    """Reads parameters as a `pytest:` benchmark has them: pytest's id stands in for objects."""
    given = {name: node.value for name, node in entry["params"].members().items()}
    plain = {name: value for name, value in given.items() if _is_plain(value)}
    return plain if len(plain) == len(given) else plain | {"id": entry["param"].text()}


def _is_plain(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) <= 16 and all(map(_is_plain, value))
    if isinstance(value, str):
        return len(value) <= 200 and not value.startswith("UNSERIALIZABLE[")
    return math.isfinite(value) if isinstance(value, float) else not isinstance(value, dict)
