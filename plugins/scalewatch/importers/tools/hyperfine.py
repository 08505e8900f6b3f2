"""hyperfine's --export-json."""

from collections.abc import Iterator

from scalewatch.importers.cells import parse_value
from scalewatch.importers.documents import Node
from scalewatch.importers.figures import ImportedFigure
from scalewatch.importers.result_file import ResultFile


def recognises(file: ResultFile) -> bool:
    return any(_is_ours(document) for document in file.documents)


def read(file: ResultFile) -> Iterator[ImportedFigure]:
    for document in filter(_is_ours, file.documents):
        yield from map(_figure, document["results"].elements())


def _is_ours(document: Node) -> bool:
    return bool(document["results"][0]["command"] or document["results"][0]["times"])


def _figure(result: Node) -> ImportedFigure:
    name = result["command"].required().text()
    params = {key: parse_value(node.text()) for key, node in result["parameters"].members().items()}
    for code in result["exit_codes"].elements():
        if not code or code.number():
            error = f"exited with {code.text()}" if code else "ended by a signal"
            return ImportedFigure(
                name=name, params=params, value=None, status="failed", error=error
            )
    value = (result["median"] or result["mean"]).amount()
    return ImportedFigure(name=name, params=params, value=value, samples=result["times"].samples())
