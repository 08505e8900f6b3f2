"""Splits the difference between two sides into contributions that add up to it."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from scalewatch.analysis.attribution.comparison import ProfilePair
from scalewatch.analysis.attribution.growth import Growth, Place
from scalewatch.analysis.attribution.kernels import kernels_of
from scalewatch.analysis.attribution.lines import located
from scalewatch.analysis.attribution.memory import differences_in_memory, has_other_peak
from scalewatch.analysis.attribution.origin import find_origin
from scalewatch.analysis.attribution.sides import (
    CERTAIN,
    LIKELY,
    Side,
    certainty,
    change,
    is_disturbed,
    is_large,
    standard_error,
    typical,
)
from scalewatch.analysis.attribution.spread import gathered
from scalewatch.analysis.attribution.work import Difference
from scalewatch.model.contributions import Contribution, Kernel, Origin
from scalewatch.model.edits import Edits, no_edits
from scalewatch.probe.profiles import (
    COMPUTING,
    DESCHEDULED,
    EXCHANGING,
    FINISHED_EARLY,
    IDLE,
    PACKING,
    STALLED,
    UNSEEN,
)

# Parts of a call's time, below which a function's change and the sum of all are not told.
_FLOOR = 0.015
_LEAST_SUM = 0.03
# The sum of changes in both directions must be this part of their sizes, or time merely moved.
_LEAST_NET = 0.2


@dataclass(frozen=True)
class Account:
    old: Side
    new: Side
    contributions: list[Contribution]
    """Largest first, and empty where nothing differs."""
    is_in_doubt: bool = False
    """Whether there are signs of a cause that more launches might bear out."""
    origin: Origin | None = None

    @property
    def named(self) -> list[Contribution]:
        return [each for each in self.contributions if each.kind != "unexplained"]

    @property
    def leading_ranks(self) -> tuple[int, ...]:
        """The ranks on which the first cause is measured. Empty for all."""
        ranks = self.named[0].ranks if self.named else ()
        return ranks if len(ranks) < self.new.ranks else ()

    @property
    def kernels(self) -> list[Kernel]:
        return kernels_of(self.old, self.new)

    @property
    def old_seconds(self) -> float:
        return float(typical(self.old.seconds))

    @property
    def new_seconds(self) -> float:
        return float(typical(self.new.seconds))

    def where_others_wait(self, sign: float) -> str:
        """Names the routine in which waiting changed most. Empty for the timed region's end."""
        growth: dict[str, float] = defaultdict(float)
        for side, factor in ((self.old, -sign), (self.new, sign)):
            for site in side.sites:
                if site.activity in (EXCHANGING, FINISHED_EARLY):
                    for stack, seconds in side.stacks[site].items():
                        growth[stack.inside] += factor * seconds
        return max(growth, key=lambda routine: growth[routine], default="")


def attribute(
    old: Side, new: Side, edits: Edits = no_edits, *, same_setting: bool, timed_part: float = 0
) -> Account:
    """Accounts for the difference between two sides with equally many launches and ranks.

    `timed_part` is a change, in seconds, that the program's own timer of one part makes certain.
    """
    undisturbed = max(
        float(typical(side.seconds - side.doing(DESCHEDULED).mean(axis=1))) for side in (old, new)
    )
    floor = min(_FLOOR * undisturbed, abs(timed_part) / 4 or math.inf)
    comparison = ProfilePair(old, new, edits, floor, same_setting)
    whole, least = change(old.seconds, new.seconds), _LEAST_SUM * undisturbed
    is_clear = abs(whole) >= least and abs(certainty(old.seconds, new.seconds)) > CERTAIN
    is_clear = is_clear or is_large(old, new)
    found = comparison.differences if is_clear else comparison.borne_out()
    explains_part = timed_part and sum(each.seconds for each in found) / timed_part >= 1 / 2
    if not (is_clear or explains_part or _shows_anyway(found, old, new, least)):
        return Account(old, new, [], bool(timed_part) or comparison.has_signs(least))

    is_in_doubt = not found or found != comparison.differences
    sign = 1 if (whole if is_clear else sum(each.seconds for each in found)) > 0 else -1
    found = _in_order(found, sign)
    origin, place = _origin(found, old, new, edits, sign)
    found = _in_order(gathered(found, place, old, new, sign), sign)
    if not found:
        origin = None
    contributions = _adding_up([located(each, old, new, edits) for each in found], whole, sign)
    return Account(old, new, contributions, is_in_doubt, origin)


def attribute_memory(old: Side, new: Side, edits: Edits = no_edits) -> Account:
    """Does the same for profiles of memory, which have bytes in place of all seconds."""
    if not has_other_peak(old, new):
        return Account(old, new, [])
    whole = change(old.seconds, new.seconds)
    sign = 1 if whole > 0 else -1
    found = _in_order(differences_in_memory(old, new), sign)
    origin, _ = _origin(found, old, new, edits, sign) if found else (None, None)
    contributions = _adding_up([located(each, old, new, edits) for each in found], whole, sign)
    in_bytes = [replace(each, seconds=None, bytes=each.seconds) for each in contributions]
    return Account(old, new, in_bytes, origin=origin)


def _in_order(found: list[Difference], sign: int) -> list[Difference]:
    return sorted(found, key=lambda each: -sign * each.seconds)


def _origin(
    found: list[Difference], old: Side, new: Side, edits: Edits, sign: int
) -> tuple[Origin | None, Place | None]:
    """Looks above the causes or, where the change is spread too thin for any, above all work."""
    sites = {site for each in found for site in each.sites}
    sites = sites or {site for site in old.sites | new.sites if site.activity == COMPUTING}
    growth = Growth(old, new, sites, found[0].ranks if found else (), sign)
    of_threads = bool(found) and found[0].kind == "threads"
    return find_origin(growth, old, new, edits, of_threads=of_threads) or (None, None)


def _adding_up(named: list[Contribution], whole: float, sign: int) -> list[Contribution]:
    rest = Contribution("unexplained", seconds=whole - sum(each.amount for each in named))
    ordered = sorted([*named, rest], key=lambda each: (sign * each.amount < 0, -abs(each.amount)))
    return [replace(each, share=each.amount / whole if whole else None) for each in ordered]


def _shows_anyway(found: list[Difference], old: Side, new: Side, least: float) -> bool:
    """Tells whether the functions show a difference that noise hides in the whole."""
    net = sum(each.seconds for each in found)
    if abs(net) < max(least, _LEAST_NET * sum(abs(each.seconds) for each in found)):
        return False
    if is_disturbed(old, new):
        return True
    at_most = np.sign(net) * change(old.seconds, new.seconds)
    at_most += LIKELY * standard_error(old.seconds, new.seconds)
    return bool(at_most > max(least, abs(net) / 2))


def rank_splits(side: Side) -> dict[str, list[float]]:
    """Splits each rank's time. What it spends in MPI beyond the busiest ranks' time is waiting."""

    def mean(*activities: str) -> np.ndarray:
        return np.asarray(side.doing(*activities).mean(axis=0))

    exchanging = mean(EXCHANGING)
    moving = np.minimum(exchanging, exchanging[side.busiest].mean())
    parts = {
        "computing": mean(COMPUTING),
        "moving data": moving + mean(PACKING),
        "waiting": exchanging - moving + mean(FINISHED_EARLY),
        "waiting for threads": mean(STALLED),
        "idling": mean(IDLE),
        "descheduled": mean(DESCHEDULED),
        "unseen": mean(UNSEEN),
    }
    return {name: [float(f"{each:.3g}") for each in part] for name, part in parts.items()}
