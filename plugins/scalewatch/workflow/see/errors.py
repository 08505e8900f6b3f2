"""Reads failures from a job's folder, so that they show long before the run is judged."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.wording import short
from scalewatch.probe.description import JobDescription
from scalewatch.probe.results import (
    RESULTS_FOLDER,
    build_folder,
    build_folders,
    read_build,
    read_cases,
    read_launch,
)
from scalewatch.results.tracebacks import quoted, way_of_failing
from scalewatch.workflow.jobs.logs import build_excerpt

_MOST_SHOWN = 10


def state_of(job: Job, status: JobStatus) -> str:
    """Returns the scheduler's word, except that a job has not completed whose build failed."""
    if status.state == "completed" and job.files.order.exists() and any(_failed_builds(job)):
        return "failed"
    return status.state


class NewErrors:
    """Gives each error once, however many launches and jobs meet it."""

    def __init__(self) -> None:
        self._read: dict[str, set[str]] = defaultdict(set)
        self._ways: set[str] = set()

    def lines(self, job: Job) -> Iterator[str]:
        for title, error in (*_failed_builds(job), *self._failed_cases(job)):
            if (way := way_of_failing(error)) not in self._ways and len(self._ways) < _MOST_SHOWN:
                self._ways.add(way)
                yield f"{title}:"
                yield from quoted(error)

    def _failed_cases(self, job: Job) -> Iterator[tuple[str, str]]:
        labels = cache(lambda: {e.id: e.label for e in JobDescription.read(job.folder).launches})
        read = self._read[job.name]
        for folder in sorted((job.folder / RESULTS_FOLDER).glob("*"), key=str):
            with suppress(ValueError):  # Collecting reports a damaged file.
                if folder.name in read or not read_launch(folder):
                    continue
                read.add(folder.name)
                for case in read_cases(folder):
                    if case.status in ("failed", "timeout"):
                        name = f" ({case.name})" if case.name else ""
                        yield f"{case.status}: {labels()[folder.name]}{name}", case.error or ""


def _failed_builds(job: Job) -> Iterator[tuple[str, str]]:
    if not any(build_folders(job.folder)):  # The description of a large job is slow to read.
        return
    for build in JobDescription.read(job.folder).builds:
        folder = build_folder(job.folder, build.name)
        with suppress(ValueError):
            if (result := read_build(folder)) and result.status != "ok":
                title = f"{result.status}: the build of {short(build.name)}"
                yield title, build_excerpt(folder)
