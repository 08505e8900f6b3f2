"""From pytest's tests to cases: a name, parameters, and a selector that finds the test again."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest import Item

# Starts the selector of a test that shares its name. Measured alone, it cannot see its namesake.
_BY_FULL_NAME = "./"


def identify(tests: Sequence[Item], from_study: Collection[str]) -> list[dict[str, Any]]:
    """Names each test as `import` does: with file and class only where two share a name."""
    functions = Counter(function.rpartition("::")[2] for function in set(map(_function, tests)))
    plain = [_params(test, from_study, plain_only=True) for test in tests]
    twins = Counter((_function(test), repr(params)) for test, params in zip(tests, plain))
    identities = []
    for test, params in zip(tests, plain):
        name, selector = _function(test).rpartition("::")[2], test.nodeid
        if functions[name] > 1:
            name, selector = _function(test), _BY_FULL_NAME + selector
        # The text of an object holds its address, so pytest's id stands in for it.
        has_objects = len(params) < len(_params(test, from_study, plain_only=False))
        if has_objects or twins[_function(test), repr(params)] > 1:
            params = {**params, "id": test.name.partition("[")[2][:-1]}
        identities.append({"name": name, "params": params, "selector": selector})
    return identities


def select(
    tests: Sequence[Item], from_study: Collection[str], selector: str
) -> tuple[Item, dict[str, Any]] | None:
    for test, identity in zip(tests, identify(tests, from_study)):
        if test.nodeid == selector.removeprefix(_BY_FULL_NAME):
            name = _function(test) if selector.startswith(_BY_FULL_NAME) else identity["name"]
            return test, {**identity, "name": name, "selector": selector}
    return None


def _function(test: Item) -> str:
    return test.nodeid.removesuffix(test.name) + test.name.partition("[")[0]


def _params(test: Item, from_study: Collection[str], *, plain_only: bool) -> dict[str, Any]:
    given = getattr(getattr(test, "callspec", None), "params", {})
    return {
        name: value
        for name, value in given.items()
        if name not in from_study and (_is_plain(value) or not plain_only)
    }


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return len(value) <= 16 and all(map(_is_plain, value))
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (int, bool) or (type(value) is str and len(value) <= 200)
