"""The data for comparing two commits: every series' value, in files of a few commits each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scalewatch.report.pages.benchmark import describe
from scalewatch.report.pages.values import all_rounded, rounded
from scalewatch.results.bisections import BisectedSeries
from scalewatch.results.history import History
from scalewatch.results.study import StudyResults

SLOTS_PER_SNAPSHOT = 32


def snapshots(history: History) -> Iterator[list[dict[str, Any]]]:
    """Yields each slot's values or else statuses, with their lines' places in `history.lines`."""
    lines = history.lines
    if not lines:
        return
    slots = np.concatenate([line.slots for line in lines])
    order = np.argsort(slots, kind="stable")
    edges = np.searchsorted(slots[order], np.arange(len(history.slots) + 1))
    numbers = np.repeat(np.arange(len(lines)), [len(line.slots) for line in lines])[order]
    values = np.concatenate([line.values for line in lines])[order]
    statuses: list[dict[int, str]] = [{} for _ in history.slots]
    for number, line in enumerate(lines):
        for index, (status, _) in line.problems.items():
            statuses[line.slots[index]][number] = status

    def snapshot(slot: int) -> dict[str, Any]:
        rows = slice(edges[slot], edges[slot + 1])
        shown: list[Any] = all_rounded(values[rows])
        for number, status in statuses[slot].items():
            shown[numbers[rows].searchsorted(number)] = status
        return {"lines": numbers[rows].tolist(), "values": shown}

    for first in range(0, len(history.slots), SLOTS_PER_SNAPSHOT):
        last = min(first + SLOTS_PER_SNAPSHOT, len(history.slots))
        yield [snapshot(slot) for slot in range(first, last)]


def bisection_data(found: list[BisectedSeries]) -> list[dict[str, Any]]:
    return [
        {
            "line": describe(each.series, each.unit, each.better, each.noise, each.policy),
            "values": {commit: rounded(value) for commit, value in each.values.items()},
        }
        for each in found
    ]


def confirmed_changes(results: StudyResults, history: History) -> list[dict[str, Any]]:
    """Lists the verdicts of the branch's findings, which know more than two points can tell."""
    return [
        {
            **verdict.series.key(),
            "unit": verdict.unit,
            "slot": history.slot_of_finding(finding),
            "culprits": finding.named,
            "ratio": rounded(verdict.ratio),
        }
        for finding in results.branch_findings
        if finding.kind in ("regression", "improvement")
        for verdict in results.verdicts_of(finding.id)
        if verdict.outcome in ("regressed", "improved")
    ]
