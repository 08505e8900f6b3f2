"""Sums up the calls that the ranks have counted."""

from __future__ import annotations

import re
from typing import Any

from scalewatch.probe.profiles import LIBRARY, TORCH_EXCHANGE, Call
from scalewatch.probe.profiling.places import Places
from scalewatch.probe.profiling.raw_samples import PythonFrame
from scalewatch.probe.profiling.summary import Summary

_COLLECTIVE = re.compile(
    r"all_|batch_isend|(monitored_)?barrier|broadcast|gather|i?recv|reduce|s(catter|end)|isend"
)


def add_counts(summary: Summary, places: Places, counts: list[list[Any]]) -> None:
    """Keeps the collectives, and the calls to and from the code under test and the benchmark."""
    for _, place, lines, callers in counts:
        raw = PythonFrame(*place)
        callee = places.python_frame(raw)
        if callee.owner != LIBRARY:
            summary.add_lines(callee.file, lines)
        if raw.function.startswith("<"):  # It goes by the name of the function around it.
            continue
        if TORCH_EXCHANGE.search(raw.file) and _COLLECTIVE.match(raw.function):
            calls = sum(count for _, count in callers)
            summary.add_traffic(f"torch.distributed.{raw.function}", calls, -1)
        for at, count in callers:
            caller = places.python_frame(PythonFrame(*at))
            if caller.owner != LIBRARY or callee.owner != LIBRARY:
                summary.add_count(Call(*callee[:2], *caller[:2]), count)
