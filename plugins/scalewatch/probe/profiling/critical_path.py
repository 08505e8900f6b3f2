"""Replaces the time for which a main thread waits by what its threads and children did meanwhile.

The result still adds up to the time that has passed, so that many threads count no more than one.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from scalewatch.probe.profiling.raw_samples import SAMPLED, SLEPT, Process, Slice, Trace
from scalewatch.probe.profiling.waits import waits_for_ranks, waits_for_threads

# The seconds that a thread may take to wake another, and by which a sampled wait may end later.
_WAKING = 0.01
_SAMPLE = 0.005
# Only so many samples in a row show one wait at a barrier. What others did during shorter ones is
# not known.
_LONG_BARRIER = 3

Overlap = list[tuple[Slice, float]]
"""Slices, each with the part of it that lies in a window."""


class _Helper:
    """A thread or child process, other than the main thread."""

    def __init__(self, slices: list[Slice], process: Process | None = None) -> None:
        self.process = process
        self._slices = sorted(slices)
        self._starts = [each.start for each in self._slices]
        self._reach = list(accumulate((each.end for each in self._slices), max))
        self.start, self.end = self._starts[0], self._reach[-1]

    def within(self, start: float, end: float) -> Overlap:
        near = self._slices[
            bisect.bisect_right(self._reach, start) : bisect.bisect_left(self._starts, end)
        ]
        return [
            (each, (min(each.end, end) - max(each.start, start)) / (each.end - each.start))
            for each in near
            if each.end > max(start, each.start)
        ]

    def idling_that_ends(self, wait: Slice) -> Overlap:
        """Lists its sleeps during a wait, if the wait ended when it had done."""
        end = wait.end + (_SAMPLE if wait.ending == SAMPLED else 0)
        during = self.within(wait.start, wait.end)
        has_exited = self.process and self.process.ended and self.process.ended <= end
        lately = self.within(end - _WAKING - wait.queued, end)
        if not (has_exited or any(each.end <= end or not each.blocked for each, _ in lately)):
            return []
        # One that only looks for something to do sleeps on as before.
        # A wait that only the timer has sampled may have gone on after its last sample.
        going_on = {
            each.chain
            for each, _ in lately
            if each.end > end or (each.ending == SAMPLED and not has_exited)
        }
        return [
            (each, part) for each, part in during if each.blocked and each.chain not in going_on
        ]


class CriticalPath:
    def __init__(self, processes: Sequence[Process], traces: Sequence[Trace], cores: int) -> None:
        self._processes, self._cores = processes, cores
        self._at_barrier = {at for at, each in enumerate(traces) if waits_for_threads(each)}
        self._exchanging = {at for at, each in enumerate(traces) if waits_for_ranks(each)}

    def of_rank(self, pid: int) -> list[Slice]:
        """Follows the rank's own process. Children of a process that left no log count as its."""
        own = [each for each in self._processes if each.pid == pid]
        return self._of(own[0], [each for each in self._roots() if each.pid != pid]) if own else []

    def of_command(self, start: float, end: float) -> list[Slice]:
        # Around an MPI program there are only wrappers, which wait for it.
        programs = [each for each in self._processes if each.traffic] or self._roots()
        waiting = Slice(start, end, (), blocked=end - start)
        slices = self._follow([waiting], self._as_helpers(programs))
        return [each if each.chain else each._replace(blocked=0) for each in slices]

    def _roots(self) -> list[Process]:
        known = {each.pid for each in self._processes}
        return [each for each in self._processes if each.parent not in known]

    def _of(self, process: Process, adopted: Sequence[Process] = ()) -> list[Slice]:
        children = [each for each in self._processes if each.parent == process.pid]
        threads = [
            _Helper([self._of_thread(each) for each in slices])
            for slices in process.threads.values()
        ]
        helpers = [*threads, *self._as_helpers([*children, *adopted])]
        return list(self._follow(_with_whole_waits(process.main), helpers))

    def _as_helpers(self, processes: Sequence[Process]) -> list[_Helper]:
        paths = ((self._of(each), each) for each in processes)
        return [_Helper(slices, process) for slices, process in paths if slices]

    def _is_at_barrier(self, each: Slice) -> bool:
        return bool(each.chain) and each.chain[-1] in self._at_barrier

    def _of_thread(self, each: Slice) -> Slice:
        """Drops what holds nobody up: its spinning, and its waiting for a core between sleeps."""
        if self._is_at_barrier(each):
            return each._replace(busy=0, blocked=0, work=0)
        return each._replace(queued=0) if each.blocked else each

    def _follow(self, main: list[Slice], helpers: list[_Helper]) -> Iterator[Slice]:
        coming, present = sorted(helpers, key=lambda each: -each.start), []
        for is_at_barrier, group in groupby(main, self._is_at_barrier):
            slices = list(group)
            is_brief = is_at_barrier and len(slices) < _LONG_BARRIER
            is_brief = is_brief and slices[-1].end - slices[0].start < _LONG_BARRIER * _SAMPLE
            for each in slices:
                while coming and coming[-1].start < each.end:
                    present.append(coming.pop())
                present = [helper for helper in present if helper.end > each.start]
                own = each._replace(work=0) if is_at_barrier else each
                yield from self._replace(own, present, is_brief=is_brief) if present else [own]

    def _replace(self, main: Slice, helpers: list[_Helper], *, is_brief: bool) -> Iterator[Slice]:
        window, is_at_barrier = max(main.end - main.start, 1e-9), self._is_at_barrier(main)
        waited = main.blocked + (main.busy + main.queued if is_at_barrier else 0)
        if self._exchanging.intersection(main.chain):
            waited = 0
        # A sleep lasts as long whatever threads do. Waiting for a child often sleeps in a loop.
        awaited = [each for each in helpers if waited and (each.process or main.ending != SLEPT)]
        overlaps = {each: each.within(main.start, main.end) for each in helpers}
        pieces = [piece for each in awaited for piece in overlaps[each]]
        running = sum(each.busy * part for each, part in pieces)
        delayed = sum(each.queued * part for each, part in pieces)
        weight = waited / max(running + delayed, window)
        of_work = 0 if is_brief else weight

        # While more of the rank's threads run than it has cores, it is they that hold one up.
        all_running = sum(each.busy * part for some in overlaps.values() for each, part in some)
        crowding = all_running - running * of_work - (self._cores - 1) * window
        displaced = 0 if is_at_barrier else min(main.queued, max(crowding, 0))

        for helper, overlap in overlaps.items():
            share = (of_work if helper in awaited else 0) + displaced / (all_running or 1)
            for each, part in overlap:
                if each.busy or each.work:
                    yield _behind(main, each, busy=each.busy * part * share, work=each.work * part)
        left = max(waited - running * of_work - delayed * weight, 0)
        if not is_at_barrier:
            awaited.sort(key=lambda helper: -sum(each.busy for each, _ in overlaps[helper]))
            for idling in filter(None, (helper.idling_that_ends(main) for helper in awaited)):
                seconds = sum(each.blocked * part for each, part in idling)
                share = min(1, left / seconds) if seconds else 0
                for each, part in idling:
                    yield _behind(main, each, blocked=each.blocked * part * share)
                left -= seconds * share
        kept = left / waited if waited else 1
        not_spun = kept if is_at_barrier else 1
        yield main._replace(
            busy=main.busy * not_spun,
            blocked=main.blocked * kept,
            queued=main.queued * not_spun - displaced + delayed * weight,
        )


def _behind(
    main: Slice, helper: Slice, busy: float = 0, blocked: float = 0, work: float = 0
) -> Slice:
    start, end = max(main.start, helper.start), min(main.end, helper.end)
    return Slice(start, end, main.chain + helper.chain, busy, blocked, 0, work, main.region)


def _with_whole_waits(slices: list[Slice]) -> list[Slice]:
    """Joins the samples that the timer took during one wait."""
    joined: list[Slice] = []
    for each in slices:
        last = joined[-1] if joined else None
        is_same = last and (last.end, last.chain) == (each.start, each.chain)
        if last and is_same and not (last.busy or each.busy):
            blocked, queued = last.blocked + each.blocked, last.queued + each.queued
            joined[-1] = each._replace(start=last.start, blocked=blocked, queued=queued)
        else:
            joined.append(each)
    return joined
