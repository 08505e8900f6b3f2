"""Finds what was alive when a rank's processes together held the most memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from scalewatch.probe.profiling.raw_samples import Block


def alive_at_peak(blocks: Sequence[Block], start: float, end: float) -> Counter[int]:
    """Returns the bytes by the stack that allocated them, for the peak between two moments."""
    blocks = [each for each in blocks if each.freed > start and each.allocated <= end]
    events = [(each.allocated, each.bytes) for each in blocks]
    events += [(each.freed, -each.bytes) for each in blocks]
    held, peak, moment = 0, 0, start
    for at, change in sorted(events):
        held += change
        if held > peak:
            peak, moment = held, at
    alive: Counter[int] = Counter()
    for each in blocks:
        if each.allocated <= moment < each.freed:
            alive[each.trace] += each.bytes
    return alive
