"""Splits the difference between two sides into contributions that add up to it."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from scalewatch.analysis.attribution.comparison import ProfilePair
from scalewatch.analysis.attribution.lines import located
from scalewatch.analysis.attribution.sides import (
    CERTAIN,
    LIKELY,
    Side,
    certainty,
    change,
    standard_error,
    typical,
)
from scalewatch.analysis.attribution.work import Difference
from scalewatch.model.contributions import Contribution
from scalewatch.model.edits import Edits, no_edits
from scalewatch.probe.profiles import (
    COMPUTING,
    DESCHEDULED,
    EXCHANGING,
    FINISHED_EARLY,
    IDLE,
    PACKING,
    UNSEEN,
)

MIN_PAIRS = 3
# Parts of a call's time, below which a function's change and the sum of all are not told.
_FLOOR = 0.015
_LEAST_SUM = 0.03
# The sum of changes in both directions must be this part of their sizes, or time merely moved.
_LEAST_NET = 0.2
_BUSY_MACHINE = 0.1


@dataclass(frozen=True)
class Account:
    old: Side
    new: Side
    contributions: list[Contribution]
    """Largest first, and empty where nothing differs."""
    is_in_doubt: bool = False
    """Whether there are signs of a cause that more launches might bear out."""

    @property
    def old_seconds(self) -> float:
        return float(typical(self.old.seconds))

    @property
    def new_seconds(self) -> float:
        return float(typical(self.new.seconds))

    @property
    def descheduled_share(self) -> float:
        """The part of the time for which something else had the ranks' cores."""
        sides = (self.old, self.new)
        taken = sum(side.doing(DESCHEDULED).mean() for side in sides)
        return float(taken / sum(side.seconds.mean() for side in sides))

    @property
    def is_disturbed(self) -> bool:
        """Whether the machine was so busy that the time of a whole call means little."""
        return self.descheduled_share > _BUSY_MACHINE

    def where_others_wait(self, sign: float) -> str:
        """Names the routine in which waiting changed most. Empty for the timed region's end."""
        growth: dict[str, float] = defaultdict(float)
        for side, factor in ((self.old, -sign), (self.new, sign)):
            for site in side.sites:
                if site.activity in (EXCHANGING, FINISHED_EARLY):
                    for stack, seconds in side.stacks[site].items():
                        growth[stack.inside] += factor * seconds
        return max(growth, key=lambda routine: growth[routine], default="")


def attribute(old: Side, new: Side, edits: Edits = no_edits, *, same_setting: bool) -> Account:
    """Accounts for the difference between two sides with equally many launches and ranks."""
    undisturbed = max(
        float(typical(side.seconds - side.doing(DESCHEDULED).mean(axis=1))) for side in (old, new)
    )
    comparison = ProfilePair(old, new, edits, _FLOOR * undisturbed, same_setting)
    whole, least = change(old.seconds, new.seconds), _LEAST_SUM * undisturbed
    is_clear = abs(whole) >= least and abs(certainty(old.seconds, new.seconds)) > CERTAIN
    found = comparison.differences if is_clear else comparison.borne_out()
    if not is_clear and not _shows_anyway(found, old, new, least):
        return Account(old, new, [], comparison.has_signs(least))

    contributions = [located(each, old, new, edits) for each in found]
    explained = sum(each.seconds for each in contributions)
    contributions.append(Contribution("unexplained", seconds=whole - explained))
    sign = np.sign(whole if is_clear else explained)
    contributions.sort(key=lambda each: (sign * each.seconds < 0, -abs(each.seconds)))
    shared = [replace(c, share=c.seconds / whole if whole else None) for c in contributions]
    return Account(old, new, shared, not found or found != comparison.differences)


def _shows_anyway(found: list[Difference], old: Side, new: Side, least: float) -> bool:
    """Tells whether the functions show a difference that noise hides in the whole."""
    net = sum(each.seconds for each in found)
    if abs(net) < max(least, _LEAST_NET * sum(abs(each.seconds) for each in found)):
        return False
    if Account(old, new, []).is_disturbed:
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
        "idling": mean(IDLE),
        "descheduled": mean(DESCHEDULED),
        "unseen": mean(UNSEEN),
    }
    return {name: [float(f"{each:.3g}") for each in part] for name, part in parts.items()}
