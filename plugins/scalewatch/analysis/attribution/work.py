"""Finds the functions in which ranks compute or idle for longer, or for less long."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from scalewatch.analysis.attribution.edited import edited_lines
from scalewatch.analysis.attribution.growth import Growth
from scalewatch.analysis.attribution.sides import (
    CERTAIN,
    LIKELY,
    SERIAL,
    Floats,
    Mask,
    Side,
    certainty,
    change,
    holds,
    is_evident,
    typical,
)
from scalewatch.model.contributions import Kind
from scalewatch.model.edits import Edits
from scalewatch.probe.profiles import COMPUTING, EXCHANGING, FINISHED_EARLY, IDLE, STALLED, Site

# A change is the late ranks' alone if the other ranks' is less than this part of it.
_THEIRS_ALONE = 0.4
# In a single launch, ranks are late if the others' change is less than this part of theirs.
_AHEAD = 0.7


@dataclass(frozen=True)
class Difference:
    """A contribution that is not yet narrowed down to a line."""

    kind: Kind
    sites: tuple[Site, ...]
    seconds: float
    ranks: tuple[int, ...] = ()
    spread: Growth | None = field(default=None, compare=False)
    """Where it is all that lies beneath its function, and not only the function's own."""


def differences_in_work(old: Side, new: Side, edits: Edits, floor: float) -> Iterator[Difference]:
    """Yields what is clear of the launches' noise, and at least `floor` seconds."""
    for site in sorted(old.sites | new.sites):
        if site.activity in (COMPUTING, IDLE, STALLED):
            found = _Function(old, new, site, edits).differences(floor)
            yield from (each for each in found if abs(each.seconds) >= floor)


class _Function:
    def __init__(self, old: Side, new: Side, site: Site, edits: Edits) -> None:
        self._old, self._new, self._site = old, new, site
        self._before, self._after = old.at(site), new.at(site)
        # Less evidence is needed where the commit has edited a line that runs.
        self._needed = LIKELY if edited_lines((site,), old, new, edits) else CERTAIN

    def differences(self, floor: float) -> Iterator[Difference]:
        before, after = typical(self._before), typical(self._after)
        if np.abs(after - before).max() < floor:
            return
        at_the_top = after.max() - before.max()
        sign = np.sign(at_the_top if abs(at_the_top) >= floor else (after - before).mean())
        late = _late(sign * (after - before))
        everyone = np.ones_like(self._after, dtype=bool)
        on_all = self._change_on(everyone)

        if not late.all() and self._are_late_in_each_launch(late, sign):
            chosen = self._late_by_the_other_launches(sign)
            on_late, on_others = self._change_on(chosen), self._change_on(~chosen)
            is_theirs = sign * on_others < _THEIRS_ALONE * sign * on_late
            clarity, of_shares = (
                sign * certainty(*(_mean(side, chosen) - _mean(side, ~chosen) for side in sides))
                for sides in ((self._before, self._after), self._shares())
            )
            is_ahead = max(clarity, of_shares) > 2 and self._is_clear(chosen)
            if is_theirs and (clarity > self._needed or is_ahead):
                yield self._imbalance(late, on_late)
                return
            if clarity > CERTAIN:
                yield self._imbalance(late, on_late - on_all)
        if self._is_clear(everyone):
            yield Difference(
                "idle" if self._site.activity == IDLE else "compute", (self._site,), on_all
            )

    def _are_late_in_each_launch(self, late: Mask, sign: float) -> bool:
        """Excuses one launch in six. Otherwise no more is said than that the ranks compute."""
        more, less = (self._after, self._before) if sign > 0 else (self._before, self._after)
        growth = more - typical(less)
        on_late, on_others = growth[:, late].mean(axis=1), growth[:, ~late].mean(axis=1)
        misses = np.count_nonzero(on_others >= _AHEAD * on_late)
        return bool(misses <= len(growth) // 6)

    def _late_by_the_other_launches(self, sign: float) -> Mask:
        """Picks each pair's late ranks without that pair, since some are late by luck."""
        pairs = range(len(self._after))
        others = [
            [np.delete(s, pair, axis=0) for s in (self._before, self._after)] for pair in pairs
        ]
        return np.array([_late(sign * (typical(new) - typical(old))) for old, new in others])

    def _change_on(self, ranks: Mask) -> float:
        return change(_mean(self._before, ranks), _mean(self._after, ranks))

    def _shares(self) -> tuple[Floats, Floats]:
        """Returns its part of all computing, which a core's varying speed leaves as it is."""
        old, new = (side.doing(COMPUTING) + 1e-15 for side in (self._old, self._new))
        return self._before / old, self._after / new

    def _is_clear(self, ranks: Mask) -> bool:
        before, after = _mean(self._before, ranks), _mean(self._after, ranks)
        plain = certainty(before, after)
        if is_evident(before, after, self._old, self._new) or self._has_other_threads(plain):
            return True
        if abs(plain) > self._needed or self._site.activity != COMPUTING:
            return abs(plain) > self._needed and holds(before, after)
        shares = [_mean(side, ranks) for side in self._shares()]
        as_share = certainty(*shares) if holds(*shares) else 0
        # A share also moves when it is the other functions that have changed.
        old, new = (_mean(side.doing(COMPUTING), ranks) for side in (self._old, self._new))
        is_own = self._needed == LIKELY or abs(plain) > abs(certainty(old - before, new - after))
        is_likely = abs(plain) > self._needed / 3
        return bool(is_own and is_likely and np.sign(plain) * as_share > 1.3 * self._needed)

    def _has_other_threads(self, direction: float) -> bool:
        """Goes by the number of busy threads, which a core's varying speed leaves as it is."""
        before, after = (side.busy_threads(self._site) for side in (self._old, self._new))
        if not (before.all() and after.all()) or max(before.mean(), after.mean()) < SERIAL:
            return False
        return bool(
            -np.sign(direction) * certainty(before, after) > CERTAIN and holds(before, after)
        )

    def _imbalance(self, late: Mask, seconds: float) -> Difference:
        """Leaves out the part that only took the place of the same ranks' waiting."""
        waits = [
            side.doing(EXCHANGING, FINISHED_EARLY)[:, late].mean(axis=1)
            for side in (self._old, self._new)
        ]
        if np.sign(seconds) * certainty(*waits) < -CERTAIN:
            seconds = float(np.sign(seconds) * max(abs(seconds) - abs(change(*waits)), 0))
        ranks = tuple(np.flatnonzero(late).tolist())
        return Difference("imbalance", (self._site,), seconds, ranks)


def _late(growth: Floats) -> Mask:
    return np.asarray(growth >= (growth.max() + growth.min()) / 2)


def _mean(seconds: Floats, ranks: Mask) -> Floats:
    """Averages each launch over its own choice of ranks."""
    return np.asarray((seconds * ranks).sum(axis=1) / np.maximum(ranks.sum(axis=1), 1))
