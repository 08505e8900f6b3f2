"""Narrows a difference down to a line and a call, and finds which of its lines were edited."""

from collections import defaultdict

from scalewatch.analysis.attribution.sides import Side
from scalewatch.analysis.attribution.work import Difference
from scalewatch.model.contributions import Contribution
from scalewatch.model.edits import Edits, new_line
from scalewatch.probe.profiles import CODE, EXCHANGING, Stack

_MAX_CHANGED_LINES = 3
# Stacks below this part of their function's time are passed over.
_MINOR = 0.02


def located(difference: Difference, old: Side, new: Side, edits: Edits) -> Contribution:
    """Picks the line that moved most. Its number is that in the new commit, if it still exists."""
    _, function, file = difference.sites[0]
    sign = 1 if difference.seconds > 0 else -1
    before, after = (
        {stack: s for site in difference.sites for stack, s in side.stacks[site].items()}
        for side in (old, new)
    )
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
    edited = _edited(after, edits, is_old=False) or _edited(before, edits, is_old=True)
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


def _edited(stacks: dict[Stack, float], edits: Edits, *, is_old: bool) -> list[str]:
    """Lists the edited lines on these stacks, those with the most time beneath them first."""
    beneath: dict[str, float] = defaultdict(float)
    for stack, seconds in stacks.items():
        for _, file, line, owner in reversed(stack.frames):
            hunks = edits(file) if owner == CODE and line else ()
            if any(line in (hunk.old if is_old else hunk.new) for hunk in hunks):
                beneath[f"{file}:{new_line(hunks, line) if is_old else line}"] += seconds
    least = _MINOR * sum(stacks.values())
    return sorted((at for at in beneath if beneath[at] >= least), key=lambda at: -beneath[at])
