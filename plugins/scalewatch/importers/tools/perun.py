"""perun's `--format json` and `--format bench`."""

import re
from collections.abc import Iterator

from scalewatch.importers.documents import Node
from scalewatch.importers.figures import ImportedFigure, measured
from scalewatch.importers.result_file import ResultFile
from scalewatch.model.units import base_unit, likely_better

_ENTRY_NAME = re.compile(r"(.+?)(?:_(\d{4}-\d\d-\d\dT[\d:.]+))? - (.+)", re.IGNORECASE)


def recognises(file: ResultFile) -> bool:
    return any(_is_tree(document) or _is_list(document) for document in file.documents)


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    for document in file.documents:
        if _is_list(document):
            yield from map(_entry, document.elements())
        elif _is_tree(document):
            for execution in _children(document):
                for run in _children(execution):
                    yield from _run(document["id"].text(), execution, run)


def _is_list(document: Node) -> bool:
    entries = document.elements() if isinstance(document.value, list) else []
    return any(entry["unit"] and " - " in str(entry["name"].value) for entry in entries)


def _is_tree(document: Node) -> bool:
    return bool(document["nodes"] and document["metrics"] and document["metadata"])


def _entry(entry: Node) -> ImportedFigure:
    name = _ENTRY_NAME.fullmatch(entry["name"].text())
    if not name:
        raise entry["name"].error('should read like "NAME - RUNTIME"')
    figure = _figure(name[1], name[3], entry["value"].reading(), entry["unit"])
    figure.measured_at = Node(name[2], entry.document, entry, "name").date()
    return figure


def _run(app: str, execution: Node, run: Node) -> Iterator[ImportedFigure]:
    hosts = _children(run)
    ranks = sum(len(host["metadata"]["mpi_ranks"].elements()) for host in hosts)
    for name, owner in [(app, run), *run["regions"].members().items()]:
        for metric in _values(owner["metrics"]):
            described = metric["metric_md"]
            value = (metric["value"] or metric["mean"]).number() * described["mag"].amount()
            figure = _figure(name, metric["type"].required().text(), value, described["unit"])
            figure.measured_at = execution["metadata"]["execution_dt"].date()
            figure.nodes, figure.ranks = len(hosts) or None, ranks or None
            figure.testbed = run["metadata"]["processor"].text() or None
            yield figure


def _figure(name: str, kind: str, value: float, unit: Node) -> ImportedFigure:
    metric = "time" if kind.lower() == "runtime" else kind.lower()
    factor, base = base_unit(unit.text())
    if metric == "time" and base != "s":
        raise unit.error(f'should be a unit of time, not "{base}"')
    better = likely_better(metric, base)
    return measured(metric, value * factor, base, name=name, better=better)


def _children(node: Node) -> list[Node]:
    """Lists a node's children, whose object perun wraps in a list."""
    nodes = node["nodes"]
    return _values(nodes[0] if isinstance(nodes.value, list) else nodes)


def _values(node: Node) -> list[Node]:
    return node.elements() if isinstance(node.value, list) else list(node.members().values())
