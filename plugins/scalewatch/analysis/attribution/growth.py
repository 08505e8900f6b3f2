"""How much of a change lies beneath each function of the code under test."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from scalewatch.analysis.attribution.sides import Side
from scalewatch.probe.profiles import LIBRARY, Frame, Site, Stack

# A function is another's caller if it stands above it in this part of its time.
_NEARLY_ALWAYS = 0.9


class Place(NamedTuple):
    function: str
    file: str


class Growth:
    """Covers these sites on these ranks. `sign` is -1 for a gain, so that it too counts as more."""

    def __init__(
        self, old: Side, new: Side, sites: Collection[Site], ranks: tuple[int, ...], sign: int
    ) -> None:
        self.sign = sign
        self.callers = cache(self._callers)
        self.sides = [side.stacks_on(ranks, sites) for side in (old, new)]
        self.total = sum(amount for _, amount in self._signed())
        self._beneath: dict[Place, float] = defaultdict(float)
        for stack, amount in self._signed():
            for place in places_on(stack):
                self._beneath[place] += amount

    def beneath(self, place: Place) -> float:
        """Leaves out what only moved here from elsewhere in one of its callers."""
        return min(self._beneath[each] for each in (place, *self.callers(place)))

    def own(self, place: Place) -> float:
        return sum(amount for stack, amount in self._signed() if stack.site[1:] == place)

    def holding(self, least: float) -> list[Place]:
        """Lists the functions with at least that much beneath them, the innermost first."""
        found = [at for at, amount in self._beneath.items() if amount >= least > 0]
        found = [place for place in found if self.beneath(place) >= least]
        return sorted(found, key=lambda at: (-len(self.callers(at)), -self._beneath[at], at))

    def _callers(self, place: Place) -> list[Place]:
        above: dict[Place, float] = defaultdict(float)
        for stack, amount in self.sides[self.sign > 0].items():
            if place in (places := places_on(stack)):
                for each in places[: places.index(place) + 1]:
                    above[each] += amount
        least = _NEARLY_ALWAYS * above.pop(place, 0)
        return [each for each, amount in above.items() if amount >= least]

    def by_line(self, place: Place) -> list[dict[int, float]]:
        """Returns each side's amounts beneath the function's lines, as that side numbers them."""
        found: list[dict[int, float]] = [defaultdict(float), defaultdict(float)]
        for lines, stacks in zip(found, self.sides, strict=True):
            for stack, amount in stacks.items():
                own = [frame.line for frame in stack.frames if _place(frame) == place]
                if own and own[-1]:
                    lines[own[-1]] += amount
        return [dict(lines) for lines in found]

    def is_beneath(self, sites: Collection[Site], place: Place) -> bool:
        """Tells whether most of the change at these sites lies beneath the function."""
        there = [(stack, amount) for stack, amount in self._signed() if stack.site in sites]
        inside = sum(amount for stack, amount in there if place in places_on(stack))
        return abs(inside) > abs(sum(amount for _, amount in there) - inside)

    def _signed(self) -> Iterator[tuple[Stack, float]]:
        for factor, stacks in zip((-self.sign, self.sign), self.sides, strict=True):
            yield from ((stack, factor * amount) for stack, amount in stacks.items())


def places_on(stack: Stack) -> list[Place]:
    """Lists the functions that are not a library's, each once and the outermost first."""
    return [*dict.fromkeys(_place(frame) for frame in stack.frames if frame.owner != LIBRARY)]


def _place(frame: Frame) -> Place:
    return Place(frame.function, frame.file)
