"""What a line of Python belongs to and what it calls, read from its file."""

from __future__ import annotations

import ast
import warnings
from pathlib import Path

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# They take no time that a profile would show.
_TRIVIAL = {"range", "len", "int", "float", "isinstance", "enumerate", "zip"}


class PythonSource:
    def __init__(self, file: str) -> None:
        self._functions: dict[int, str] = {}
        self._calls: dict[int, list[str]] = {}
        try:
            nodes = _scoped_nodes(Path(file).read_bytes())
        except OSError:
            return
        for node, scope in nodes:
            if isinstance(node, _SCOPES):
                self._functions.update(dict.fromkeys(_lines_of(node), scope))
            elif isinstance(node, ast.Call) and (name := _dotted(node.func)):
                calls = self._calls.setdefault(node.func.end_lineno or node.lineno, [])
                calls += [name] * (name not in _TRIVIAL)

    def function_at(self, line: int, name: str) -> str:
        """Adds a function's class, and gives a comprehension the name of the function around it."""
        around = self._functions.get(line, "")
        is_nameless = name.startswith("<") and name != "<module>"
        return around if around and (is_nameless or around.rpartition(".")[2] == name) else name

    def calls_at(self, line: int) -> list[str]:
        """Lists what the line calls, outermost first: `np.linalg.solve`."""
        return list(dict.fromkeys(self._calls.get(line, [])))


def functions_in(text: str) -> list[tuple[str, range]]:
    """Lists the functions, named as a profile names them, and their lines with the decorators."""
    return [
        (scope, _lines_of(node))
        for node, scope in _scoped_nodes(text)
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    ]


def _scoped_nodes(source: str | bytes) -> list[tuple[ast.AST, str]]:
    """Lists the nodes, outer ones first, each with the function or class that it is or is in."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes: list[tuple[ast.AST, str]] = [(ast.parse(source), "")]
    except (SyntaxError, ValueError, RecursionError):
        return []
    for node, scope in nodes:
        nodes += [
            (child, f"{scope}.{child.name}".lstrip(".") if isinstance(child, _SCOPES) else scope)
            for child in ast.iter_child_nodes(node)
        ]
    return nodes


def _lines_of(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> range:
    first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
    return range(first, (node.end_lineno or node.lineno) + 1)


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}".lstrip(".")
    return node.id if isinstance(node, ast.Name) else ""
