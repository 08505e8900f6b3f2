"""Profiles with a known content."""

from scalewatch.probe.profiles import (
    CODE,
    EXCHANGING,
    Frame,
    Profile,
    Site,
    Stack,
    Traffic,
)

WAITING = Site(EXCHANGING, "residual", "solver.py")


def profile(sites, traffic=None):
    """The ranks spend these seconds, and then wait for the slowest in `residual`."""
    work = [sum(rank) for rank in zip(*sites.values(), strict=True)]
    slowest = max(work)
    before = sites.get(WAITING, [0] * len(work))
    sites = sites | {
        WAITING: [own + slowest - done for own, done in zip(before, work, strict=True)]
    }
    stacks = {
        Stack(
            site,
            1,
            "MPI_Allreduce" if site.activity == EXCHANGING else "",
            (Frame("step", site.file, 9, CODE), Frame(site.function, site.file, 1, CODE)),
        ): sum(seconds) / len(work)
        for site, seconds in sites.items()
    }
    return Profile(
        len(work), slowest, sites, stacks, {"MPI_Allreduce": traffic or Traffic(1, 8)}, []
    )
