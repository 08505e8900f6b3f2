"""The driver's part in profiling: it equips the ranks, and sums up what they leave."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from scalewatch.probe.description import PROFILER_VARIABLE
from scalewatch.probe.profiles import (
    COMPUTING,
    DESCHEDULED,
    FINISHED_EARLY,
    IDLE,
    UNSEEN,
    Site,
    Stack,
    write_profile,
)
from scalewatch.probe.profiling import library
from scalewatch.probe.profiling.owners import Owners
from scalewatch.probe.profiling.places import Places
from scalewatch.probe.profiling.raw_samples import Process, read_process
from scalewatch.probe.profiling.recorder import Recording, note_name, samples_prefix
from scalewatch.probe.profiling.summary import Summary
from scalewatch.probe.results import count_cases
from scalewatch.probe.task import Task, list_notes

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
            self._library = library.compiled(job_folder)
        except (library.NoLibraryError, OSError) as error:
            self._problem = str(error)

    def variables(self, given: dict[str, str]) -> dict[str, str]:
        """Returns what profiled ranks need in their environment, beside what they are given."""
        if not self._library:
            return {PROFILER_VARIABLE: ""}
        return {PROFILER_VARIABLE: str(self._library), **library.preloading(self._library, given)}

    def gather(self, scratch: Path, task: Task) -> None:
        """Adds a start's samples to the profiles of its cases. If that fails, the results stay."""
        try:
            self._gather(scratch, task)
        except (OSError, ValueError, LookupError) as error:
            self._say(f"warning: the profile is lost: {error!r}")

    def _gather(self, scratch: Path, task: Task) -> None:
        ranks, results = task.ranks * task.copies, Path(task.results)
        files = defaultdict(list)
        for name in list_notes(scratch):
            files[name[: name.rfind("-") + 1]].append(scratch / name)
        if (arrived := len(files[note_name(0).removesuffix("0")])) < ranks:
            raise LookupError(f"only {arrived} of {ranks} ranks left samples in the job's folder")
        first = count_cases(results) if task.kind == "command" else task.first_number
        touched = set()
        for start in range(0, ranks, _BATCH):
            batch = {
                rank: [read_process(file) for file in files[samples_prefix(rank)]]
                for rank in range(start, min(start + _BATCH, ranks))
            }
            self._places_for(task).prepare(each for some in batch.values() for each in some)
            for rank, processes in batch.items():
                for place, recording in json.loads((scratch / note_name(rank)).read_bytes()):
                    touched.add(first + place)
                    summary = self._summaries.setdefault(first + place, Summary(ranks))
                    self._add(summary, rank, Recording(**recording), processes)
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

    def _add(
        self, summary: Summary, rank: int, recording: Recording, processes: list[Process]
    ) -> None:
        if rank == 0:
            summary.add_calls(recording.calls, recording.slowest_seconds)
        regions = set(recording.regions)
        for process in processes:
            for region, routine, calls, size in process.traffic:
                if region in regions:
                    summary.add_traffic(routine, calls, size)
        parts = list(self._parts(recording, processes))
        seen, own = sum(seconds for _, seconds in parts), recording.own_seconds
        # Processes that ran side by side share the time that has passed.
        scale = min(1, own / seen) if seen else 1
        for stack, seconds in parts:
            summary.add(rank, stack, seconds * scale)
        summary.add(rank, Stack(Site(UNSEEN)), own - seen)
        summary.add(rank, Stack(Site(FINISHED_EARLY)), recording.slowest_seconds - own)

    def _parts(
        self, recording: Recording, processes: list[Process]
    ) -> Iterator[tuple[Stack, float]]:
        assert self._places
        sampled = [each for each in processes if each.total_busy is None]
        if not any(each.samples for each in sampled) and len(sampled) < len(processes):
            self._blind_spots[f"No functions or messages were seen: {self._problem}"] = None
            busy = min(sum(each.total_busy or 0 for each in processes), recording.own_seconds)
            yield Stack(Site(COMPUTING)), busy
            return
        # Beside an MPI program there are only wrappers, which wait for it.
        sampled = [each for each in sampled if each.traffic] or sampled
        parents, regions = {each.parent for each in sampled}, set(recording.regions)
        for process in sampled:
            if process.is_python_only:
                unseen = "Compiled functions and the counts of messages were not seen"
                self._blind_spots[f"{unseen}: {self._problem}"] = None
            yield Stack(Site(DESCHEDULED)), sum(process.descheduled.get(at, 0) for at in regions)
            for sample in process.samples:
                if sample.region in regions:
                    stack = self._places.stack_of(sample, is_python_only=process.is_python_only)
                    yield stack, sample.busy
                    if stack.site.activity == COMPUTING:
                        stack = stack._replace(site=stack.site._replace(activity=IDLE))
                    if process.pid not in parents:
                        yield stack, sample.blocked
