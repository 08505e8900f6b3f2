"""A test's parameters as part of a series' key, which must not depend on place or process."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

_ADDRESS = re.compile(r"(?: at)? 0x[0-9a-fA-F]{6,}")
_LONGEST_TEXT = 60
_DEEPEST = 6


def is_plain(value: Any) -> bool:
    """Says whether a value can stand in a key as it is."""
    if type(value) in (list, tuple):
        return len(value) <= 16 and all(map(is_plain, value))
    if type(value) is float:
        return math.isfinite(value)
    if type(value) is str:
        return len(value) <= 200 and not _ADDRESS.search(value)
    return value is None or type(value) in (int, bool)


def unwrapped(value: Any) -> Any:
    """Replaces NumPy's scalars with Python's."""
    if type(value) in (list, tuple) and len(value) <= 16:
        return type(value)(map(unwrapped, value))
    is_scalar = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return value.item() if is_scalar else value


def is_lasting(test_id: str, params: Mapping[str, Any]) -> bool:
    """Says whether pytest's id names the values, and not their place in a list or in memory."""
    if _ADDRESS.search(test_id) or "<lambda>" in test_id:
        return False
    # pytest numbers an object after its parameter, and functions that share a name after that.
    numbered = [name for name, value in params.items() if not isinstance(value, str)]
    numbered += [str(each.__name__) for each in params.values() if hasattr(each, "__name__")]
    return not any(re.search(rf"(^|-){re.escape(name)}_?\d+($|-)", test_id) for name in numbered)


def id_of(params: Mapping[str, Any], *, exact: bool = True) -> str:
    """Makes an id from the values. Unless `exact`, it goes only by their types and shapes."""
    texts = (_describe(unwrapped(value), exact, 0) for value in params.values())
    return "-".join(map(_shortened, texts))


def _shortened(text: str) -> str:
    text = " ".join(_ADDRESS.sub("", text).split())
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[: _LONGEST_TEXT - 10]} #{_digest(text.encode(errors='replace'))}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def _describe(value: Any, exact: bool, depth: int) -> str:
    kind = type(value).__name__
    if is_plain(value):
        return value if isinstance(value, str) and not depth else repr(value)
    if isinstance(value, type):
        return value.__qualname__
    # The text of an array leaves out its middle, and that of a distributed one is a collective.
    if isinstance(getattr(value, "shape", None), tuple):
        layout = f"{kind} {'x'.join(map(str, value.shape))} {getattr(value, 'dtype', '')}".strip()
        return layout + (_content(value) if exact else "")
    if not exact or depth > _DEEPEST:
        return kind
    inner = partial(_describe, exact=exact, depth=depth + 1)
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{inner(k)}: {inner(v)}" for k, v in value.items())) + "}"
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(inner, value))) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(inner, value)) + "]"
    return _describe_object(value, inner)


def _describe_object(value: Any, inner: Callable[[Any], str]) -> str:
    if isinstance(value, partial):
        return inner(value.func) + inner([*value.args, value.keywords])
    if code := getattr(value, "__code__", None):
        bound = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [*bound, *(value.__defaults__ or ())]
        if value.__name__ == "<lambda>":
            parts += [code.co_code, code.co_consts, code.co_names]
        suffix = f" #{_digest(_ADDRESS.sub('', inner(parts)).encode())}" if parts else ""
        return f"{value.__module__}.{value.__qualname__}{suffix}"
    if hasattr(value, "co_code"):  # Its text holds the job's folder.
        return inner([value.co_code, value.co_consts, value.co_names])
    if not any("__repr__" in vars(base) for base in type(value).__mro__[:-1]):
        names = getattr(value, "__dict__", None) or getattr(value, "__slots__", ())
        public = [name for name in names if not name.startswith("_")] or names
        return type(value).__name__ + inner({name: getattr(value, name, None) for name in public})
    return repr(value)


def _content(array: Any) -> str:
    with suppress(Exception):  # Such as a sparse matrix, which then goes by its shape.
        if type(array).__module__.startswith("torch"):
            array = array.detach().cpu().numpy()
        elif hasattr(array, "to_numpy"):
            array = array.to_numpy()
        content = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
        return f" #{_digest(content)}"
    return ""
