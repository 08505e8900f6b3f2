"""Finds the places whose allocations make up a change in peak memory."""

import numpy as np

from scalewatch.analysis.attribution.sides import Side, change, holds, typical
from scalewatch.analysis.attribution.work import Difference

_LEAST_BYTES = 2**20
# Parts of the peak and of its change, below which that and a function's change are not told.
_LEAST_CHANGE = 0.02
_FLOOR = 0.05


def has_other_peak(old: Side, new: Side) -> bool:
    least = max(_LEAST_BYTES, _LEAST_CHANGE * float(typical(old.seconds)))
    return abs(change(old.seconds, new.seconds)) >= least and holds(old.seconds, new.seconds)


def differences_in_memory(old: Side, new: Side) -> list[Difference]:
    """Measures them on the ranks that have changed most, since the peak is the largest rank's."""
    whole, sites = change(old.seconds, new.seconds), sorted(old.sites | new.sites)
    grown = np.sign(whole) * (typical(new.at(*sites)) - typical(old.at(*sites)))
    chosen = grown >= min(grown.max(), grown.max() / 2)
    ranks = () if chosen.all() else tuple(np.flatnonzero(chosen).tolist())
    found = []
    for site in sites:
        before, after = (side.at(site)[:, chosen].mean(axis=1) for side in (old, new))
        is_large = abs(change(before, after)) >= max(_FLOOR * abs(whole), _LEAST_BYTES / 2)
        if is_large and holds(before, after):
            found.append(Difference("memory", (site,), change(before, after), ranks))
    return found
