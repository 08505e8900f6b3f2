"""JSON whose values know their line, so that a wrong one can be named."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from scalewatch.importers.cells import MAX_NESTING, parse_date
from scalewatch.importers.text import tidy
from scalewatch.model.errors import InputError

_DECODER = json.JSONDecoder(strict=False)
_START = re.compile(r"^[ \t]*+((?:\[\s*+)*+\{\s*+\"|(?:\[\s*+){20})", re.MULTILINE)
_NO_BRACKET_OR_QUOTE = bytes(set(range(256)) - set(b'[]{}"'))
_ALL_SQUARE = bytes.maketrans(b"{}", b"[]")
# printf's spellings of numbers that are not finite, which JSON lacks.
_C_NUMBER = r"(?:-?nan(?:\(ind\))?|-NaN|-?inf)(?=\s*[,\]}])"
_STRING_OR_C_NUMBER = re.compile(rf'("(?:[^"\\\n]++|\\.)*+")|{_C_NUMBER}')
_SEPARATOR = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class JsonDocument:
    label: str
    text: str
    start: int
    first_line: int = 1


class Node:
    """A value in a document. What is absent reads as null, and keys match in any letter case."""

    __slots__ = ("document", "key", "parent", "value")

    def __init__(
        self, value: Any, document: JsonDocument, parent: "Node | None" = None, key: str | int = ""
    ) -> None:
        self.value, self.document, self.parent, self.key = value, document, parent, key

    def __getitem__(self, key: str | int) -> "Node":
        value = None
        if isinstance(key, int):
            if isinstance(self.value, list) and key < len(self.value):
                value = self.value[key]
        elif isinstance(self.value, dict):
            if key not in self.value:
                key = next((own for own in self.value if own.lower() == key.lower()), key)
            value = self.value.get(key)
        return Node(value, self.document, self, key)

    def __bool__(self) -> bool:
        return self.value is not None

    def elements(self) -> list["Node"]:
        values = self._expect(list, "a list") or []
        return [Node(value, self.document, self, index) for index, value in enumerate(values)]

    def members(self) -> dict[str, "Node"]:
        values = self._expect(dict, "an object") or {}
        return {key: Node(value, self.document, self, key) for key, value in values.items()}

    def required(self) -> "Node":
        if self.value is None:
            raise self.error("is missing")
        return self

    def text(self) -> str:
        """Returns the value as text, which is empty for null."""
        value = self._expect((str, int, float), "text")
        return "" if value is None else tidy(str(value))

    def number(self) -> float:
        """Returns the value as a number, which may be NaN or infinite."""
        try:
            if not isinstance(self.required().value, bool):
                return float(self.value)
        except (TypeError, ValueError, OverflowError):
            pass
        raise self.error(f"should be a number, not {self._shown()}")

    def amount(self) -> float:
        """Reads a time, a size or a count."""
        number = self.number()
        if not 0 <= number < math.inf:
            raise self.error(f"should be zero or more, not {self._shown()}")
        return number

    def reading(self) -> float:
        """Reads a measured amount. One that is not finite gives NaN, and spares the file."""
        return self.amount() if math.isfinite(self.number()) else math.nan

    def samples(self, factor: float = 1) -> tuple[float, ...]:
        """Reads a list of numbers, or none if it was thinned out or holds anything else."""
        values = self.value if isinstance(self.value, list) else []
        try:
            numbers = tuple(float(value) * factor for value in values)
        except (TypeError, ValueError, OverflowError):
            return ()
        return numbers if all(map(math.isfinite, numbers)) else ()

    def date(self) -> datetime | None:
        try:
            return parse_date(self.text()) if self.value else None
        except ValueError as error:
            raise self.error(f"is wrong: {error}") from None

    def error(self, cause: str) -> InputError:
        where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self._keys())
        line = self.document.first_line - 1 + _line(self.document.text, self._offset())
        return InputError(f"{self.document.label}:{line}: {where.lstrip('.') or 'it'} {cause}")

    def _expect(self, kind: Any, described: str) -> Any:
        if self.value is not None and not isinstance(self.value, kind):
            raise self.error(f"should be {described}, not {self._shown()}")
        return self.value

    def _shown(self) -> str:
        return json.dumps(self.value)[:40]

    def _keys(self) -> list[str | int]:
        return [] if self.parent is None else [*self.parent._keys(), self.key]

    def _offset(self) -> int:
        """Finds where the value starts, or its parent if it is absent.

        That takes decoding again, which only an error pays for.
        """
        if self.parent is None:
            return self.document.start
        text, start = self.document.text, self.parent._offset()
        if text[start] not in "{[":
            return start
        at, index = _skip(text, start + 1), 0
        while text[at] not in "}]":
            key = index
            if text[start] == "{":
                key, at = _DECODER.raw_decode(text, at)
                at = _skip(text, at)
            if key == self.key:
                return at
            at, index = _skip(text, _DECODER.raw_decode(text, at)[1]), index + 1
        return start


def find_documents(label: str, text: str) -> list[Node]:
    """Finds each object, or list of objects, that starts a line."""
    try:
        return _documents(label, text)
    except InputError:
        return _documents(label, _STRING_OR_C_NUMBER.sub(_as_python_spells_it, text))


def _documents(label: str, text: str) -> list[Node]:
    nodes, end = [], 0
    while start := _START.search(text, end):
        value, end = decode_json(label, text, start.start(1))
        nodes.append(Node(value, JsonDocument(label, text, start.start(1))))
    return nodes


def _as_python_spells_it(found: re.Match[str]) -> str:
    return found[1] or ("NaN" if "nan" in found[0].lower() else "Infinity")


def decode_json(label: str, text: str, start: int, *, first_line: int = 1) -> tuple[Any, int]:
    """Returns the value that starts there, and where it ends."""
    at, cause = start, f"nested deeper than the limit of {MAX_NESTING} levels"
    try:
        value, end = _decoded(text, start)
        if _is_shallow(text[start:end]):
            return value, end
    except RecursionError:
        pass
    except json.JSONDecodeError as error:
        at, cause = error.pos, f"not valid JSON: {error.msg.removesuffix(' at').lower()}"
        if not text[at:].strip() or error.msg.startswith("Unterminated"):
            at, cause = len(text.rstrip()), "the JSON breaks off here; the file was cut short"
    except ValueError:
        cause = "the JSON holds a number with thousands of digits"
    raise InputError(f"{label}:{first_line - 1 + _line(text, at)}: {cause}")


def _decoded(text: str, start: int) -> tuple[Any, int]:
    if start == 0:
        with suppress(ValueError):  # Twice as fast, but only for a text that is all strict JSON.
            return from_json(text.encode()), len(text.rstrip())
    return _DECODER.raw_decode(text, start)


def _is_shallow(text: str) -> bool:
    """Tells whether valid JSON keeps to the limit, by peeling off its innermost brackets."""
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = b"".join(unescaped.translate(_ALL_SQUARE, _NO_BRACKET_OR_QUOTE).split(b'"')[::2])
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")
    return not brackets


def _skip(text: str, at: int) -> int:
    separator = _SEPARATOR.match(text, at)
    return separator.end() if separator else at


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
