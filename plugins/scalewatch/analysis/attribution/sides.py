"""The profiled launches of one side of a comparison, as arrays, and when two sides differ."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scalewatch.probe.profiles import (
    COMPUTING,
    DESCHEDULED,
    IDLE,
    PACKING,
    STALLED,
    Profile,
    Site,
    Stack,
    Traffic,
)

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

PAIRS = 6
"""The launches of each side in one round."""
MIN_PAIRS = 3
"""So many are made first, and are enough for a large change."""
SERIAL = 1.1
"""Fewer busy threads than this, on average, are one."""
CERTAIN = 4.5
LIKELY = 3.0
"""Standard errors. With six launches a side, chance gives these once in 600 and in 60 tries."""

# Ranks whose work is within this part of the busiest rank's wait for nobody.
_AS_BUSY = 0.03
# The standard error of a figure is taken to be at least this part of it.
_RESOLUTION = 0.002
# Leaving out the slowest launches understates the noise. This factor restores the odds above.
_WITHOUT_SLOWEST = 0.75
# A change holds if it shows between this part of all pairs of an old and a new launch.
_NEARLY_ALL = 0.8
# A little under 2, so that noise leaves a doubling among the large changes.
_LARGE = 1.8
_BUSY_MACHINE = 0.1


class Side:
    def __init__(self, profiles: Sequence[Profile], counted: Profile | None = None) -> None:
        self.counted = counted
        """Of the launch that counted calls, if there was one."""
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
        work = typical(self.doing(COMPUTING, IDLE, PACKING, STALLED))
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

    def stacks_on(self, ranks: Sequence[int], sites: Collection[Site]) -> dict[Stack, float]:
        """Scales each site's stacks to what it typically takes on these ranks, or else on all."""
        found: dict[Stack, float] = {}
        for site in sites:
            if whole := sum(self.stacks[site].values()):
                seconds = self.at(site)[:, list(ranks) or slice(None)].mean(axis=1)
                factor = float(typical(seconds)) / whole
                found |= {stack: each * factor for stack, each in self.stacks[site].items()}
        return {stack: seconds for stack, seconds in found.items() if seconds}

    def work(self, *sites: Site) -> Floats:
        """Returns the processor time of all of a rank's threads at these sites, by launch."""
        return np.array([sum(each.work.get(site, 0) for site in sites) for each in self.profiles])

    def busy_threads(self, *sites: Site) -> Floats:
        """Returns how many threads work there on average, by launch. Zero where none is seen."""
        elapsed = self.at(*sites).mean(axis=1)
        return np.asarray(self.work(*sites) / np.where(elapsed > 0, elapsed, np.inf))

    def lines_run(self, file: str) -> set[int] | None:
        return set(self.counted.lines_run.get(file, ())) if self.counted else None

    @cached_property
    def traffic(self) -> dict[str, Traffic]:
        routines = sorted({name for profile in self.profiles for name in profile.traffic})
        found = {
            name: [profile.traffic.get(name, Traffic(0, 0)) for profile in self.profiles]
            for name in routines
        }
        return (self.counted.traffic if self.counted else {}) | {
            name: Traffic(
                float(np.mean([each.calls for each in uses])),
                None
                if any(each.bytes is None for each in uses)
                else float(np.mean([each.bytes or 0 for each in uses])),
            )
            for name, uses in found.items()
        }

    def scaled_ideally(self, factor: float, ranks: int, threads: float = 1) -> "Side":
        """Returns what `ranks` ranks would show if each spent `factor` times as long everywhere.

        Each has `threads` times as many threads as here.
        """

        def scaled(profile: Profile) -> Profile:
            sites = {
                site: [factor * float(np.broadcast_to(seconds, self.ranks)[self.busiest].mean())]
                for site, seconds in profile.sites.items()
            }
            stacks = {stack: factor * seconds for stack, seconds in profile.stacks.items()}
            work = {site: factor * threads * seconds for site, seconds in profile.work.items()}
            seconds = factor * profile.seconds
            return replace(
                profile, ranks=ranks, seconds=seconds, sites=sites, stacks=stacks, work=work
            )

        return Side([scaled(profile) for profile in self.profiles])


def typical(by_launch: Floats) -> Floats:
    """Averages over the launches, without the highest and the lowest where there are five."""
    ordered = np.sort(by_launch, axis=0)
    return np.asarray((ordered[1:-1] if len(ordered) >= 5 else ordered).mean(axis=0))


def change(old: Floats, new: Floats) -> float:
    return float(typical(new) - typical(old))


def holds(old: Floats, new: Floats) -> bool:
    """Tells whether the change shows across the launches, and not only in their mean."""
    return bool((np.sign(change(old, new)) * np.subtract.outer(new, old) > 0).mean() >= _NEARLY_ALL)


def descheduled_share(*sides: Side) -> float:
    """Returns the part of the time for which something else had the ranks' cores."""
    taken = sum(side.doing(DESCHEDULED).mean() for side in sides)
    return float(taken / sum(side.seconds.mean() for side in sides))


def is_disturbed(*sides: Side) -> bool:
    """Tells whether the machine was so busy that the time of a whole call means little."""
    return descheduled_share(*sides) > _BUSY_MACHINE


def is_large(old: Side, new: Side) -> bool:
    """Tells whether one side takes about twice as long or more, beyond any doubt."""
    less, more = sorted((old.seconds, new.seconds), key=lambda each: float(typical(each)))
    return bool(typical(more) >= _LARGE * typical(less) and more.min() > less.max())


def is_evident(before: Floats, after: Floats, old: Side, new: Side) -> bool:
    """Tells whether a part of a large change needs no test, which few launches would fail."""
    least = abs(change(old.seconds, new.seconds)) / 5
    return is_large(old, new) and abs(change(before, after)) >= least and holds(before, after)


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
