"""Turning pydantic's errors into sentences with a cause and a suggestion."""

import difflib
import reprlib
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from scalewatch.clusters.settings import Cluster, every_key
from scalewatch.study.document import Location

_A_SLIP = 0.9
"""A key this like one of its section's is misspelt rather than misplaced."""
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "string": "text",
    "bool": "true or false",
    "dict": "keys with values",
    "model": "keys with values",
    "tuple": "a list",
}


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Offers the nearest choice as a question, or else all of them."""
    known = sorted(choices)
    if near := difflib.get_close_matches(word.lower(), known, n=1):
        return f'did you mean "{near[0]}"?'
    return f"choose from {', '.join(known)}" if known else "there are none"


def dotted(location: Location) -> str:
    """Spells a location as `benchmarks[0].params.rows`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).lstrip(".")


def explain(error: ErrorDetails, root: type[BaseModel], data: Any) -> str:
    location, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        return _unknown_key(location, root, data)
    if kind == "missing":
        section = dotted(_as_written(location[:-1], data)) or "the file"
        return f'{section} lacks the key "{location[-1]}"; add it'
    name, given = dotted(_as_written(location, data)) or "the file", reprlib.repr(error["input"])
    if kind == "value_error":
        return f"{name}: {error['msg'].removeprefix('Value error, ')}"
    if kind == "too_short":
        return f"{name} is empty; give at least one value"
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        if isinstance(location[-1], str) and location[-1] in ("bool", "int"):
            expected = "a single value" if location[-1] == "bool" else "a number"  # of a union
        if kind.endswith(("_type", "_parsing", "_from_float")):
            return f"{name} should be {expected}, not {given}"
    return f"{name} {error['msg'].removeprefix('Input ')}, not {given}"


def _as_written(location: Location, data: Any) -> Location:
    """Drops the parts that pydantic adds for unions and for a scalar read as a list."""
    written = []
    for part in location:
        in_mapping = isinstance(data, dict) and part in data
        if in_mapping or (isinstance(data, list) and isinstance(part, int)):
            data = data[part]
            written.append(part)
    return tuple(written)


def _unknown_key(location: Location, root: type[BaseModel], data: Any) -> str:
    root = next(_models(root))
    key, section = str(location[-1]), root
    for part in location[:-1]:
        if part in section.model_fields:
            section = next(_models(section.model_fields[str(part)].annotation), section)
    inside = dotted(_as_written(location[:-1], data))
    unknown = f'unknown key "{key}"' + (f" in {inside}" if inside else "")
    if difflib.get_close_matches(key.lower(), section.model_fields, cutoff=_A_SLIP):
        return f"{unknown}; {suggestion(key, section.model_fields)}"
    for name, field in root.model_fields.items():
        if any(key in model.model_fields for model in _models(field.annotation)):
            return f'{unknown}; it belongs under "{name}"'
    if key in root.model_fields:
        return f"{unknown}; it belongs at the top level"
    return f"{unknown}; {suggestion(key, section.model_fields)}"


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield every_key() if annotation is Cluster else annotation
    for argument in get_args(annotation):
        yield from _models(argument)
