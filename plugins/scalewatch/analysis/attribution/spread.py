"""Makes one cause of a change that is spread over many callees."""

import numpy as np

from scalewatch.analysis.attribution.counts import calls_of, differ
from scalewatch.analysis.attribution.growth import Growth, Place, places_on
from scalewatch.analysis.attribution.sides import LIKELY, Floats, Side, certainty
from scalewatch.analysis.attribution.work import Difference
from scalewatch.probe.profiles import COMPUTING, Site

# A function with this part of a change beneath it stands for it, as does a single cause.
_MOST = 0.7
# All that lies beneath a function includes the noise of its unchanged callees.
_AMID_NOISE = 0.4
# With this part each, a slower function and one that is called more are two causes.
_APART = 0.3


def gathered(
    found: list[Difference], origin: Place | None, old: Side, new: Side, sign: int
) -> list[Difference]:
    """Replaces the causes beneath the origin, or beneath a function with another count, by one."""
    lead = found[0] if found else Difference("compute", (), 0)
    is_computing = all(site.activity == COMPUTING for site in lead.sites)
    if (
        lead.kind not in ("compute", "imbalance")
        or not is_computing
        or len(lead.ranks) == new.ranks
    ):
        return found
    sites = {site for site in old.sites | new.sites if site.activity == COMPUTING}
    growth = Growth(old, new, sites, lead.ranks, sign)
    whole = growth.beneath(origin) if origin else growth.total
    holding = growth.holding(_MOST * whole)
    holding = [at for at in holding if not origin or origin in (at, *growth.callers(at))]

    def recount(place: Place) -> float:
        before, after = calls_of(place, old, new) or (0, 0)
        # One that both sides call says more than one that only either has.
        return abs(after - before) * (1 if before and after else 1 / 100)

    recounted = [at for at in holding if at != origin and differ(calls_of(at, old, new))]
    if not (recounted or (origin and holding)):
        return found
    root = max(reversed(recounted), key=recount, default=holding[0])
    alike = [each for each in found if (each.kind, each.ranks) == (lead.kind, lead.ranks)]
    beneath = [each for each in alike if growth.is_beneath(each.sites, root)]
    seconds = growth.beneath(root)
    sizes = [max(sign * each.seconds, 0) for each in beneath]
    if sizes and max(sizes) >= max(_MOST * sum(sizes), _AMID_NOISE * seconds):
        return found
    places = (Place(*each.sites[0][1:]) for each in beneath)
    large = (at for at, size in zip(places, sizes, strict=True) if size >= _APART * seconds)
    if len({differ(calls_of(at, old, new)) for at in large}) > 1:
        return found
    if not beneath and sign * certainty(_beneath(old, root), _beneath(new, root)) < LIKELY:
        return found
    one = Difference(lead.kind, (Site(COMPUTING, *root),), sign * seconds, lead.ranks, growth)
    return [one, *(each for each in found if each not in beneath)]


def _beneath(side: Side, place: Place) -> Floats:
    return np.array(
        [
            sum(amount for stack, amount in each.stacks.items() if place in places_on(stack))
            for each in side.profiles
        ]
    )
