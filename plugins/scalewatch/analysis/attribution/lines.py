"""Narrows a difference down to a line and a call."""

from collections import defaultdict

from scalewatch.analysis.attribution.edited import edited_lines
from scalewatch.analysis.attribution.sides import Side
from scalewatch.analysis.attribution.work import Difference
from scalewatch.model.contributions import Contribution
from scalewatch.model.edits import Edits, new_line
from scalewatch.probe.profiles import EXCHANGING

_MAX_CHANGED_LINES = 3


def located(difference: Difference, old: Side, new: Side, edits: Edits) -> Contribution:
    """Picks the line that moved most. Its number is that in the new commit, if it still exists."""
    _, function, file = difference.sites[0]
    sign = 1 if difference.seconds > 0 else -1
    before, after = old.stacks_at(difference.sites), new.stacks_at(difference.sites)
    growth: dict[tuple[int, str], float] = defaultdict(float)
    for stack, seconds in after.items():
        growth[stack.line, stack.inside] += sign * seconds
    for stack, seconds in before.items():
        growth[stack.line and new_line(edits(file), stack.line), stack.inside] -= sign * seconds
    line, inside = max(growth, key=lambda key: growth[key], default=(0, ""))
    if difference.kind == "communication":
        # The routine says more than the call that packs its data.
        routines = {s.inside for s in (*before, *after) if s.site.activity == EXCHANGING}
        named = [key for key in growth if key[1] in routines and key[0] == line and growth[key] > 0]
        inside = max(named, key=lambda key: growth[key], default=(line, inside))[1]
    edited = edited_lines(difference.sites, old, new, edits)
    edited.sort(key=lambda place: place != f"{file}:{line}")
    return Contribution(
        difference.kind,
        function or None,
        file or None,
        line or None,
        inside or None,
        difference.ranks,
        difference.seconds,
        changed_lines=tuple(edited[:_MAX_CHANGED_LINES]),
    )
