"""The data for comparing two commits: every series' value, in files of a few commits each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scalewatch.report.pages.values import all_rounded
from scalewatch.results.history import History

SLOTS_PER_SNAPSHOT = 32


def snapshots(history: History) -> Iterator[list[dict[str, Any]]]:
    """Yields for each slot the lines' numbers, and their values or else their statuses."""
    lines = history.lines
    if not lines:
        return
    slots = np.concatenate([line.slots for line in lines])
    order = np.argsort(slots, kind="stable")
    edges = np.searchsorted(slots[order], np.arange(len(history.slots) + 1))
    numbers = np.concatenate([np.full(len(line.slots), line.number) for line in lines])[order]
    values = np.concatenate([line.values for line in lines])[order]
    statuses: list[dict[int, str]] = [{} for _ in history.slots]
    for line in lines:
        for index, (status, _) in line.problems.items():
            statuses[line.slots[index]][line.number] = status

    def snapshot(slot: int) -> dict[str, Any]:
        rows = slice(edges[slot], edges[slot + 1])
        known = dict(zip(numbers[rows].tolist(), all_rounded(values[rows]), strict=True))
        merged = known | statuses[slot]
        return {"lines": list(merged), "values": list(merged.values())}

    for first in range(0, len(history.slots), SLOTS_PER_SNAPSHOT):
        last = min(first + SLOTS_PER_SNAPSHOT, len(history.slots))
        yield [snapshot(slot) for slot in range(first, last)]
