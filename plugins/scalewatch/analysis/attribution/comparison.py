"""Finds two sides' differences, and which of them to believe when the whole is lost in noise."""

from dataclasses import dataclass, replace
from functools import cached_property

from scalewatch.analysis.attribution.counts import calls_of, differ
from scalewatch.analysis.attribution.edited import edited_lines, is_edited
from scalewatch.analysis.attribution.exchanges import changed_routines, with_exchanges
from scalewatch.analysis.attribution.growth import Place
from scalewatch.analysis.attribution.sides import LIKELY, PAIRS, Side, certainty, change
from scalewatch.analysis.attribution.threads import with_threads
from scalewatch.analysis.attribution.work import Difference, differences_in_work
from scalewatch.model.edits import Edits, no_edits
from scalewatch.probe.profiles import Site

# A second round with fewer launches than this bears nothing out.
_LEAST_AGAIN = 4


@dataclass(frozen=True)
class ProfilePair:
    old: Side
    new: Side
    edits: Edits
    floor: float
    """The seconds below which a function's change is passed over."""
    same_setting: bool

    @cached_property
    def differences(self) -> list[Difference]:
        old, new, floor = self.old, self.new, self.floor
        work = with_threads(old, new, list(differences_in_work(old, new, self.edits, floor)))
        work = [each for each in work if abs(each.seconds) >= floor]
        return with_exchanges(old, new, work, floor, same_setting=self.same_setting)

    def borne_out(self) -> list[Difference]:
        """Keeps the differences that have more in their favour than one round's timings.

        Among many functions and ranks, one stands out by luck, or on a core that is slow for a
        while. So it must have an edited line, other messages or other calls, or show again in a
        second round.
        """
        old, new = (side.profiles[PAIRS:] for side in (self.old, self.new))
        if len(old) >= _LEAST_AGAIN:
            again = replace(
                self, old=Side(old, self.old.counted), new=Side(new, self.new.counted)
            )._places()
            return [d for d in self.differences if self._has_reason(d) or d.sites in again]
        certain = replace(self, edits=no_edits)._places()
        return [d for d in self.differences if self._has_reason(d) and d.sites in certain]

    def has_signs(self, least: float) -> bool:
        """Tells whether anything hints at a difference of `least` seconds or more."""
        old, new = self.old, self.new
        is_likely = abs(certainty(old.seconds, new.seconds)) > LIKELY
        return bool(
            self.differences
            or (is_likely and abs(change(old.seconds, new.seconds)) >= least)
            or changed_routines(old, new)
            or edited_lines(tuple(old.sites | new.sites), old, new, self.edits)
        )

    def _places(self) -> set[tuple[Site, ...]]:
        return {each.sites for each in self.differences}

    def _has_reason(self, difference: Difference) -> bool:
        if difference.kind == "communication" and changed_routines(self.old, self.new):
            return True
        if edited_lines(difference.sites, self.old, self.new, self.edits):
            return True
        place = Place(*difference.sites[0][1:])
        if difference.kind == "threads" and is_edited(place, self.edits):  # As a directive may be.
            return True
        return differ(calls_of(place, self.old, self.new))
