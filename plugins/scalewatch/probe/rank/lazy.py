"""Results that stand for work not yet done, and how each kind is driven to its end."""

from __future__ import annotations

import functools
import itertools
import operator
import warnings
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import suppress
from types import FunctionType, GeneratorType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from scalewatch.probe.errors import ProbeError

# The less a holder is a mere wrapping for results, the less of what it holds is ours to drive:
# a solver may keep an endless stream of batches, a posted receive or a lazy input.
STARTED, DEFERRED, LASTING, AWAITED, STREAMED = range(5)
"""Work that runs by itself; that waits to be asked; a thread or process; a coroutine; a stream."""


class _Work(NamedTuple):
    sort: int
    drive: Callable[[Any], Any]
    is_pending: Callable[[Any], bool] = lambda _: True
    """For a class of which only some objects hold work."""


_ENDLESS = (itertools.count, itertools.cycle, itertools.repeat)
# Handles of work that goes on elsewhere, by their package and class, and the method that waits.
_WAITING = {
    ("concurrent", "Future"): (STARTED, "result"),
    ("distributed", "Future"): (STARTED, "result"),
    ("multiprocessing", "ApplyResult"): (STARTED, "get"),
    ("mpi4py", "Request"): (DEFERRED, "Wait"),
    ("torch", "Work"): (STARTED, "wait"),
    ("torch", "Future"): (STARTED, "wait"),
    ("jaxlib", "ArrayImpl"): (STARTED, "block_until_ready"),
}
# Other libraries' handles, by the method that waits and those of which one must stand beside it.
_CONVENTIONS = {
    "result": {"done", "cancel"},
    "get": {"ready", "is_ready", "done"},
    "synchronize": {"query", "done"},
    **{name: {name} for name in ("block_until_ready", "Wait", "wait")},
}
# An event, a condition, a barrier, MPI's window or a server waits for others, and not for work.
_OF_SIGNALS = {"is_set", "notify", "parties", "Post", "kill"}
_LAZY_NAMES = ("Lazy", "Deferred", "Delayed")
_EVALUATING = ("compute", "collect", "evaluate", "materialize")
_CONTAINERS = (dict, list, tuple, set, frozenset, deque)
_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_MAX_DEPTH = 32
_MAX_OBJECT_DEPTH = 2
_LARGE = 100
_Answer = TypeVar("_Answer")


class Finisher:
    """Finishes the work in the results of one function, wherever it sits in them."""

    def __init__(self, up_to: int = STREAMED) -> None:
        self.finished: dict[type, None] = {}
        """The classes whose work it has finished."""
        self._up_to = up_to
        self._found = self._visited = 0
        self._seen: set[int] = set()
        self._barren: set[tuple[int, ...]] = set()

    def finish(self, result: Any) -> Any:
        """Does the work, and returns the result with each coroutine's value in its place."""
        try:
            return self._walk(result, self._up_to, (), 0)
        finally:
            self._seen.clear()

    def _walk(self, value: Any, up_to: int, place: tuple[int, ...], objects: int) -> Any:
        kind: type = type(value)
        if work := _work_of(kind):
            if work.sort > up_to or not work.is_pending(value):
                return value
            self._found += 1
            self.finished[kind] = None
            outcome = work.drive(value)
            return outcome if work.sort >= AWAITED else value
        if (allowed := _allowed_in(kind)) is None or id(value) in self._seen:
            return value
        objects += allowed == STARTED
        if objects > _MAX_OBJECT_DEPTH or len(place) > _MAX_DEPTH or place in self._barren:
            return value
        self._seen.add(id(value))
        found, visited, parts = self._found, self._visited, _parts(value)
        self._visited += len(parts)
        if not _PLAIN.issuperset(map(type, parts)):
            up_to, parts = min(up_to, allowed), list(parts)
            done = [self._walk(each, up_to, (*place, n), objects) for n, each in enumerate(parts)]
            if not all(map(operator.is_, done, parts)):
                return _rebuilt(value, done)
        # Large data beside pending work is searched once, or the search would be what is timed.
        if place and self._found == found and self._visited - visited > _LARGE:
            self._barren.add(place)
        return value


def _per_class(function: Callable[[type], _Answer]) -> Callable[[type], _Answer]:
    """Caches by the class. mypy does not take a class for hashable."""
    return functools.cache(function)


def is_stream(result: Any) -> bool:
    work = _work_of(type(result))
    return work is not None and work.sort == STREAMED


def is_used_up(result: Any) -> bool:
    """Says whether finishing it, or its first item, leaves nothing for the caller to drive."""
    first = result[0] if type(result) in (list, tuple) and result else result
    work = _work_of(type(first))
    return work is not None and work.sort >= AWAITED


def stream_again(stream: Any, call: Callable[[], Any]) -> Any:
    """Stands for a stream that was exhausted.

    Keeping its items would add to the peak of memory. They come from a further call instead,
    made only if the benchmark asks for them.
    """
    return _again_async(call) if isinstance(stream, AsyncIterator) else _again(call)


@_per_class
def _work_of(kind: type) -> _Work | None:
    for base in kind.__mro__:
        if known := _WAITING.get((str(base.__module__).partition(".")[0], base.__name__)):
            return _Work(known[0], operator.methodcaller(known[1]))
    if issubclass(kind, Awaitable):
        return _Work(AWAITED, _await)
    if issubclass(kind, AsyncIterator):
        return _Work(STREAMED, _exhaust_async)
    if issubclass(kind, Iterator) and kind not in _ENDLESS:
        # A file or a cursor can be iterated too, but is a result in its own right.
        names = {name for name in dir(kind) if not name.startswith("_")}
        if kind is GeneratorType or names <= {"next", "close", "from_iterable"}:
            return _Work(STREAMED, _exhaust)
    return _by_convention(kind)


def _by_convention(kind: type) -> _Work | None:
    """Recognises a handle of a library that is not listed, by the names of its methods."""
    names = set(dir(kind))
    if issubclass(kind, type):
        return None
    if {"__dask_graph__", "compute"} <= names:  # One of xarray's may hold NumPy's arrays.
        return _Work(DEFERRED, lambda x: x.compute(), lambda x: x.__dask_graph__() is not None)
    if {"join", "is_alive", "daemon"} <= names:
        return _Work(LASTING, lambda x: x.join(), lambda x: not x.daemon and x.ident is not None)
    if {"wait", "poll", "communicate"} <= names:  # One with a pipe may be waiting for its caller.
        return _Work(LASTING, lambda x: x.wait(), lambda x: not (x.stdin or x.stdout or x.stderr))
    ways = [method for method, beside in _CONVENTIONS.items() if names & beside]
    if any(word in base.__name__ for base in kind.__mro__ for word in _LAZY_NAMES):
        ways += _EVALUATING
    for method in () if names & _OF_SIGNALS else ways:
        if method in names and _needs_no_arguments(getattr(kind, method, None)):
            return _Work(DEFERRED, operator.methodcaller(method))
    return None


def _needs_no_arguments(method: Any) -> bool:
    import inspect

    try:
        inspect.signature(method).bind("self")
    except TypeError:
        return False
    except ValueError:  # A compiled one tells only in its docstring, if at all.
        first = (method.__doc__ or "").partition("\n")[0]
        return first.count(",") <= first.count("=")
    return not inspect.iscoroutinefunction(method)


@_per_class
def _allowed_in(kind: type) -> int | None:
    """Gives the last sort of work that is finished within such a holder, or None for no holder."""
    if issubclass(kind, _CONTAINERS):
        return STREAMED
    if kind in _PLAIN or issubclass(kind, (type, ModuleType, FunctionType)):
        return None
    if kind is SimpleNamespace or {"__dataclass_fields__", "__attrs_attrs__"} & set(dir(kind)):
        return DEFERRED
    return STARTED if kind.__dictoffset__ or _slots(kind) else None


@_per_class
def _slots(kind: type) -> list[Any]:
    own = (vars(base).values() for base in kind.__mro__ if "__slots__" in vars(base))
    return [each for values in own for each in values if type(each) is MemberDescriptorType]


def _parts(holder: Any) -> Collection[Any]:
    """Lists what it holds, without running any code of its class."""
    kind: type = type(holder)
    if issubclass(kind, dict):
        return dict.values(holder)
    if kind in _CONTAINERS:
        return holder  # type: ignore[no-any-return]
    if base := next((each for each in _CONTAINERS if issubclass(kind, each)), None):
        return list(base.__iter__(holder))
    parts = []
    with suppress(AttributeError):
        parts += object.__getattribute__(holder, "__dict__").values()
    for slot in _slots(kind):
        with suppress(AttributeError):
            parts.append(slot.__get__(holder))
    return parts


def _rebuilt(holder: Any, parts: list[Any]) -> Any:
    if type(holder) is dict:
        return dict(zip(holder, parts))
    if type(holder) in (list, tuple):
        return type(holder)(parts)
    return holder._make(parts) if hasattr(holder, "_make") else holder


def _exhaust(items: Iterator[Any]) -> None:
    deque(map(_finish_item, items) if isinstance(items, map) else items, maxlen=0)


def _finish_item(item: Any) -> None:
    if (work := _work_of(type(item))) and work.is_pending(item):
        work.drive(item)


def _exhaust_async(items: AsyncIterator[Any]) -> None:
    async def exhaust() -> None:
        async for _ in items:
            pass

    _await(exhaust())


def _again(call: Callable[[], Any]) -> Iterator[Any]:
    yield from call()


async def _again_async(call: Callable[[], Any]) -> AsyncIterator[Any]:
    async for item in call():
        yield item


def _await(awaitable: Any) -> Any:
    import asyncio

    if asyncio._get_running_loop():
        raise ProbeError(
            "an async function cannot be timed while an event loop is running; "
            "call benchmark(function) from a plain def"
        )
    loop = awaitable.get_loop() if asyncio.isfuture(awaitable) else _event_loop()
    return loop.run_until_complete(awaitable)


@functools.cache
def _own_loop() -> Any:
    import asyncio

    return asyncio.new_event_loop()


def _event_loop() -> Any:
    """Prefers the benchmark's loop, to which its connections and queues are bound."""
    import asyncio

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            loop = asyncio.get_event_loop()
    except RuntimeError:
        return _own_loop()
    return _own_loop() if loop.is_closed() else loop
