"""Tells time that goes into moving data from time that goes into waiting for other ranks."""

import math
import re
from collections import defaultdict
from dataclasses import replace

from scalewatch.analysis.attribution.sides import (
    CERTAIN,
    LIKELY,
    Side,
    certainty,
    change,
    holds,
    is_disturbed,
    is_evident,
)
from scalewatch.analysis.attribution.work import Difference
from scalewatch.probe.profiles import DESCHEDULED, EXCHANGING, PACKING, Site, Traffic

_POLLS = re.compile(r"MPI_(Test|Iprobe|Improbe)")
_COMPLETES = re.compile(r"MPI_(Wait|Test|Win_|I?m?(recv|probe))", re.IGNORECASE)
_STARTS = re.compile(r"MPI_(I(?!nit)|Start|R?(put|get|accumulate)|[sbr]?send)", re.IGNORECASE)
_SAME_TRAFFIC = 0.05
# Waiting that is at least this part of the work that caused it makes that work an imbalance.
_TAKING_TURNS = 0.4


def with_exchanges(
    old: Side, new: Side, work: list[Difference], floor: float, *, same_setting: bool
) -> list[Difference]:
    """Adds the differences in communication to those in work.

    `same_setting` says that both sides have the same ranks and the same MPI. The same messages
    should then take the same time, so that more time is more likely to be waiting.
    """
    functions = defaultdict(list)
    for site in sorted(old.sites | new.sites):
        if site.activity in (EXCHANGING, PACKING):
            functions[site.function, site.file].append(site)
    changed = changed_routines(old, new)
    # A rank that lost its core keeps the others waiting for as long.
    disturbance = abs(change(*(s.doing(DESCHEDULED).mean(axis=1) for s in (old, new))))
    moving: list[Difference] = []
    waiting: list[Difference] = []
    of_others = []
    for sites in map(tuple, functions.values()):
        routines = routines_at(sites, old, new)
        is_other_traffic = any(_follows(routine, changed) for routine in routines)
        is_counted = same_setting and all(_is_counted(name, old, new) for name in routines)
        on_busiest = [side.at(*sites)[:, side.busiest].mean(axis=1) for side in (old, new)]
        found = Difference("communication", sites, change(*on_busiest))
        needed = LIKELY if is_other_traffic else CERTAIN
        is_clear = abs(certainty(*on_busiest)) > needed and holds(*on_busiest)
        is_clear = is_clear or is_evident(on_busiest[0], on_busiest[1], old, new)
        if abs(found.seconds) >= floor and is_clear:
            if is_other_traffic or abs(found.seconds) > 2 * disturbance:
                (waiting if is_counted and not is_other_traffic else moving).append(found)
        elif is_other_traffic:
            on_all = [side.at(*sites).mean(axis=1) for side in (old, new)]
            if abs(change(*on_all)) >= floor and abs(certainty(*on_all)) > CERTAIN:
                of_others.append(replace(found, seconds=change(*on_all)))
    if not (work or moving):
        return of_others or waiting
    # On a busy machine the ranks also take turns to be without a core.
    waited = 0 if is_disturbed(old, new) else sum(each.seconds for each in waiting)
    return [*_with_waiting(work, waited, new.ranks), *moving]


def changed_routines(old: Side, new: Side) -> set[str]:
    """Finds the MPI routines whose calls or bytes differ. Polls only count how long a wait was."""
    none = Traffic(0, 0)
    return {
        name
        for name in old.traffic.keys() | new.traffic.keys()
        for before, after in zip(
            old.traffic.get(name, none), new.traffic.get(name, none), strict=True
        )
        if not _POLLS.match(name)
        and not math.isclose(before or 0, after or 0, rel_tol=_SAME_TRAFFIC)
    }


def routines_at(sites: tuple[Site, ...], *sides: Side) -> set[str]:
    exchanging = [site for site in sites if site.activity == EXCHANGING]
    found = {stack.inside for side in sides for site in exchanging for stack in side.stacks[site]}
    return found - {""} or {"unknown"}


def _follows(routine: str, changed: set[str]) -> bool:
    """Tells whether the routine's time depends on one of the changed routines' traffic."""
    completes_one = _COMPLETES.match(routine) and any(map(_STARTS.match, changed))
    return routine in changed or bool(completes_one) or (routine == "unknown" and bool(changed))


def _is_counted(routine: str, old: Side, new: Side) -> bool:
    uses = [side.traffic[routine] for side in (old, new) if routine in side.traffic]
    return bool(uses) and all(each.bytes is not None for each in uses)


def _with_waiting(work: list[Difference], waited: float, ranks: int) -> list[Difference]:
    """Lays the waiting of even the busiest ranks on work that the ranks do in turn."""
    largest = max(work, key=lambda each: each.seconds * waited, default=None)
    if (
        not largest
        or largest.kind in ("imbalance", "threads")
        or waited / largest.seconds < _TAKING_TURNS
    ):
        return work
    seconds = largest.seconds * min(1 + waited / largest.seconds, ranks)
    in_turn = Difference("imbalance", largest.sites, seconds, tuple(range(ranks)))
    return [in_turn if each is largest and ranks > 1 else each for each in work]
