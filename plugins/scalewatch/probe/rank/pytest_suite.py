"""Benchmarks of the kind `pytest:`. Without a selector, the ranks only collect the tests."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from scalewatch.probe.errors import ProbeError, ProgramError, UnfitClusterError

try:
    import pytest
except ImportError:
    raise UnfitClusterError(
        f"{sys.executable} has no pytest; install it there, or load it in cluster.setup"
    ) from None

from scalewatch.probe.rank.failure import place_of, stop_for
from scalewatch.probe.rank.fixture import BenchmarkFixture
from scalewatch.probe.rank.imports import reseed
from scalewatch.probe.rank.pytest_names import alike_on_all_ranks, identify, select
from scalewatch.probe.rank.pytest_settings import MARKERS, BenchmarkSettings, arguments_for
from scalewatch.probe.rank.session import Session, stop_launch
from scalewatch.probe.results import CaseResult
from scalewatch.probe.task import CURRENT, FOUND, Stop


def measure(session: Session) -> None:
    task = session.task
    ((call, parameters),) = task.calls
    plugin = _Runner(session, call) if task.selector else _Collector(session, call)
    suite = Path(os.path.normpath(Path(task.directory, task.target[0])))
    root = Path(os.path.commonpath([task.directory, suite]))
    # A node id starts with its file, relative to the root folder.
    path = root / task.selector.partition("::")[0] if task.selector else suite
    if not path.exists():
        name = path.relative_to(root)
        raise ProbeError(f"{name} is not among the job's files; see `files` in the study file")
    code = pytest.main(
        arguments_for(path, root),
        plugins=[BenchmarkSettings(), _fixtures_of(parameters), plugin],
    )
    plugin.finish(code)


def _fixtures_of(parameters: dict[str, Any]) -> object:
    """Offers the study's parameters and sizes as fixtures, in place of a suite's own."""

    class Parameters:
        @pytest.hookimpl(trylast=True)
        def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
            for name in sorted(parameters.keys() & metafunc.fixturenames):
                metafunc.parametrize(name, [parameters[name]], ids=["study"], scope="session")

    return Parameters()


class _Collector:
    def __init__(self, session: Session, call: int) -> None:
        self._session, self._call = session, call
        self._found: list[dict[str, Any]] = []
        self._unmeasured: list[CaseResult] = []
        self._deselected: list[pytest.Item] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.passed:
            return
        status = "skipped" if report.skipped else "failed"
        error = _skip_reason(report) if report.skipped else _collection_error(report)
        name = Path(collector.nodeid.partition("::")[0]).stem
        self._unmeasured.append(CaseResult(self._call, status, error, name=name, cause="benchmark"))

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected += _benchmarks(items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        tests, from_study = _benchmarks(session.items), self._session.task.calls[0][1]
        identities = identify([*tests, *self._deselected], from_study)
        self._found = identities[: len(tests)]
        reason = "deselected by the suite's own options or hooks"
        self._unmeasured += [
            CaseResult(self._call, "skipped", reason, cause="benchmark", **identity)
            for identity in identities[len(tests) :]
        ]
        return True

    def finish(self, code: int) -> None:
        selectors = sorted(alike_on_all_ranks(test["selector"]) for test in self._found)
        everyone = self._session.world.allgather([selectors, len(self._unmeasured)])
        if any(collected != everyone[0] for collected in everyone):
            raise ProbeError("the ranks collected different tests; parametrize them all alike")
        if code not in (0, 1, 5) and not self._unmeasured:
            raise _could_not_run(code)
        if not self._found and not self._unmeasured:
            raise ProbeError(f"no test in {self._session.task.target[0]} uses `benchmark`")
        for place, case in enumerate(self._unmeasured):
            self._session.report(place, case)
        self._session.note(FOUND, self._found)


class _Runner:
    def __init__(self, session: Session, call: int) -> None:
        self._session, self._call = session, call
        self._identity: dict[str, Any] = {}
        self._benchmark: BenchmarkFixture | None = None

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> BenchmarkFixture:
        return self._fixture_for(request.node)

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: BenchmarkFixture) -> BenchmarkFixture:
        return benchmark

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        """Times a marked method of a unittest class, which pytest_pyfunc_call never sees."""
        if not _takes_fixture(item) and hasattr(item.instance, "defaultTestResult"):
            item.obj = partial(self._fixture_for(item), item.obj)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """Times a marked test as a whole, as pytest-codspeed does."""
        if _takes_fixture(pyfuncitem):
            return None
        arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        self._fixture_for(pyfuncitem)(pyfuncitem.obj, **arguments)
        return True

    def _fixture_for(self, test: pytest.Item) -> BenchmarkFixture:
        self._benchmark = BenchmarkFixture(self._session, test.name)
        marker = test.get_closest_marker("benchmark")
        self._benchmark.group = marker.kwargs.get("group") if marker else None
        return self._benchmark

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        task = self._session.task
        selected = select(_benchmarks(items), task.calls[0][1], task.selector or "")
        items[:] = [selected[0]] if selected else []
        if selected:
            self._identity = selected[1]
            self._session.note(CURRENT, self._identity)
            self._session.world.barrier()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._stop("failed", _collection_error(report))
        if report.skipped:
            self._stop("skipped", _skip_reason(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        reseed(self._session.own_rank)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        # At once, since a fixture's teardown may wait for ranks that are stuck in the test.
        report = (yield).get_result()
        if report.skipped:
            self._stop("skipped", _skip_reason(report))
        if report.failed and call.excinfo:
            where = place_of(self._session.task, self._session.world.rank)
            stop = stop_for(call.excinfo.value, where, report.longreprtext)
            stop_launch(self._session.scratch, stop)
        if report.failed:
            self._stop("failed", report.longreprtext)

    def finish(self, code: int) -> None:
        if code not in (0, 5):
            raise _could_not_run(code)
        if not self._identity:
            raise ProbeError(
                f"pytest did not collect {self._session.task.selector}: the test is gone, or its "
                "id differs from one process to the next"
            )
        if self._benchmark is None:
            raise ProbeError("the suite replaces the `benchmark` fixture with one of its own")
        self._session.report(0, replace(self._benchmark.result(self._call), **self._identity))

    def _stop(self, status: str, error: str) -> None:
        stop_launch(self._session.scratch, Stop(status, error))


def _benchmarks(items: Sequence[pytest.Item]) -> list[pytest.Item]:
    return [
        item
        for item in items
        if _takes_fixture(item) or any(item.get_closest_marker(name) for name in MARKERS)
    ]


def _takes_fixture(test: pytest.Item) -> bool:
    return "benchmark" in getattr(test, "fixturenames", ())


def _skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".rstrip(": ")
    reason: str = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return reason.removeprefix("Skipped: ")


def _collection_error(report: pytest.CollectReport) -> str:
    causes = [line[1:].strip() for line in report.longreprtext.splitlines() if line[:2] == "E "]
    cause = f": {causes[-1]}" if causes else ""
    return f"pytest cannot collect {report.nodeid}{cause}\n{report.longreprtext}"


def _could_not_run(code: int) -> ProgramError:
    return ProgramError(f"pytest could not run the suite: exit code {int(code)}")
