"""Tells more work from work that is spread worse over a rank's threads."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from scalewatch.analysis.attribution.sides import SERIAL, Side, typical
from scalewatch.analysis.attribution.work import Difference
from scalewatch.probe.profiles import LIBRARY, STALLED, THREAD_RUNTIME, Frame, Site, Stack


def with_threads(old: Side, new: Side, work: list[Difference]) -> list[Difference]:
    """Gives the kind `threads` where it fits, with one cause for each parallel loop."""
    others, by_loop = [], defaultdict(list)
    for each in work:
        site = each.sites[0]
        if site.activity == STALLED or (each.kind == "compute" and _is_spread(each, old, new)):
            stacks = old.stacks[site] | new.stacks[site]
            loop = loop_of(stacks) or Frame(site.function, site.file)
            by_loop[Site(STALLED, loop.function, loop.file)].append(each)
        else:
            others.append(each)
    loops = [
        replace(
            found[0],
            kind="threads",
            sites=tuple(dict.fromkeys([loop, *(each.sites[0] for each in found)])),
            seconds=sum(each.seconds for each in found),
        )
        for loop, found in by_loop.items()
    ]
    return [*others, *loops]


def loop_of(stacks: dict[Stack, float]) -> Frame | None:
    """Finds the line that starts the parallel region in which most of these stacks lie."""
    weights: dict[Frame, float] = defaultdict(float)
    for stack, seconds in stacks.items():
        for caller, callee in pairwise(stack.frames):
            if caller.owner != LIBRARY and THREAD_RUNTIME.search(callee.file):
                weights[caller] += seconds
                break
    return max(weights, key=lambda frame: weights[frame], default=None)


def busy_threads(sites: tuple[Site, ...], old: Side, new: Side) -> tuple[float, float] | None:
    before, after = (float(typical(side.busy_threads(*sites))) for side in (old, new))
    return (before, after) if before and after else None


def _is_spread(difference: Difference, old: Side, new: Side) -> bool:
    """Tells whether most of it would go if as many threads worked there as before."""
    threads = busy_threads(difference.sites, old, new)
    if not (threads and difference.seconds) or max(threads) < SERIAL:
        return False
    by_threads = float(typical(new.work(*difference.sites))) * (1 / threads[1] - 1 / threads[0])
    return by_threads / difference.seconds > 1 / 2
