"""Gives a profile of the old commit the names that its functions and files have in the new one."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from scalewatch.model.edits import Edits
from scalewatch.probe.profiles import LIBRARY, Call, Frame, Profile, Site, Stack

_Key = TypeVar("_Key")


def as_named_now(profile: Profile, edits: Edits) -> Profile:
    @cache
    def now(function: str, file: str) -> tuple[str, str]:
        file = edits.moved(file)
        source = edits.source(file or edits.defining(function)) if function else None
        return source.renamed(function) if source else function, file

    def site(old: Site) -> Site:
        return Site(old.activity, *now(old.function, old.file))

    def frame(old: Frame) -> Frame:
        return old if old.owner == LIBRARY else Frame(*now(*old[:2]), *old[2:])

    def stack(old: Stack) -> Stack:
        return old._replace(site=site(old.site), frames=tuple(map(frame, old.frames)))

    sites: dict[Site, list[float]] = {}
    for old, amounts in profile.sites.items():
        sites[site(old)] = np.add(sites.get(site(old), 0), amounts).tolist()
    return replace(
        profile,
        sites=sites,
        stacks=_summed(profile.stacks, stack),
        work=_summed(profile.work, site),
        calls=_summed(profile.calls, lambda old: Call(*now(*old[:2]), *now(*old[2:]))),
        lines_run={edits.moved(file): lines for file, lines in profile.lines_run.items()},
    )


def _summed(amounts: dict[_Key, float], renamed: Callable[[_Key], _Key]) -> dict[_Key, float]:
    found: dict[_Key, float] = defaultdict(float)
    for key, amount in amounts.items():
        found[renamed(key)] += amount
    return dict(found)
