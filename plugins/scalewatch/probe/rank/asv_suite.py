"""Benchmarks of the kind `asv:`. Without a selector, the ranks only discover the cases.

The task's target is the suite's folder, the study's `cases` and those that the run asks for.
"""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import pickle
import pkgutil
import re
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

from scalewatch.probe.asv_names import LIBRARIES_FOLDER, RANK_FOLDERS, is_among
from scalewatch.probe.errors import ProbeError, UnfitClusterError
from scalewatch.probe.rank.asv_measuring import measured
from scalewatch.probe.rank.failure import stop_for
from scalewatch.probe.rank.imports import reseed
from scalewatch.probe.rank.session import Session, stop_launch
from scalewatch.probe.results import CaseResult
from scalewatch.probe.task import CURRENT, FOUND, PREPARED, Stop


def measure(session: Session) -> None:
    root, discovery = Path(session.task.target[0]).resolve(), _import_discovery()
    discovery.update_sys_path(str(root))
    if not (selector := session.task.selector):
        _discover(session, discovery, root)
        return
    benchmark = discovery.get_benchmark_from_name(str(root), selector.partition("(")[0])
    cases = list(_cases_of(benchmark))
    place = next((at for at, case in enumerate(cases) if case["selector"] == selector), None)
    if place is None:
        raise ProbeError(f"the suite has no case {selector} at this commit")
    session.note(CURRENT, cases[place])
    benchmark.set_param_idx(place)
    if _enter_folder(session, benchmark):
        with _time_limit(session, benchmark.timeout, benchmark.name):
            result = _run(session, benchmark)
        session.report(0, replace(result, **cases[place]))


def _import_discovery() -> Any:
    """Imports our asv-runner before any that is installed, and Pympler only for lack of one."""
    folder = str(Path(__file__).parents[3] / LIBRARIES_FOLDER)
    sys.path.insert(0, folder)
    importlib.import_module("asv_runner")
    sys.path.append(sys.path.pop(0))
    return importlib.import_module("asv_runner.discovery")


def _discover(session: Session, discovery: Any, root: Path) -> None:
    in_study, asked = map(json.loads, session.task.target[1:])
    importlib.import_module(root.name)
    broken = dict(_broken_modules(root, root.name))
    found = {
        case["selector"]: case
        for benchmark in discovery.disc_benchmarks(str(root), ignore_import_errors=True)
        if is_among(benchmark.name, in_study) and is_among(benchmark.name, asked)
        for case in _cases_of(benchmark)
    }
    if found:  # A module that does not import matters only if it may hold what was chosen.
        names = [case["name"] for case in found.values()]
        broken = {
            module: error
            for module, error in broken.items()
            if all(_may_hold(module, patterns, names) for patterns in (in_study, asked))
        }
    everyone = session.world.allgather([sorted(found), sorted(broken)])
    if any(own != everyone[0] for own in everyone):
        raise ProbeError("the ranks discovered different cases; give them all the same params")
    if not found and not broken:
        chosen = f" named {' or '.join(asked or in_study)}" if asked or in_study else ""
        problem = f"the asv suite in {session.task.target[0]} has no benchmark{chosen}"
        # A name that was mistyped on the command line is not the commit's fault.
        raise UnfitClusterError(problem) if asked else ProbeError(problem)
    for place, (module, error) in enumerate(broken.items()):
        session.report(place, stop_for(error, "").result(session.task.calls[0][0], name=module))
    session.note(FOUND, list(found.values()))


def _broken_modules(folder: Path, package: str) -> Iterator[tuple[str, BaseException]]:
    for module in pkgutil.iter_modules([str(folder)], f"{package}."):
        try:
            importlib.import_module(module.name)
        except BaseException as error:
            yield module.name.partition(".")[2], error
        else:
            if module.ispkg:
                yield from _broken_modules(folder / module.name.rpartition(".")[2], module.name)


def _may_hold(module: str, patterns: Sequence[str], found: Sequence[str]) -> bool:
    return not patterns or any(
        is_among(module, [each.partition(".")[0]])
        or not any(is_among(name, [each]) for name in found)
        for each in patterns
    )


def _cases_of(benchmark: Any) -> Iterator[dict[str, Any]]:
    """Yields each case's identity, in asv's order. The parameters are asv's texts for them."""
    for texts in product(*map(_lasting, benchmark.params)):
        yield {
            "name": benchmark.name,
            "params": dict(zip(benchmark.param_names, texts)),
            "version": benchmark.version,
            "selector": benchmark.name + (f"({', '.join(texts)})" if texts else ""),
        }


def _lasting(texts: Sequence[str]) -> Iterator[str]:
    """Numbers the values that differ only in an address, which differs in every process."""
    seen: Counter[str] = Counter()
    for text in texts:
        plain = re.sub(r" at 0x[0-9a-fA-F]+", "", text)
        seen[plain] += 1
        yield plain if seen[plain] == 1 else f"{plain} ({seen[plain]})"


def _enter_folder(session: Session, benchmark: Any) -> bool:
    """Gives the rank a folder and its cache. Returns False if this start has only made the cache.

    The case then gets fresh processes, whose memory and state `setup_cache` has not touched.
    """
    key = hashlib.sha256(str(benchmark.setup_cache_key).encode()).hexdigest()[:12]
    folder = Path(session.task.directory, RANK_FOLDERS, f"{key}-{session.world.rank}")
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if benchmark.setup_cache_key is None:
        return True
    file = folder / "cache.pickle"
    if all(session.world.allgather(file.exists())):
        benchmark.set_cache(pickle.loads(file.read_bytes()))
        return True
    with _time_limit(session, benchmark.setup_cache_timeout, "setup_cache"):
        try:
            file.write_bytes(pickle.dumps(benchmark.do_setup_cache()))
        except NotImplementedError as error:
            _skip(session, f"setup_cache raised {error!r}")
    session.note(PREPARED, True)
    return False


def _run(session: Session, benchmark: Any) -> CaseResult:
    skipping = importlib.import_module("asv_runner.benchmarks.mark").SkipNotImplemented
    reseed(session.own_rank)
    if benchmark.do_setup():
        _skip(session, "its setup raised NotImplementedError, or its parameters are to be skipped")
    try:
        result = measured(session, benchmark)
    except skipping as error:
        _skip(session, str(error) or "it raised SkipNotImplemented")
    benchmark.do_teardown()
    return result or _skip(session, "it returned NaN")


def _skip(session: Session, reason: str) -> NoReturn:
    stop_launch(session.scratch, Stop("skipped", reason))


@contextmanager
def _time_limit(session: Session, seconds: float | None, what: str) -> Iterator[None]:
    """Applies the suite's own `timeout`, which unlike the study's leaves out the start-up."""
    if not seconds:
        yield
        return
    stop = Stop("timeout", f"{what} timed out after {seconds:g} s, its `timeout` in the suite")
    timer = threading.Timer(seconds, stop_launch, [session.scratch, stop])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
