"""Narrows a difference down to a line and a call."""

import re
from collections import defaultdict

from scalewatch.analysis.attribution.counts import calls_from, calls_of, differ, differ_beneath
from scalewatch.analysis.attribution.edited import edited_lines
from scalewatch.analysis.attribution.growth import Place
from scalewatch.analysis.attribution.sides import Side
from scalewatch.analysis.attribution.threads import busy_threads, loop_of
from scalewatch.analysis.attribution.work import Difference
from scalewatch.model.contributions import Calls, Contribution
from scalewatch.model.edits import Edits, new_line, plain_name
from scalewatch.probe.profiles import EXCHANGING, LIBRARY, PROCESS, THREAD, Stack, Traffic

_MAX_CHANGED_LINES = 3
_NOTABLE = 0.1
_SAYS_NOTHING = re.compile(r"_*(wrap|wrapper|wrapped|inner|run|target|<\w+>)")


def located(difference: Difference, old: Side, new: Side, edits: Edits) -> Contribution:
    """Picks the line that moved most. Its number is that in the new commit, if it still exists."""
    _, function, file = difference.sites[0]
    sign = 1 if difference.seconds > 0 else -1
    before, after = old.stacks_at(difference.sites), new.stacks_at(difference.sites)
    line, inside = _line_and_call(difference, before, after, edits)
    edited = edited_lines(difference.sites, old, new, edits)
    edited.sort(key=lambda place: place != f"{file}:{line}")
    awaited = _awaited(after if sign > 0 else before)
    calls, counted = _calls(difference, inside, old, new)
    return Contribution(
        difference.kind,
        function or None,
        file or None,
        line or None,
        inside or None,
        difference.ranks,
        difference.seconds,
        changed_lines=tuple(edited[:_MAX_CHANGED_LINES]),
        calls=calls,
        calls_of=counted if calls else None,
        awaited=awaited,
        busy_threads=busy_threads(difference.sites, old, new)
        if difference.kind == "threads"
        else None,
    )


def _line_and_call(
    difference: Difference, before: dict[Stack, float], after: dict[Stack, float], edits: Edits
) -> tuple[int, str]:
    place, sign = Place(*difference.sites[0][1:]), 1 if difference.seconds > 0 else -1
    hunks = edits.hunks(place.file)
    if difference.kind == "threads" and (loop := loop_of(after)):
        return loop.line, ""
    if difference.kind == "threads" and (loop := loop_of(before)):
        return loop.line and new_line(hunks, loop.line), ""
    if difference.spread:
        before, after = (
            {Stack(difference.sites[0], line): amount for line, amount in lines.items()}
            for lines in difference.spread.by_line(place)
        )
    growth: dict[tuple[int, str], float] = defaultdict(float)
    for stack, seconds in after.items():
        growth[stack.line, stack.inside] += sign * seconds
    for stack, seconds in before.items():
        growth[stack.line and new_line(hunks, stack.line), stack.inside] -= sign * seconds
    line, inside = max(growth, key=lambda key: growth[key], default=(0, ""))
    if difference.kind == "communication":
        # The routine says more than the call that packs its data.
        routines = {s.inside for s in (*before, *after) if s.site.activity == EXCHANGING}
        named = [key for key in growth if key[1] in routines and key[0] == line and growth[key] > 0]
        inside = max(named, key=lambda key: growth[key], default=(line, inside))[1]
    source = edits.source(place.file)
    is_gone = source and source.old.named(place.function) and not source.new.named(place.function)
    return 0 if is_gone else line, inside


def _calls(difference: Difference, inside: str, old: Side, new: Side) -> tuple[Calls | None, str]:
    """Counts the calls of its routine, or of its function, or of a callee that alone differs."""
    place = Place(*difference.sites[0][1:])
    if difference.kind == "communication" and inside in old.traffic | new.traffic:
        before, after = (side.traffic.get(inside, Traffic(0, 0)).calls for side in (old, new))
        return (before, after), inside
    own, within = calls_of(place, old, new), calls_from(place, inside, old, new)
    spread = difference.spread
    if spread and not differ(own) and differ_beneath(place, spread, _NOTABLE, old, new):
        return None, ""  # Its own count would say that no count has changed.
    return (within, inside) if differ(within) and not differ(own) else (own, place.function)


def _awaited(stacks: dict[Stack, float]) -> str | None:
    """Names the thread or process in which most of these stacks lie, but not the main one."""
    weights: dict[str | None, float] = defaultdict(float)
    for stack, seconds in stacks.items():
        links = [at for at, frame in enumerate(stack.frames) if frame.function in (THREAD, PROCESS)]
        if not links:
            weights[None] += seconds
            continue
        link, *frames = stack.frames[links[-1] :]
        own = [frame.function for frame in frames if frame.owner != LIBRARY]
        name = next((each for each in own if not _SAYS_NOTHING.fullmatch(plain_name(each))), "")
        if link.function == THREAD:
            weights[f"the thread that runs `{name}`" if name else "another thread"] += seconds
        else:
            is_worker = name and name != "main"
            worker = f"the worker that runs `{name}`" if is_worker else f"the process `{link.file}`"
            weights[worker] += seconds
    return max(weights, key=lambda name: weights[name], default=None)
