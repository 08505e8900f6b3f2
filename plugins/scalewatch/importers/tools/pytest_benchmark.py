"""pytest-benchmark's JSON, and the bare list of its entries that Heat publishes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scalewatch.importers.cells import parse_value
from scalewatch.importers.documents import Node
from scalewatch.importers.figures import ImportedFigure, measured
from scalewatch.importers.result_file import ResultFile
from scalewatch.probe.parameters import id_of, is_lasting, is_plain

_NO_COMMIT = ("", "unversioned", "unknown")
_UNSERIALIZABLE = "UNSERIALIZABLE["
_NUMPY_SCALAR = re.compile(r"(?:np\.\w+\()?(-?[\d.]+|True|False)\)?")


def recognises(file: ResultFile) -> bool:
    return any(_is_ours(document) for document in file.documents)


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    for document in filter(_is_ours, file.documents):
        entries = (document["benchmarks"] or document).elements()
        names = _names(entries)
        machine = document["machine_info"]
        cpu = machine["cpu"]["brand_raw"].text() or machine["cpu"]["brand"].text()
        measured_at = document["datetime"].date()
        for entry, name, params in zip(entries, names, _params(entries), strict=True):
            origin = entry["commit_info"] or document["commit_info"]
            commit = entry["heat_commit_id"].text() or origin["id"].text()
            yield measured(
                "time",
                entry["stats"]["median"].reading(),
                "s",
                name=name,
                full_name=_bare(entry, "fullname"),
                params=params,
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
    return name.partition("[")[0] if entry["params"].members() else name


def _params(entries: list[Node]) -> list[dict[str, Any]]:
    """Reads parameters as a `pytest:` benchmark has them: an id stands in for objects."""
    drafts = [(_bare(entry, "fullname"), *_draft(entry)) for entry in entries]
    twins = defaultdict(list)
    for name, plain, test_id, _ in drafts:
        twins[name, repr(plain)].append(test_id)
    seen: Counter[tuple[str, str]] = Counter()
    found = []
    for name, plain, test_id, has_objects in drafts:
        seen[name, test_id] += 1
        number = f" ({seen[name, test_id]})" if seen[name, test_id] > 1 else ""
        needs_id = has_objects or len(set(twins[name, repr(plain)])) > 1
        found.append(plain | {"id": test_id + number} if needs_id else plain)
    return found


def _draft(entry: Node) -> tuple[dict[str, Any], str, bool]:
    """Returns the plain parameters, the id, and whether there are other parameters."""
    given = {name: _revived(node.value) for name, node in entry["params"].members().items()}
    test_id = entry["param"].text()
    if not is_lasting(test_id, given):
        given = {name: _unwrapped(value) for name, value in given.items()}
        test_id = id_of(given)
    plain = {name: value for name, value in given.items() if is_plain(value)}
    return plain, test_id, len(plain) < len(given)


@dataclass(frozen=True)
class _Object:
    """A value of which the file has only the text."""

    text: str

    def __repr__(self) -> str:
        return self.text


def _revived(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_revived, value))
    is_object = isinstance(value, str) and value.startswith(_UNSERIALIZABLE)
    return _Object(value.removeprefix(_UNSERIALIZABLE).removesuffix("]")) if is_object else value


def _unwrapped(value: Any) -> Any:
    scalar = _NUMPY_SCALAR.fullmatch(value.text) if isinstance(value, _Object) else None
    return parse_value(scalar[1]) if scalar else value
