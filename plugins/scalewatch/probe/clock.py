"""A clock that goes on when a benchmark patches `time`, or uses freezegun or time-machine."""

from __future__ import annotations

import time


class Clock:
    """Holds the real functions in a class, since freezegun replaces those that modules hold."""

    seconds = staticmethod(time.perf_counter)
    """From an arbitrary start. time-machine patches the other clocks from within, in C."""
    sleep = staticmethod(time.sleep)
    _start = time.time() - time.perf_counter()

    @classmethod
    def since_epoch(cls) -> float:
        return cls._start + cls.seconds()
