"""How often functions are called on two sides, where a launch of each has counted that."""

import math
from collections.abc import Callable

from scalewatch.analysis.attribution.growth import Growth, Place
from scalewatch.analysis.attribution.sides import Side
from scalewatch.model.contributions import Calls
from scalewatch.probe.profiles import Call

_AS_OFTEN = 0.05


def calls_of(place: Place, old: Side, new: Side) -> Calls | None:
    return _counted(lambda call: call[:2] == place, old, new)


def calls_from(caller: Place, name: str, old: Side, new: Side) -> Calls | None:
    """Counts one function's calls of another, which may be named as in `np.unique`."""
    last = name.rpartition(".")[2]
    return _counted(
        lambda call: call[2:] == caller and call.function.rpartition(".")[2] == last, old, new
    )


def differ(calls: Calls | None) -> bool:
    return calls is not None and not math.isclose(*calls, rel_tol=_AS_OFTEN)


def differ_beneath(place: Place, growth: Growth, part: float, old: Side, new: Side) -> bool:
    """Tells whether a callee with this part of a function's change has another count of calls."""
    callees = growth.holding(part * growth.beneath(place))
    return any(place in growth.callers(at) and differ(calls_of(at, old, new)) for at in callees)


def account_for(calls: Calls | None, before: float, grown: float) -> bool:
    """Tells whether the count alone gives most of a change, at the old cost of a call."""
    if calls is None or not differ(calls):
        return False
    return not calls[0] or before * (calls[1] / calls[0] - 1) / grown >= 1 / 2


def _counted(is_it: Callable[[Call], bool], old: Side, new: Side) -> Calls | None:
    if not (old.counted and new.counted):
        return None
    before, after = (
        sum(count for call, count in counted.calls.items() if is_it(call))
        for counted in (old.counted, new.counted)
    )
    return (before, after) if before or after else None
