"""The data for comparing two commits: every series' value, in files of a few commits each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scalewatch.report.pages.history import History
from scalewatch.report.pages.values import all_rounded

STEPS_PER_SNAPSHOT = 32


def snapshots(history: History) -> Iterator[list[dict[str, Any]]]:
    """For each step, the lines' numbers, and their values or else their statuses."""
    lines = history.lines
    if not lines:
        return
    steps = np.concatenate([line.steps for line in lines])
    order = np.argsort(steps, kind="stable")
    edges = np.searchsorted(steps[order], np.arange(len(history.steps) + 1))
    numbers = np.concatenate([np.full(len(line.steps), line.number) for line in lines])[order]
    values = np.concatenate([line.values for line in lines])[order]
    statuses: list[dict[int, str]] = [{} for _ in history.steps]
    for line in lines:
        for index, (status, _) in line.problems.items():
            statuses[line.steps[index]][line.number] = status

    def snapshot(step: int) -> dict[str, Any]:
        rows = slice(edges[step], edges[step + 1])
        known = dict(zip(numbers[rows].tolist(), all_rounded(values[rows]), strict=True))
        merged = known | statuses[step]
        return {"lines": list(merged), "values": list(merged.values())}

    for first in range(0, len(history.steps), STEPS_PER_SNAPSHOT):
        last = min(first + STEPS_PER_SNAPSHOT, len(history.steps))
        yield [snapshot(step) for step in range(first, last)]
