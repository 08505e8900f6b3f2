"""Benchmarks of the kind `python:`."""

from __future__ import annotations

from pathlib import Path

from scalewatch.probe.errors import ProbeError
from scalewatch.probe.rank.fixture import BenchmarkFixture
from scalewatch.probe.rank.imports import load_file, reseed
from scalewatch.probe.rank.lazy import Finisher
from scalewatch.probe.rank.memory import reset_peaks
from scalewatch.probe.rank.session import Session


def measure(session: Session) -> None:
    file, name = session.task.target
    function = getattr(load_file(Path(file).absolute()), name, None)
    if not callable(function):
        raise ProbeError(f'{file} has no function "{name}"')
    for place, (call, arguments) in enumerate(session.task.calls):
        if place:
            reset_peaks()
        reseed(session.own_rank)
        benchmark = BenchmarkFixture(session, name)
        Finisher().finish(function(benchmark, **arguments))
        session.report(place, benchmark.result(call))
