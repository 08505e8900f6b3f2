"""Arithmetic and conditions written in a study file, evaluated without `eval`."""

import ast
import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from scalewatch.model.errors import InputError

MAX_LENGTH = 1000
MAX_DEPTH = 100
_LARGEST_WHOLE_POWER = 2**62


def _is_column(value: Any) -> bool:
    return getattr(value, "ndim", 0) > 0


def _power(base: Any, exponent: Any) -> Any:
    # In floats, so that 9**9**9 overflows at once and does not run for ever.
    if _is_column(base) or _is_column(exponent):
        return (base * 1.0) ** exponent
    result = math.pow(base, exponent)
    whole = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return base**exponent if whole and abs(result) < _LARGEST_WHOLE_POWER else result


_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: lambda value: value == 0,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# Each function for numbers, and numpy's name of it for columns.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], str]] = {
    "abs": (abs, "abs"),
    "round": (round, "round"),
    "min": (min, "minimum"),
    "max": (max, "maximum"),
    **{
        name: (getattr(math, name), name)
        for name in ("sqrt", "exp", "log", "log2", "log10", "ceil", "floor")
    },
}
_SYNTAX = (
    *(ast.Constant, ast.Name, ast.Load, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call),
    *(ast.BoolOp, ast.And, ast.Or),
    *_ARITHMETIC,
    *_COMPARISONS,
)


class Formula:
    """An expression of numbers, names, + - * / // % **, comparisons, and, or, not and functions."""

    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > MAX_LENGTH:
            raise InputError(f"a formula may have {MAX_LENGTH} characters; this has {len(text)}")
        try:
            self._tree = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._problem(getattr(error, "msg", "it cannot be read")) from None
        self.names = frozenset(self._check(self._tree, depth=0))

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Computes the result for numbers, or for numpy columns row by row."""
        if unknown := self.names - values.keys():
            raise self._problem(f'"{min(unknown)}" is not one of {", ".join(sorted(values))}')
        try:
            return _evaluate(self._tree, values)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise self._problem(str(error)) from None

    def _check(self, node: ast.AST, depth: int) -> set[str]:
        """Refuse what is not allowed, and return the names used."""
        if depth > MAX_DEPTH:
            raise self._problem(f"it is nested more than {MAX_DEPTH} deep")
        if not isinstance(node, _SYNTAX):
            if isinstance(node, ast.BitXor):
                raise self._problem("write ** for a power, not ^")
            raise self._problem("only arithmetic, comparisons, and, or and not are allowed")
        if isinstance(node, ast.Name):
            return {node.id}
        children: list[Any] = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call):
            name = ast.unparse(children.pop(0))
            if name not in _FUNCTIONS:
                raise self._problem(f"{name} is not one of the functions {', '.join(_FUNCTIONS)}")
            if not children or (len(children) > 1) != (name in ("min", "max")):
                raise self._problem(f"{name} has the wrong number of arguments")
        return {name for child in children for name in self._check(child, depth + 1)}

    def _problem(self, cause: str) -> InputError:
        return InputError(f'in the formula "{self.text}": {cause}')


def _evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return values[name]
        case ast.UnaryOp(op, operand):
            return _ARITHMETIC[type(op)](_number(operand, values))
        case ast.BinOp(left, op, right):
            return _ARITHMETIC[type(op)](_number(left, values), _number(right, values))
        case ast.Compare(left, ops, others):
            sides = [_evaluate(side, values) for side in (left, *others)]
            holds = (_COMPARISONS[type(op)](*sides[at : at + 2]) for at, op in enumerate(ops))
            return functools.reduce(operator.and_, holds)
        case ast.BoolOp(op, operands):
            return _connect(isinstance(op, ast.And), operands, values)
        case ast.Call(ast.Name(name), arguments):
            return _call(name, [_number(argument, values) for argument in arguments])
    raise AssertionError(node)


def _number(node: ast.expr, values: Mapping[str, Any]) -> Any:
    value = _evaluate(node, values)
    for item in value if getattr(value, "dtype", None) == "object" else [value]:
        if isinstance(item, str | bytes):
            raise TypeError(f"{ast.unparse(node)} is text, not a number")
    return value


def _connect(conjunction: bool, operands: list[ast.expr], values: Mapping[str, Any]) -> Any:
    result: Any = conjunction
    for operand in operands:
        holds = _evaluate(operand, values) != 0
        result = result & holds if conjunction else result | holds
        if not _is_column(result) and result != conjunction:
            break
    return result


def _call(name: str, arguments: list[Any]) -> Any:
    function, numpy_name = _FUNCTIONS[name]
    if not any(map(_is_column, arguments)):
        return function(*arguments)
    import numpy as np

    function = getattr(np, numpy_name)
    return functools.reduce(function, arguments) if len(arguments) > 1 else function(*arguments)


def _parses(text: str) -> str:
    try:
        Formula(text)
    except InputError as error:
        raise ValueError(str(error)) from None
    return text


FormulaText = Annotated[str, AfterValidator(_parses)]
