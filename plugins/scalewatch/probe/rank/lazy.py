"""Results that stand for work not yet done, and how each kind is driven to its end."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from types import GeneratorType
from typing import Any

from scalewatch.probe.errors import ProbeError

Driver = Callable[[Any], Any]

_ENDLESS = (itertools.count, itertools.cycle, itertools.repeat)
# Handles of work that goes on elsewhere, by their package and class, and the method that waits.
_WAITING = {
    ("concurrent", "Future"): "result",
    ("distributed", "Future"): "result",
    ("multiprocessing", "ApplyResult"): "get",
    ("mpi4py", "Request"): "Wait",
    ("torch", "Work"): "wait",
    ("torch", "Future"): "wait",
    ("jaxlib", "ArrayImpl"): "block_until_ready",
    ("dask", "DaskMethodsMixin"): "compute",
}
_drivers: dict[type, Driver | None] = {}


def driver_of(result: Any) -> Driver | None:
    """Returns what finishes the work behind such a result, or None if it is done."""
    kind = type(result)
    if kind in (list, tuple):
        return _finish_each if result and _driver_of_class(type(result[0])) else None
    return _driver_of_class(kind)


def finish(result: Any) -> Any:
    """Does the work that a result stands for, and returns its outcome."""
    driver = driver_of(result)
    return driver(result) if driver else result


def is_used_up(result: Any) -> bool:
    """Says whether finishing it leaves nothing for the caller to drive."""
    if driver_of(result) is _finish_each:
        return is_used_up(result[0])
    return driver_of(result) in (_await, _exhaust, _exhaust_async)


def finish_keeping(result: Any, call: Callable[[], Any]) -> Any:
    """Finishes the work, and returns what the benchmark can check it by.

    Keeping a stream's items would add to the peak of memory. They come from a further call
    instead, made only if the benchmark asks for them.
    """
    driver, outcome = driver_of(result), finish(result)
    if driver is _exhaust:
        return _again(call)
    if driver is _exhaust_async:
        return _again_async(call)
    return outcome if is_used_up(result) else result


def _driver_of_class(kind: type) -> Driver | None:
    if kind not in _drivers:
        _drivers[kind] = _choose(kind)
    return _drivers[kind]


def _choose(kind: type) -> Driver | None:
    for base in kind.__mro__:
        if method := _WAITING.get((str(base.__module__).partition(".")[0], base.__name__)):
            return lambda handle: getattr(handle, method)()
    if issubclass(kind, Awaitable):
        return _await
    if issubclass(kind, AsyncIterator):
        return _exhaust_async
    if issubclass(kind, Iterator) and kind not in _ENDLESS:
        # A file or a cursor can be iterated too, but is a result in its own right.
        names = {name for name in dir(kind) if not name.startswith("_")}
        if kind is GeneratorType or names <= {"next", "close", "from_iterable"}:
            return _exhaust
    return None


def _finish_each(results: list[Any] | tuple[Any, ...]) -> Any:
    return type(results)(map(finish, results))


def _exhaust(items: Iterator[Any]) -> None:
    deque(map(finish, items) if isinstance(items, map) else items, maxlen=0)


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
