"""Sums up the samples of all ranks in one profile of bounded size."""

from __future__ import annotations

from collections import defaultdict

from scalewatch.probe.profiles import LIBRARY, Frame, Profile, Site, Stack, Traffic

# Values for single ranks in one profile. Beyond that, minor sites keep only their mean.
_RANK_VALUES = 100_000
_MIN_SITES = 16
_MAX_STACKS = 400
_MAX_LIBRARY_DEPTH = 6


class Summary:
    """Takes one rank after another, and for a command one round after another."""

    def __init__(self, ranks: int) -> None:
        self._ranks = ranks
        self._sites: dict[Site, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self._stacks: dict[Stack, float] = defaultdict(float)
        self._traffic: dict[str, list[float]] = defaultdict(lambda: [0, 0])
        self._calls, self._seconds = 0, 0.0

    def add_calls(self, calls: int, seconds: float) -> None:
        self._calls += calls
        self._seconds += seconds

    def add(self, rank: int, stack: Stack, seconds: float) -> None:
        if seconds > 0:
            self._sites[stack.site][rank] += seconds
            self._stacks[stack] += seconds

    def add_traffic(self, routine: str, calls: int, size: int) -> None:
        self._traffic[routine][0] += calls
        self._traffic[routine][1] += size

    def profile(self, blind_spots: list[str]) -> Profile:
        share = 1 / (self._calls * self._ranks)
        traffic = {
            routine: Traffic(calls * share, size * share if size >= 0 else None)
            for routine, (calls, size) in sorted(self._traffic.items())
        }
        stacks = {stack: _rounded(s * share) for stack, s in self._largest_stacks().items()}
        seconds = self._seconds / self._calls
        return Profile(self._ranks, seconds, self._by_rank(), stacks, traffic, blind_spots)

    def _by_rank(self) -> dict[Site, list[float]]:
        # By the largest rank, since what one rank of thousands does is small in the mean.
        ordered = sorted(self._sites.items(), key=lambda item: -max(item[1].values()))
        in_full = max(_MIN_SITES, _RANK_VALUES // self._ranks)
        return {
            site: [_rounded(seconds.get(rank, 0) / self._calls) for rank in range(self._ranks)]
            if place < in_full
            else [_rounded(sum(seconds.values()) / self._calls / self._ranks)]
            for place, (site, seconds) in enumerate(ordered)
        }

    def _largest_stacks(self) -> dict[Stack, float]:
        """Merges stacks until few are left: first deep within libraries, then the rare ones."""
        merged: dict[Stack, float] = defaultdict(float)
        for stack, seconds in self._stacks.items():
            owned = [at for at, frame in enumerate(stack.frames) if frame.owner != LIBRARY]
            depth = max(owned, default=0) + 1 + _MAX_LIBRARY_DEPTH
            merged[stack._replace(frames=stack.frames[:depth])] += seconds
        kept: dict[Stack, float] = defaultdict(float)
        for place, stack in enumerate(sorted(merged, key=lambda stack: -merged[stack])):
            site = stack.site
            rare = Stack(site, frames=(Frame("(rare stacks)"), Frame(site.function, site.file)))
            kept[stack if place < _MAX_STACKS else rare] += merged[stack]
        return dict(kept)


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")
