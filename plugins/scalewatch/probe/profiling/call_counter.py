"""Counts the calls of Python's functions and notes which lines run, in a launch that is not timed.

Commands written in Python get a copy, so it imports nothing of the probe.
"""

from __future__ import annotations

import dis
import sys
import threading
from collections import Counter
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FrameType
from typing import Any

# Following lines is slow. After so many, all of a function's lines count as having run.
_MOST_LINES = 300_000
_RESUMES = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


class _Tally:
    """One function's. Its callers are known by the id of their code, which is quick to hash."""

    def __init__(self, code: CodeType) -> None:
        self.code, self.left = code, _MOST_LINES
        self.callers: Counter[tuple[int, int, int]] = Counter()
        self.lines: set[int] = set()

    def on_line(self, frame: FrameType, event: str, _: object) -> Any:
        self.lines.add(frame.f_lineno)
        self.left -= 1
        if self.left < 0:
            frame.f_trace_lines = False
        return self.on_line

    def lines_run(self) -> list[int]:
        lines = self.lines if self.left >= 0 else {at for _, at in dis.findlinestarts(self.code)}
        return sorted(filter(None, lines))


class CallCounter:
    def __init__(self) -> None:
        self._region = 0
        self._tallies: dict[tuple[int, int], _Tally] = {}
        self._callers: dict[int, CodeType] = {}
        threading.settrace(self._on_call)

    def enter(self, region: int) -> None:
        """Counts what follows towards a region, or towards none if that is 0."""
        self._region = region
        sys.settrace(self._on_call if region else None)

    def counts(self) -> list[list[Any]]:
        """Lists each function's region, place, lines that ran, and callers with their counts."""
        found = []
        for (region, _), tally in list(self._tallies.items()):
            # A generator is entered again after each `yield`.
            beginning = min((entry for _, _, entry in list(tally.callers)), default=0)
            callers = [
                [_place(self._callers[caller], line), count]
                for (caller, line, entry), count in list(tally.callers.items())
                if entry == beginning
            ]
            place = _place(tally.code, tally.code.co_firstlineno)
            found.append([region, place, tally.lines_run(), callers])
        return found

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        if not self._region:
            return None
        code, caller = frame.f_code, frame.f_back or frame
        if (tally := self._tallies.get((self._region, id(code)))) is None:
            tally = self._tallies[self._region, id(code)] = _Tally(code)
        self._callers[id(caller.f_code)] = caller.f_code
        entry = frame.f_lasti if code.co_flags & _RESUMES else 0
        tally.callers[id(caller.f_code), caller.f_lineno or 0, entry] += 1
        return tally.on_line if tally.left >= 0 else None


def _place(code: CodeType, line: int) -> tuple[str, int, str]:
    return code.co_filename, line, code.co_name
