"""Sums up the samples of all ranks in one profile of bounded size."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from scalewatch.probe.profiles import LIBRARY, Call, Frame, Profile, Site, Stack, Traffic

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
        self._uncounted: set[str] = set()
        self._work: dict[Site, float] = defaultdict(float)
        self._counts: dict[Call, float] = defaultdict(float)
        self._lines: dict[str, set[int]] = defaultdict(set)
        self._kernels: dict[str, list[float]] = defaultdict(lambda: [0, 0])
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
        self._uncounted.update([routine] * (size < 0))

    def add_work(self, site: Site, seconds: float) -> None:
        if seconds > 0:
            self._work[site] += seconds

    def add_count(self, call: Call, count: int) -> None:
        self._counts[call] += count

    def add_lines(self, file: str, lines: list[int]) -> None:
        self._lines[file].update(lines)

    def add_kernel(self, name: str, runs: int, seconds: float) -> None:
        self._kernels[name][0] += runs
        self._kernels[name][1] += seconds

    def profile(self, blind_spots: list[str]) -> Profile:
        share = 1 / (self._calls * self._ranks)
        traffic = {
            routine: Traffic(calls * share, None if routine in self._uncounted else size * share)
            for routine, (calls, size) in sorted(self._traffic.items())
        }
        stacks = {stack: _rounded(s * share) for stack, s in self._largest_stacks().items()}
        return Profile(
            self._ranks,
            self._seconds / self._calls,
            self._by_rank(),
            stacks,
            traffic,
            blind_spots,
            {site: _rounded(seconds * share) for site, seconds in self._work.items()},
            {call: count * share for call, count in self._counts.items()},
            {file: sorted(lines) for file, lines in self._lines.items()},
            {name: [each * share for each in sums] for name, sums in self._kernels.items()},
        )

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
        """Merges stacks until few are left: deep within libraries first, and the rare ones last."""
        merged: dict[Stack, float] = defaultdict(float)
        for stack, seconds in self._stacks.items():
            owned = [at for at, frame in enumerate(stack.frames) if frame.owner != LIBRARY]
            depth = max(owned, default=0) + 1 + _MAX_LIBRARY_DEPTH
            merged[stack._replace(frames=stack.frames[:depth])] += seconds
        return _merged(_merged(merged, _MAX_STACKS, _without_libraries), 2 * _MAX_STACKS, _rare)


def _merged(
    stacks: dict[Stack, float], kept: int, simplified: Callable[[Stack], Stack]
) -> dict[Stack, float]:
    merged: dict[Stack, float] = defaultdict(float)
    for place, stack in enumerate(sorted(stacks, key=lambda stack: -stacks[stack])):
        merged[stack if place < kept else simplified(stack)] += stacks[stack]
    return dict(merged)


def _without_libraries(stack: Stack) -> Stack:
    """Keeps the callers, by which many small changes add up to one cause."""
    own = [frame for frame in stack.frames if frame.owner != LIBRARY]
    return Stack(stack.site, frames=(*own[:-1], *(frame._replace(line=0) for frame in own[-1:])))


def _rare(stack: Stack) -> Stack:
    site = stack.site
    return Stack(site, frames=(Frame("(rare stacks)"), Frame(site.function, site.file)))


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")
