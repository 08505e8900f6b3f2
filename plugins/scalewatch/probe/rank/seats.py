"""Where the ranks run: their nodes and cores, and whether they compete for any."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from scalewatch.probe.host import node_name, sysfs
from scalewatch.probe.results import CORES, NODES, SHARED_CORES


class Seat(NamedTuple):
    """Where one rank may run."""

    node: str
    cpus: Sequence[int]
    """Hardware threads, by the kernel's numbers. Empty where it does not say."""
    cores: Sequence[int]
    """The cores that they belong to, each under the number of its first hardware thread."""


def own_seat() -> Seat:
    cpus = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    return Seat(node_name(), cpus, sorted({_core_of(cpu) for cpu in cpus}))


def describe_seats(seats: Sequence[Seat], threads: int) -> dict[str, str]:
    """Gives the facts of a launch's environment. `threads` are those of each rank."""
    by_node: dict[str, list[Seat]] = {}
    for seat in seats:
        by_node.setdefault(seat.node, []).append(seat)
    facts = {NODES: ",".join(by_node)}
    if not all(seat.cpus for seat in seats):
        return facts
    alike: dict[str, list[str]] = {}
    for node, own in by_node.items():
        alike.setdefault(" ".join(_ranges(seat.cpus) for seat in own), []).append(node)
    facts[CORES] = "; ".join(f"{','.join(nodes)}: {cpus}" for cpus, nodes in alike.items())
    if crowding := next(filter(None, (_crowding(own, threads) for own in by_node.values())), None):
        facts[SHARED_CORES] = crowding
    return facts


def _crowding(seats: Sequence[Seat], threads: int) -> str | None:
    """Finds cores of one node that have more threads confined to them than they number."""
    ranks_on = Counter(frozenset(seat.cores) for seat in seats)
    for cores in [*ranks_on, frozenset().union(*ranks_on)]:
        ranks = sum(count for own, count in ranks_on.items() if own <= cores)
        if ranks * threads > len(cores):
            who = f"{ranks} ranks" if threads == 1 else f"{ranks * threads} threads"
            noun = "core" if len(cores) == 1 else f"the {len(cores)} cores"
            return f"{who} share {noun} {_ranges(cores)} of {seats[0].node}"
    return None


def _core_of(cpu: int) -> int:
    try:
        siblings = sysfs(f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
        return int(re.split("[,-]", siblings)[0])
    except (OSError, ValueError):
        return cpu


def _ranges(numbers: Iterable[int]) -> str:
    """Writes numbers as the kernel does: `0-3,8`."""
    in_a_row = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in run] for _, run in in_a_row)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
