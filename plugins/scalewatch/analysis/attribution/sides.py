"""The profiled launches of one side of a comparison, as arrays, and when two sides differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scalewatch.probe.profiles import COMPUTING, IDLE, PACKING, Profile, Site, Stack, Traffic

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

PAIRS = 6
"""The launches of each side in one round."""
CERTAIN = 4.5
LIKELY = 3.0
"""Standard errors. With six launches a side, chance gives these once in 600 and in 60 tries."""

# Ranks whose work is within this part of the busiest rank's wait for nobody.
_AS_BUSY = 0.03
# The standard error of a figure is taken to be at least this part of it.
_RESOLUTION = 0.002
# Leaving out the slowest launches understates the noise. This factor restores the odds above.
_WITHOUT_SLOWEST = 0.75


class Side:
    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profiles, self.ranks = profiles, profiles[0].ranks
        self.seconds = np.array([profile.seconds for profile in profiles])
        self.sites = {site for profile in profiles for site in profile.sites}
        self._totals: dict[tuple[str, ...], Floats] = {}

    def at(self, *sites: Site) -> Floats:
        """Returns the seconds at these sites, by launch and rank."""
        seconds = np.zeros((len(self.profiles), self.ranks))
        for launch, profile in enumerate(self.profiles):
            for site in sites:
                seconds[launch] += profile.sites.get(site, 0)
        return seconds

    def doing(self, *activities: str) -> Floats:
        """Returns the seconds spent on these activities, by launch and rank."""
        if activities not in self._totals:
            self._totals[activities] = self.at(*(s for s in self.sites if s.activity in activities))
        return self._totals[activities]

    @cached_property
    def busiest(self) -> Mask:
        """The ranks with the most work. Their time in MPI is spent moving data, not waiting."""
        work = typical(self.doing(COMPUTING, IDLE, PACKING))
        return np.asarray(work >= work.max() * (1 - _AS_BUSY))

    @cached_property
    def stacks(self) -> dict[Site, dict[Stack, float]]:
        """Each site's stacks, with their mean seconds."""
        stacks: dict[Site, dict[Stack, float]] = defaultdict(lambda: defaultdict(float))
        for profile in self.profiles:
            for stack, seconds in profile.stacks.items():
                stacks[stack.site][stack] += seconds / len(self.profiles)
        return stacks

    def stacks_at(self, sites: Sequence[Site]) -> dict[Stack, float]:
        return {stack: seconds for site in sites for stack, seconds in self.stacks[site].items()}

    @cached_property
    def traffic(self) -> dict[str, Traffic]:
        routines = sorted({name for profile in self.profiles for name in profile.traffic})
        found = {
            name: [profile.traffic.get(name, Traffic(0, 0)) for profile in self.profiles]
            for name in routines
        }
        return {
            name: Traffic(
                float(np.mean([each.calls for each in uses])),
                None
                if any(each.bytes is None for each in uses)
                else float(np.mean([each.bytes or 0 for each in uses])),
            )
            for name, uses in found.items()
        }

    def scaled_ideally(self, factor: float, ranks: int) -> "Side":
        """Returns what `ranks` ranks would show if each spent `factor` times as long everywhere."""

        def scaled(profile: Profile) -> Profile:
            sites = {
                site: [factor * float(np.broadcast_to(seconds, self.ranks)[self.busiest].mean())]
                for site, seconds in profile.sites.items()
            }
            stacks = {stack: factor * seconds for stack, seconds in profile.stacks.items()}
            seconds = factor * profile.seconds
            return replace(profile, ranks=ranks, seconds=seconds, sites=sites, stacks=stacks)

        return Side([scaled(profile) for profile in self.profiles])


def typical(by_launch: Floats) -> Floats:
    """Averages over the launches, without the highest and the lowest where there are five."""
    ordered = np.sort(by_launch, axis=0)
    return np.asarray((ordered[1:-1] if len(ordered) >= 5 else ordered).mean(axis=0))


def change(old: Floats, new: Floats) -> float:
    return float(typical(new) - typical(old))


def standard_error(old: Floats, new: Floats) -> float:
    size = float(max(abs(old.mean()), abs(new.mean())))
    variance = old.var(ddof=1) / len(old) + new.var(ddof=1) / len(new)
    return max(float(np.sqrt(variance)), _RESOLUTION * size, 1e-15)


def certainty(old: Floats, new: Floats) -> float:
    """Returns the change in standard errors, with its sign. One disturbed launch cannot hide it."""

    def plain(before: Floats, after: Floats) -> float:
        return float(after.mean() - before.mean()) / standard_error(before, after)

    if len(old) < 5:
        return plain(old, new)
    undisturbed = _WITHOUT_SLOWEST * plain(np.sort(old)[:-1], np.sort(new)[:-1])
    return max(plain(old, new), undisturbed, key=abs)
