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
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._visit(ast.parse(Path(file).read_bytes()), "")
        except (OSError, SyntaxError, ValueError, RecursionError):
            pass

    def function_at(self, line: int, name: str) -> str:
        """Adds a function's class, and gives a comprehension the name of the function around it."""
        around = self._functions.get(line, "")
        is_nameless = name.startswith("<") and name != "<module>"
        return around if around and (is_nameless or around.rpartition(".")[2] == name) else name

    def calls_at(self, line: int) -> list[str]:
        """Lists what the line calls, outermost first: `np.linalg.solve`."""
        return list(dict.fromkeys(self._calls.get(line, [])))

    def _visit(self, node: ast.AST, scope: str) -> None:
        if isinstance(node, _SCOPES):
            scope = f"{scope}.{node.name}".lstrip(".")
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            self._functions.update(dict.fromkeys(lines, scope))
        elif isinstance(node, ast.Call) and (name := _dotted(node.func)) and name not in _TRIVIAL:
            self._calls.setdefault(node.func.end_lineno or node.lineno, []).append(name)
        for child in ast.iter_child_nodes(node):
            self._visit(child, scope)


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}".lstrip(".")
    return node.id if isinstance(node, ast.Name) else ""
