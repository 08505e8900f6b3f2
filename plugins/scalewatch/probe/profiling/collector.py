"""The driver's part in profiling: it equips the ranks, and sums up what they leave."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

from scalewatch.probe.profiles import (
    COMPUTING,
    DESCHEDULED,
    FINISHED_EARLY,
    HOLDING,
    IDLE,
    UNSEEN,
    Site,
    Stack,
    write_profile,
)
from scalewatch.probe.profiling import library
from scalewatch.probe.profiling.counted import add_counts
from scalewatch.probe.profiling.owners import Owners
from scalewatch.probe.profiling.places import Places
from scalewatch.probe.profiling.recordings import RankRecordings, Recording, note_name
from scalewatch.probe.profiling.summary import Summary
from scalewatch.probe.results import count_cases
from scalewatch.probe.task import PROFILER_VARIABLE, Task, list_notes

# So many ranks' samples are in memory at once.
_BATCH = 128


class Collector:
    """Serves all starts of one launch."""

    def __init__(
        self,
        job_folder: Path,
        variables: dict[str, str],
        say: Callable[[str], None],
        records: str = "time",
    ) -> None:
        self._job_folder, self._given, self._say = job_folder, variables, say
        self._records = records
        self._summaries: dict[int, Summary] = {}
        self._places: Places | None = None
        self._blind_spots: dict[str, None] = {}
        self._problem = "the sampling library was not loaded, as in a statically linked program"
        self._library: Path | None = None
        try:
            self._library = library.compiled(job_folder, for_memory=records == "memory")
        except (library.NoLibraryError, OSError) as error:
            self._problem = str(error)

    def variables(self, given: dict[str, str]) -> dict[str, str]:
        """Returns what profiled ranks need in their environment, beside what they are given."""
        own = {PROFILER_VARIABLE: str(self._library or ""), library.RECORDS_VARIABLE: self._records}
        if not self._library or self._records == "calls":
            return own
        return {**own, **library.preloading(self._library, given)}

    def gather(self, scratch: Path, task: Task) -> None:
        """Adds a start's samples to the profiles of its cases. If that fails, the results stay."""
        try:
            self._gather(scratch, task)
        except (OSError, ValueError, LookupError) as error:
            self._say(f"warning: the profile is lost: {error!r}")

    def _gather(self, scratch: Path, task: Task) -> None:
        ranks, results = task.ranks * task.copies, Path(task.results)
        names = [note_name(rank) for rank in range(ranks)]
        if (arrived := len(set(names).intersection(list_notes(scratch)))) < ranks:
            raise LookupError(f"only {arrived} of {ranks} ranks left samples in the job's folder")
        first = count_cases(results) if task.kind == "command" else task.first_number
        touched = set()
        for start in range(0, ranks, _BATCH):
            batch = [
                RankRecordings.from_note(json.loads((scratch / name).read_bytes()))
                for name in names[start : start + _BATCH]
            ]
            self._places_for(task).prepare(batch)
            for rank, own in enumerate(batch, start):
                self._blind_spots.update(dict.fromkeys(own.blind_spots))
                for place, recording in own.by_place.items():
                    touched.add(first + place)
                    summary = self._summaries.setdefault(first + place, Summary(ranks))
                    self._add(summary, rank, recording, own)
        for name in self._places_for(task).stripped_modules:
            self._blind_spots[f"{name} is stripped, so only exported functions have names"] = None
        for case in touched:
            write_profile(results, case, self._summaries[case].profile(list(self._blind_spots)))

    def _places_for(self, task: Task) -> Places:
        if self._places is None:
            roots = (self._given.get(f"SCALEWATCH_{name}") for name in ("PREFIX", "CHECKOUT"))
            code = [*task.code_paths, *filter(None, roots)]
            self._places = Places(Owners(code, [task.directory, str(self._job_folder)]))
        return self._places

    def _add(self, summary: Summary, rank: int, recording: Recording, own: RankRecordings) -> None:
        assert self._places
        if rank == 0:  # A peak is no sum over the calls.
            calls = 1 if self._records == "memory" else recording.calls
            summary.add_calls(calls, recording.slowest_seconds)
        if self._records == "calls":
            add_counts(summary, self._places, recording.counts)
            for kernel in recording.kernels:
                summary.add_kernel(*kernel)
        elif self._records == "time":
            self._add_time(summary, rank, recording, own)
        elif own.is_python_only or own.unseen_busy is not None:
            self._blind_spots[f"No allocations were seen: {self._problem}"] = None
        else:
            for trace, size in recording.held:
                stack = self._places.stack_of([own.traces[trace]], is_in_call=True)
                summary.add(rank, _doing(HOLDING, stack), size)

    def _add_time(
        self, summary: Summary, rank: int, recording: Recording, own: RankRecordings
    ) -> None:
        assert self._places
        for use in recording.traffic:
            summary.add_traffic(*use)
        parts = [(Stack(Site(DESCHEDULED)), recording.queued)]
        if own.unseen_busy is not None:
            self._blind_spots[f"No functions or messages were seen: {self._problem}"] = None
            parts.append((Stack(Site(COMPUTING)), own.unseen_busy))
        if own.is_python_only:
            unseen = "Compiled functions, threads and the counts of messages were not seen"
            self._blind_spots[f"{unseen}: {self._problem}"] = None
        for chain, busy, blocked, work in recording.chains:
            stack = self._places.stack_of(
                [own.traces[each] for each in chain],
                is_in_call=bool(blocked),
                is_python_only=own.is_python_only,
            )
            is_computing = stack.site.activity == COMPUTING
            parts += [(stack, busy), (_doing(IDLE, stack) if is_computing else stack, blocked)]
            summary.add_work(stack.site, work)
        seen, seconds = sum(seconds for _, seconds in parts), recording.own_seconds
        scale = min(1, seconds / seen) if seen else 1
        for stack, part in parts:
            summary.add(rank, stack, part * scale)
        summary.add(rank, Stack(Site(UNSEEN)), seconds - seen)
        summary.add(rank, Stack(Site(FINISHED_EARLY)), recording.slowest_seconds - seconds)


def _doing(activity: str, stack: Stack) -> Stack:
    return stack._replace(site=stack.site._replace(activity=activity))
