"""The starts that a Python benchmark, suite or script needs, until every case has a result."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from scalewatch.probe.asv_names import RANK_FOLDERS
from scalewatch.probe.driver.starts import NO_RESULT, Ending, Starter
from scalewatch.probe.ownership import remove_tree
from scalewatch.probe.results import CaseResult, add_case, count_cases, read_cases, write_case
from scalewatch.probe.task import CURRENT, FOUND, PREPARED, Stop, Task


def _start(starter: Starter, task: Task, **changes: Any) -> tuple[Ending, list[CaseResult]]:
    """Starts the ranks once, and returns how they ended and the cases that they added."""
    results = Path(task.results)
    first = count_cases(results)
    ending = starter.start(replace(task, first_number=first, **changes))
    return ending, read_cases(results)[first:]


def _fail(task: Task, call: int, stop: Stop | None, **identity: Any) -> None:
    add_case(Path(task.results), (stop or NO_RESULT).result(call, **identity))


def measure_functions(starter: Starter, task: Task) -> None:
    """Measures a benchmark's cases, going on in fresh processes after one that fails."""
    calls = task.calls
    while calls:
        ending, added = _start(starter, task, calls=calls)
        calls = calls[len(added) :]
        lost = len(calls) if ending.stop and ending.stop.of_all_cases else 1
        for call, _ in calls[:lost]:
            _fail(task, call, ending.stop)
        calls = calls[lost:]


def measure_suite(starter: Starter, task: Task) -> None:
    """Collects a suite's tests in one start, then measures each in processes of its own."""
    for call in task.calls:
        tests = [{"selector": task.selector}] if task.selector else _collect(starter, task, call)
        for test in tests:
            ending, added = _start(starter, task, calls=[call], selector=test["selector"])
            if not ending.stop and ending.note(PREPARED):
                ending, added = _start(starter, task, calls=[call], selector=test["selector"])
            if not added:
                _fail(task, call[0], ending.stop, **(ending.note(CURRENT) or test))


def measure_asv_suite(starter: Starter, task: Task) -> None:
    """Measures a suite, and drops its caches, which may be too large to keep with the job."""
    try:
        measure_suite(starter, task)
    finally:
        remove_tree(Path(task.directory, RANK_FOLDERS))


def _collect(
    starter: Starter, task: Task, call: tuple[int, dict[str, Any]]
) -> list[dict[str, Any]]:
    ending, added = _start(starter, task, calls=[call])
    found: list[dict[str, Any]] | None = ending.note(FOUND)
    if found is None and (ending.stop or not added):
        _fail(task, call[0], ending.stop)
    return found or []


def measure_script(starter: Starter, task: Task) -> None:
    """Measures a script, which starts again and passes over a monitored function that fails."""
    for call in task.calls:
        finished: list[str] = []
        failed: list[str] = []
        while True:
            first = count_cases(Path(task.results))
            ending, added = _start(starter, task, calls=[call], finished=finished, failed=failed)
            names = [case.name or "" for case in added]
            finished += names
            if not ending.stop and (finished or failed):
                break
            name = (ending.note(CURRENT) or {}).get("name")
            stop = ending.stop or NO_RESULT
            if name is None or name in failed:
                after = f"\nThe script went on without {', '.join(failed)}." if failed else ""
                _fail(task, call[0], replace(stop, error=stop.error + after))
                break
            failed.append(name)
            if name in finished and name not in names:
                continue  # It passed before, when it still had the failed functions' results.
            # A function can fail on a later call, when its earlier ones have been reported.
            place = names.index(name) if name in names else len(added)
            write_case(Path(task.results), first + place, stop.result(call[0], name=name))
