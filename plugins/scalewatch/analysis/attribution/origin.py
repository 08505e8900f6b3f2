"""Finds the edit that is responsible for a change, among the edited functions above it."""

from scalewatch.analysis.attribution.counts import account_for, calls_of, differ_beneath
from scalewatch.analysis.attribution.growth import Growth, Place, places_on
from scalewatch.analysis.attribution.sides import Side
from scalewatch.analysis.attribution.suspects import Suspect, suspect_at
from scalewatch.model.contributions import Origin
from scalewatch.model.edits import Edits
from scalewatch.probe.profiles import CODE

# A suspect has this part of the change beneath it, and this part of what any other has.
_OF_THE_CHANGE = 0.3
_OF_THE_LARGEST = 0.6
_FAR_MORE_CALLS = 20


def find_origin(
    growth: Growth, old: Side, new: Side, edits: Edits, *, of_threads: bool = False
) -> tuple[Origin, Place] | None:
    """Picks the innermost edit that the evidence ties to the change, with its function's place."""
    frames = (frame for stacks in growth.sides for stack in stacks for frame in stack.frames)
    in_code = {frame[:2] for frame in frames if frame.owner == CODE}
    places = [at for at in growth.holding(_OF_THE_CHANGE * growth.total) if at in in_code]
    suspects = [each for at in places if (each := suspect_at(at, growth, old, new, edits))]
    tied: list[tuple[Origin, Place]] = []
    merely_there: list[tuple[Origin, Place]] = []
    for suspect in suspects:
        place = suspect.place
        if _is_only_called_differently(suspect, growth, old, new):
            merely_there += [(suspect.first_edit(), place)] * suspect.is_new_or_gone
        elif origin := suspect.edit_tied_to_change(of_threads=of_threads):
            tied.append((origin, place))
        elif growth.own(place) >= growth.beneath(place) / 2 or differ_beneath(
            place, growth, 1 / 2, old, new
        ):
            merely_there.append((suspect.first_edit(), place))
    found = [*tied, *merely_there]
    least = _OF_THE_LARGEST * max((growth.beneath(place) for _, place in found), default=0)
    return next((each for each in found if growth.beneath(each[1]) >= least), None)


def _is_only_called_differently(suspect: Suspect, growth: Growth, old: Side, new: Side) -> bool:
    """Tells whether a caller has decided the matter, whatever was edited in this function."""
    place, calls = suspect.place, calls_of(suspect.place, old, new)
    if suspect.has_other_decorators:  # A cache among them decides how often it runs.
        return False
    if suspect.is_new_or_gone and suspect.versions[1] is None:
        return True
    if suspect.is_new_or_gone:
        of_callers = [calls_of(each, old, new) for each in growth.callers(place)]
        most = max((each[1] for each in of_callers if each), default=1)
        return bool(calls and calls[1] > 2 * most) or any(map(_has_multiplied, of_callers))
    # Its few calls on the cheap side may have drawn no sample, so their cost cannot be relied on.
    fewer, more = calls[:: growth.sign] if calls else (0, 0)
    if more > _FAR_MORE_CALLS * fewer:
        return True
    before = sum(amount for stack, amount in growth.sides[0].items() if place in places_on(stack))
    return account_for(calls, before, growth.sign * growth.beneath(place))


def _has_multiplied(calls: tuple[float, float] | None) -> bool:
    return bool(calls and calls[1] > 2 * max(calls[0], 1))
