"""The valid configurations, held as a small integer for each parameter."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalewatch.model.errors import InputError
from scalewatch.study.formula import Formula

MAX_CONFIGURATIONS = 500_000
MAX_EXAMINED = 30_000_000
"""Combinations that may be tested against the restrictions on the way."""
_CHUNK = 100_000

Codes = NDArray[np.int32]
Configuration = dict[str, Any]


@dataclass(frozen=True)
class Space:
    values: dict[str, list[Any]]
    """The values of each parameter. Numbers ascend."""
    codes: Codes
    """A row for each parameter and a column for each configuration: indexes into `values`."""

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def __getitem__(self, index: int) -> Configuration:
        pairs = zip(self.values.items(), self.codes[:, index], strict=True)
        return {name: values[code] for (name, values), code in pairs}

    def index(self, configuration: Mapping[str, Any]) -> int:
        codes = [
            [*map(_identity, values)].index(_identity(configuration[name]))
            for name, values in self.values.items()
        ]
        return int((self.codes == np.array(codes)[:, None]).all(axis=0).argmax())

    def variants(self, index: int, free: Sequence[str]) -> list[int]:
        """Lists the configurations that differ from this one in the `free` parameters at most."""
        fixed = self.codes[[name not in free for name in self.values]]
        return [*map(int, np.flatnonzero((fixed == fixed[:, [index]]).all(axis=0)))]

    def subset(self, indexes: Sequence[int]) -> "Space":
        return Space(self.values, self.codes[:, indexes])


def is_numeric(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Real) for value in values)


def space_of(configurations: Sequence[Mapping[str, Any]]) -> Space:
    """Makes a space of configurations, in their order. A parameter that one lacks is None."""
    _check_size(len(configurations))
    if not configurations:
        raise InputError("there are no configurations to search")
    if not all(isinstance(each, Mapping) for each in configurations):
        raise InputError("each candidate must be a dict from parameter names to values")
    names = dict.fromkeys(name for each in configurations for name in each)
    values, codes = {}, np.empty((len(names), len(configurations)), np.int32)
    for row, name in enumerate(names):
        column = [each.get(name) for each in configurations]
        plain = set(map(type, column)) <= {int, str, bool}
        values[name] = _distinct(list(dict.fromkeys(column)) if plain else column)
        code_of = {_identity(value): code for code, value in enumerate(values[name])}
        codes[row] = [code_of[key] for key in (column if plain else map(_identity, column))]
    return Space(values, codes)


def build_space(
    params: Mapping[str, Sequence[Any]],
    restrictions: Sequence[str] = (),
    constants: Mapping[str, Any] | None = None,
) -> Space:
    """Builds every combination that meets the restrictions, which may also name the constants."""
    formulas = [Formula(text) for text in restrictions]
    # Each restriction prunes as soon as its parameters are chosen, so those go first.
    restricted = [name for each in formulas for name in params if name in each.names]
    ordered = {name: _distinct(params[name]) for name in (*restricted, *params)}
    builder = _SpaceBuilder(ordered, formulas, constants or {})
    chunks, count = [], 0
    for chunk in builder.extend(np.empty((0, 1), np.int32)):
        chunks.append(chunk)
        _check_size(count := count + chunk.shape[1])
    if not chunks:
        raise InputError(f'no configuration is left after the restriction "{builder.emptied_by}"')
    codes = np.concatenate(chunks, axis=1)[[list(ordered).index(name) for name in params]]
    return Space({name: ordered[name] for name in params}, codes)


class _SpaceBuilder:
    """Adds one parameter after another, depth first, so that memory stays bounded."""

    def __init__(
        self, values: dict[str, list[Any]], formulas: list[Formula], constants: Mapping[str, Any]
    ) -> None:
        self.names = list(values)
        # Floats, since whole numbers overflow silently and make `x % 0 == 0` true.
        self.columns = [
            np.array(each, float if is_numeric(each) else object) for each in values.values()
        ]
        self.constants = constants
        self.due: list[list[Formula]] = [[] for _ in values]
        for formula in formulas:
            rows = [row for row, name in enumerate(values) if name in formula.names]
            self.due[max(rows, default=0)].append(formula)
        self.examined = 0
        self.emptied_by = ""

    def extend(self, partial: Codes) -> Iterator[Codes]:
        depth = len(partial)
        if depth == len(self.names):
            yield partial
            return
        choices = np.arange(len(self.columns[depth]), dtype=np.int32)
        stride = max(1, _CHUNK // max(1, len(choices)))
        for start in range(0, partial.shape[1], stride):
            some = partial[:, start : start + stride]
            grown = np.vstack([some.repeat(len(choices), axis=1), np.tile(choices, some.shape[1])])
            self._count(grown.shape[1])
            for formula in self.due[depth]:
                if grown.size and not (grown := grown[:, self._holds(formula, grown)]).size:
                    self.emptied_by = formula.text
            if grown.size:
                yield from self.extend(grown)

    def _count(self, combinations: int) -> None:
        self.examined += combinations
        if self.examined > MAX_EXAMINED:
            raise InputError(
                f"the restrictions would have to be tested on more than {MAX_EXAMINED:,} "
                "combinations, which is the limit; give the parameters fewer values"
            )

    def _holds(self, formula: Formula, codes: Codes) -> NDArray[np.bool_]:
        columns = {
            name: self.columns[row][codes[row]]
            for row, name in enumerate(self.names)
            if name in formula.names
        }
        with np.errstate(all="ignore"):
            known = {**self.constants, **dict.fromkeys(self.names), **columns}
            holds = np.asarray(formula.evaluate(known))
        if holds.dtype != bool:
            raise InputError(
                f'the restriction "{formula.text}" is not a condition; '
                "compare it with something, as in a % b == 0"
            )
        return np.broadcast_to(holds, codes.shape[1])


def _check_size(count: int) -> None:
    if count > MAX_CONFIGURATIONS:
        raise InputError(
            f"the space has more than {MAX_CONFIGURATIONS:,} valid configurations, which is the "
            "limit; give the parameters fewer values, or add restrictions"
        )


def _identity(value: Any) -> Hashable:
    return value if isinstance(value, int | str | float) and value == value else (repr(value),)


def _distinct(column: Sequence[Any]) -> list[Any]:
    values = list({_identity(value): value for value in column}.values())
    return sorted(values) if is_numeric(values) else values
