"""Finds the lines that both ran and were edited."""

from collections import defaultdict

from scalewatch.analysis.attribution.growth import Place
from scalewatch.analysis.attribution.sides import Side
from scalewatch.model.edits import Edits, new_line
from scalewatch.probe.profiles import CODE, Site, Stack

# Stacks below this part of their function's time are passed over.
_MINOR = 0.02


def edited_lines(sites: tuple[Site, ...], old: Side, new: Side, edits: Edits) -> list[str]:
    """Lists each edited FILE:LINE at these sites or above them, numbered as in the new commit."""
    now = _edited(new.stacks_at(sites), edits, is_old=False)
    return now or _edited(old.stacks_at(sites), edits, is_old=True)


def is_edited(place: Place, edits: Edits) -> bool:
    file = edits.source(place.file or edits.defining(place.function))
    return file is not None and any(
        hunk.new.start in function.lines
        for function in file.new.named(place.function)
        for hunk in file.hunks
    )


def _edited(stacks: dict[Stack, float], edits: Edits, *, is_old: bool) -> list[str]:
    """Lists the edited lines on these stacks, those with the most time beneath them first."""
    beneath: dict[str, float] = defaultdict(float)
    for stack, seconds in stacks.items():
        for _, file, line, owner in reversed(stack.frames):
            hunks = edits.changing(file) if owner == CODE and line else ()
            if any(line in (hunk.old if is_old else hunk.new) for hunk in hunks):
                now = new_line(edits.hunks(file), line) if is_old else line
                beneath[f"{file}:{now}"] += seconds
    least = _MINOR * sum(stacks.values())
    return sorted((at for at in beneath if beneath[at] >= least), key=lambda at: -beneath[at])
