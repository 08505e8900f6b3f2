"""`{NAME}` and `{FORMULA}` in a benchmark's command, variables, templates and patterns.

Braces are a placeholder only where all that they name is known, so awk's, a shell's and a regular
expression's stay text. Doubled braces give the braces themselves.
"""

import difflib
import functools
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from scalewatch.model.errors import InputError
from scalewatch.study.formula import Formula

_BRACES = re.compile(r"(?<!\$)\{(\{[^{}\n]*\}|[^{}\n]*)\}")
_NAME = re.compile(r"[A-Za-z_]\w*")
_LIKE_A_FORMULA = re.compile(r"[\w\s+\-*/%^().,:]+")
_LIKE_A_PROGRAM = re.compile(r"\w\s+[\w(]|\+\+|--|^[\w\s.,-]*(,|\.\.)[\w\s.,-]*$")


def fill(text: str, values: Mapping[str, Any], *, quote: Callable[[str], str] = str) -> str:
    """Fills the placeholders, passing each value through `quote`. Raises InputError."""

    def filled(match: re.Match[str]) -> str:
        inside = match[1]
        if inside.startswith("{"):
            return inside if _is_placeholder(inside[1:-1], values) else match[0]
        return quote(_value(inside, values)) if _is_placeholder(inside, values) else match[0]

    return _BRACES.sub(filled, text)


def fill_argument(argument: str, values: Mapping[str, Any]) -> str:
    """Fills a word of a command, in which `{{NAME}}` gives `{NAME}` whatever the name."""
    return fill(argument, dict.fromkeys(_doubled_names(argument)) | dict(values))


def names_used(text: str, known: Collection[str]) -> set[str]:
    """Returns the names that the text's placeholders use."""
    placeholders = (inside for inside in _contents(text) if _is_placeholder(inside, known))
    return {name for inside in placeholders for name in _names(inside)}


def unknown_names(text: str, known: Collection[str]) -> list[str]:
    """Lists what stands alone between braces and is no known name."""
    return [name for name in _contents(text) if _NAME.fullmatch(name) and name not in known]


def suspects(text: str, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yields the braces that stay text but look like a mistyped placeholder, each with why."""
    for inside in _contents(text):
        if not _is_placeholder(inside, known) and (reason := _slip(inside, known)):
            yield f"{{{inside}}}", reason


def _slip(inside: str, known: Collection[str]) -> str | None:
    names = _names(inside.strip())
    if not names:
        resembles = _LIKE_A_FORMULA.fullmatch(inside) and not _LIKE_A_PROGRAM.search(inside)
        if resembles and not set(_NAME.findall(inside)).isdisjoint(known):
            try:
                Formula(inside)
            except InputError as error:
                return str(error).removeprefix(f'in the formula "{inside}": ')
        return None
    unknown = sorted(names.difference(known))
    if not unknown:
        return "a placeholder has no spaces next to its braces"
    for name in unknown:
        if near := difflib.get_close_matches(name.lower(), known, n=1):
            return f'"{name}" is no parameter; did you mean "{near[0]}"?'
    return f'"{unknown[0]}" is no parameter' if len(unknown) < len(names) else None


def _contents(text: str) -> list[str]:
    return [inside for inside in _BRACES.findall(text) if not inside.startswith("{")]


def _doubled_names(text: str) -> list[str]:
    doubled = (inside[1:-1] for inside in _BRACES.findall(text) if inside.startswith("{"))
    return [name for name in doubled if _NAME.fullmatch(name)]


def _is_placeholder(inside: str, known: Collection[str]) -> bool:
    names = _names(inside) if inside == inside.strip() else frozenset()
    return bool(names) and all(name in known for name in names)


def _names(inside: str) -> frozenset[str]:
    if _NAME.fullmatch(inside):  # Also a word of Python's, such as `lambda`.
        return frozenset([inside])
    formula = _formula(inside)
    return formula.names if formula else frozenset()


@functools.lru_cache(maxsize=1024)
def _formula(inside: str) -> Formula | None:
    try:
        return Formula(inside)
    except InputError:
        return None


def _value(inside: str, values: Mapping[str, Any]) -> str:
    if _NAME.fullmatch(inside):
        value = values[inside]
    else:
        value = Formula(inside).evaluate(values)
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # `{cells / ranks}` is for programs that read a whole number.
    return str(value).lower() if isinstance(value, bool) else str(value)
