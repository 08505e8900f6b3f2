"""From pytest's tests to cases: a name, parameters, and a selector that finds the test again."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scalewatch.probe.masking import Mask
from scalewatch.probe.parameters import id_of, is_lasting, is_plain, unwrapped

if TYPE_CHECKING:
    from pytest import Item

# Starts the selector of a test that shares its name. Measured alone, it cannot see its namesake.
_BY_FULL_NAME = "./"
# Parts a selector from its rough form. pytest's ids have no tabs.
_OR_ELSE = "\t"


@dataclass(frozen=True)
class _Case:
    test: Item
    params: dict[str, Any]
    selector: str

    def identity(self, *, by_full_name: bool) -> dict[str, Any]:
        function = _function(self.test)
        return {
            "name": function if by_full_name else function.rpartition("::")[2],
            "params": self.params,
            "selector": _BY_FULL_NAME * by_full_name + self.selector,
            "node_id": self.test.nodeid,
        }


def identify(tests: Sequence[Item], from_study: Collection[str]) -> list[dict[str, Any]]:
    """Names each test, with file and class only where two share a name."""
    functions = Counter(function.rpartition("::")[2] for function in set(map(_function, tests)))
    identities = []
    for case, rough in zip(_cases(tests, from_study), _cases(tests, from_study, exact=False)):
        identity = case.identity(by_full_name=functions[_function(case.test).split("::")[-1]] > 1)
        if rough.selector != case.selector:
            identity["selector"] += _OR_ELSE + rough.selector
        identities.append(identity)
    return identities


def alike_on_all_ranks(selector: str) -> str:
    """Returns the part of a selector that holds also where ranks have different random data."""
    return selector.rpartition(_OR_ELSE)[2]


def select(
    tests: Sequence[Item], from_study: Collection[str], selector: str
) -> tuple[Item, dict[str, Any]] | None:
    """Finds a test by its values, or else, where they differ in each process, by their shapes."""
    wanted = selector.removeprefix(_BY_FULL_NAME).split(_OR_ELSE)
    exact = _cases(tests, from_study)
    found = [case for case in exact if case.selector == wanted[0]]
    found += [c for c in _cases(tests, from_study, exact=False) if c.selector == wanted[-1]]
    found += [case for case in exact if case.test.nodeid == wanted[0]]
    if not found:
        return None
    return found[0].test, found[0].identity(by_full_name=selector.startswith(_BY_FULL_NAME))


def _cases(tests: Sequence[Item], from_study: Collection[str], exact: bool = True) -> list[_Case]:
    seen: Counter[str] = Counter()
    drafts, mask = [], Mask(os.environ.items())
    for test in tests:
        given = getattr(getattr(test, "callspec", None), "params", {})
        given = {name: value for name, value in given.items() if name not in from_study}
        test_id, selector = test.name.partition("[")[2][:-1], test.nodeid
        # A suite may take a parameter from a variable, such as a database's address.
        secret = {n: own for n, v in given.items() if (own := _masked(v, mask)) is not v}
        if secret or mask(test_id) != test_id or not is_lasting(test_id, given):
            given = {**given, **secret}
            test_id = mask(id_of(given, exact=exact))
            seen[key := f"{_function(test)}[{test_id}]"] += 1
            test_id += f" ({seen[key]})" if seen[key] > 1 else ""
            selector = f"{_function(test)}[{test_id}]"
            given = {name: unwrapped(value) for name, value in given.items()}
        plain = {name: value for name, value in given.items() if is_plain(value)}
        drafts.append((_Case(test, plain, selector), test_id, len(plain) < len(given)))
    twins = Counter((_function(case.test), repr(case.params)) for case, _, _ in drafts)
    for case, test_id, has_objects in drafts:
        if has_objects or twins[_function(case.test), repr(case.params)] > 1:
            case.params["id"] = test_id
    return [case for case, _, _ in drafts]


def _masked(value: Any, mask: Mask) -> Any:
    """Returns the very same value, unless it can stand in a key and holds a secret."""
    if not is_plain(value) or mask(repr(value)) == repr(value):
        return value
    if type(value) in (list, tuple):
        return [_masked(each, mask) for each in value]
    return mask(str(value))


def _function(test: Item) -> str:
    return test.nodeid.removesuffix(test.name) + test.name.partition("[")[0]
