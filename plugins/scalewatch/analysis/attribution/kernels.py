"""Compares the GPU's kernels on two sides, where a launch of each has traced them."""

from scalewatch.analysis.attribution.counts import differ
from scalewatch.analysis.attribution.sides import Side, change
from scalewatch.model.contributions import Kernel

# One launch of each side is all the evidence, so a kernel must change by more than clocks do.
_LEAST_FACTOR = 1.2


def kernels_of(old: Side, new: Side) -> list[Kernel]:
    """Lists them, those whose time has changed most first. Empty unless both sides were seen."""
    if not (old.counted and new.counted and old.counted.kernels and new.counted.kernels):
        return []
    found = []
    for name in sorted(old.counted.kernels | new.counted.kernels):
        before, after = (each.kernels.get(name, (0, 0)) for each in (old.counted, new.counted))
        found.append(Kernel(name, (before[0], after[0]), (before[1], after[1])))
    return sorted(found, key=lambda each: -abs(each.change))


def leading_kernel(kernels: list[Kernel], old: Side, new: Side) -> Kernel | None:
    """Picks the kernel that changed most, if all of them together give most of the difference."""
    whole = change(old.seconds, new.seconds)
    if not whole or sum(each.change for each in kernels) / whole < 1 / 2:
        return None
    first = max(kernels, key=lambda each: each.change / whole)
    is_clear = differ(first.runs) or max(first.seconds) >= _LEAST_FACTOR * min(first.seconds)
    return first if is_clear else None
