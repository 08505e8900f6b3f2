"""Work, memory and time that a benchmark could keep from the probe."""

from importlib.util import find_spec

import pytest

from support.needs import missing
from support.probe_jobs import figures

pytestmark = pytest.mark.slow

LAZY = """
    import asyncio, concurrent.futures, itertools, multiprocessing.pool, types
    import subprocess, threading

    def nap(*_):
        time.sleep(0.01)
        return 7

    async def coroutine():
        await asyncio.sleep(0.01)
        return 7

    def generator():
        yield nap()

    async def stream():
        yield await coroutine()

    class Awaitable:
        def __await__(self):
            return coroutine().__await__()

    class Iterator:
        def __iter__(self):
            return self

        def __next__(self):
            nap()
            raise StopIteration

    class Handle:
        __slots__ = ("_future", "batches")

        def __init__(self, future):
            self._future, self.batches = future, (n for n in itertools.count())

    def unknown(name, **methods):
        return type(name, (), methods)

    def started(thread):
        thread.start()
        return thread

    def case(benchmark, kind, pedantic):
        loop = asyncio.new_event_loop()
        threads, pool = concurrent.futures.ThreadPoolExecutor(), multiprocessing.pool.ThreadPool(1)
        function, check = {
            "coroutine": (coroutine, lambda result: result == 7),
            "wrapped": (lambda: coroutine(), lambda result: result == 7),
            "awaitable": (Awaitable, lambda result: result == 7),
            "task": (lambda: loop.create_task(coroutine()), lambda result: result == 7),
            "generator": (generator, lambda result: list(result) == [7]),
            "stream": (stream, lambda result: hasattr(result, "__anext__")),
            "map": (lambda: map(nap, [1]), lambda result: list(result) == [7]),
            "iterator": (Iterator, lambda result: list(result) == []),
            "future": (lambda: threads.submit(nap), lambda result: result.result() == 7),
            "futures": (lambda: [threads.submit(nap)], lambda result: result[0].done()),
            "beside": (lambda: (1, {"a": coroutine()}), lambda result: result == (1, {"a": 7})),
            "record": (lambda: types.SimpleNamespace(a=[0, threads.submit(nap)]), bool),
            "object": (lambda: Handle(threads.submit(nap)), lambda own: next(own.batches) == 0),
            "pool": (lambda: pool.apply_async(nap), lambda result: result.get() == 7),
            "waits": (unknown("Ticket", wait=nap), bool),
            "promise": (unknown("Promise", result=nap, done=bool), bool),
            "query": (unknown("LazyFrame", collect=nap), bool),
            "chunks": (unknown("Array", compute=nap, __dask_graph__=lambda _: {}), bool),
            "thread": (lambda: started(threading.Thread(target=nap)), bool),
            "process": (lambda: subprocess.Popen(["sleep", "0.01"]), bool),
            "event": (lambda: nap() and threading.Event(), lambda event: not event.is_set()),
            "metric": (lambda: nap() and unknown("Sum", compute=sys.exit, result=sys.exit)(), bool),
            "endless": (lambda: itertools.count(nap()), lambda result: next(result) == 7),
            "file": (lambda: nap() and open(__file__), lambda result: result.read(6) == "import"),
        }[kind]
        result = benchmark.pedantic(function, iterations=3) if pedantic else benchmark(function)
        assert check(result)
"""
KINDS = "coroutine wrapped awaitable task generator stream map iterator future futures pool"


def test_work_that_is_done_only_when_driven_is_driven(one):
    unlisted = ["waits", "promise", "query", "chunks", "thread", "process", "event", "metric"]
    kinds = [*KINDS.split(), *unlisted, "beside", "record", "object", "endless", "file"]
    calls = [{"kind": kind, "pedantic": pedantic} for kind in kinds for pedantic in (False, True)]
    cases = one.function(LAZY, calls=calls, rounds=1).run()
    for call, case in zip(calls, cases, strict=True):
        assert figures(case)["time"].value >= 0.01, call
    assert figures(cases[0])["time"].source == "waited for coroutine"
    assert figures(cases[-1])["time"].source is None


def test_a_call_that_compiles_late_is_warm_up(one):
    source = """
        def case(benchmark, pauses):
            left = iter(pauses)
            benchmark(lambda: time.sleep(next(left, 0.005)))
            assert benchmark.stats["q1"] <= benchmark.stats["median"] <= benchmark.stats["q3"]
    """
    calls = [{"pauses": pauses} for pauses in ([0.01, 0.6], [0.01, 0.01, 0.6], [0.9, 0.6])]
    for case in one.function(source, calls=calls, max_time=0.1).run():
        assert max(figures(case)["time"].samples) < 0.6


def test_lazy_work_that_cannot_be_driven_is_refused(one):
    one.function(
        """
        async def idle(): ...
        async def case(benchmark):
            benchmark(idle)
        """
    )
    one.write("main.py", "import perun\n@perun.monitor()\ndef rows(): yield\nlist(rows() or [])")
    in_loop, monitored = one.add("perun", "main.py").run()
    assert "while an event loop is running" in in_loop.error
    assert "rows returns a generator" in monitored.error


def test_the_memory_of_descendants_counts_for_their_case_only(one):
    source = """
        import subprocess
        FILL = [sys.executable, "-c", "x = b'x' * 80_000_000; print(flush=True); input()"]

        def case(benchmark, kind):
            if kind == "grandchild":
                command = ["sh", "-c", 'echo | "$@"; true', "sh", *FILL]
                benchmark.pedantic(subprocess.run, [command])
                return
            workers = [subprocess.Popen(FILL, stdin=-1, stdout=-1) for _ in range(kind)]
            benchmark.pedantic(lambda: [worker.stdout.readline() for worker in workers])
            case.workers = workers
    """
    calls = [{"kind": kind} for kind in ("grandchild", 0, 2)]
    grandchild, none, two = (
        figures(case)["memory"].value for case in one.function(source, calls=calls).run()
    )
    assert none < 80e6 < grandchild < 160e6 < two


@pytest.mark.parametrize(
    "patch",
    [
        "mock.patch.multiple(time, perf_counter=lambda: 1, monotonic=lambda: 1, time=lambda: 1)",
        "freezegun.freeze_time('2001-01-01')",
        "time_machine.travel(1e9, tick=False)",
    ],
)
def test_a_benchmark_that_patches_the_clock_does_not_stop_ours(one, patch):
    if not all(map(find_spec, ["freezegun", "time_machine"])):
        missing("freezegun and time-machine are not installed")
    source = f"""
        from unittest import mock
        import freezegun, time_machine

        def case(benchmark):
            with {patch}:
                benchmark(time.sleep, 0.002)
    """
    (case,) = one.function(source, max_time=0.05, timeout=60).run()
    assert figures(case)["time"].value >= 0.002
    assert one.launch().started_at - 1 < case.window[0] < case.window[1]
