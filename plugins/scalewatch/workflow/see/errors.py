"""Reads failures from a job's folder, so that they show long before the run is judged."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.wording import short
from scalewatch.probe.description import JobDescription
from scalewatch.probe.results import (
    build_folder,
    launch_folder,
    read_build,
    read_cases,
    read_launch,
)
from scalewatch.results.tracebacks import quoted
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
        self._read: set[Path] = set()
        self._last_lines: set[str] = set()

    def lines(self, job: Job) -> Iterator[str]:
        for title, error in (*_failed_builds(job), *self._failed_cases(job)):
            last_line = error.strip().rpartition("\n")[2]
            if last_line not in self._last_lines and len(self._last_lines) < _MOST_SHOWN:
                self._last_lines.add(last_line)
                yield f"{title}:"
                yield from quoted(error)

    def _failed_cases(self, job: Job) -> Iterator[tuple[str, str]]:
        for launch in JobDescription.read(job.folder).launches:
            folder = launch_folder(job.folder, launch.id)
            with suppress(ValueError):  # Collecting reports a damaged file.
                if folder in self._read or not read_launch(folder):
                    continue
                self._read.add(folder)
                for case in read_cases(folder):
                    if case.status in ("failed", "timeout"):
                        name = f" ({case.name})" if case.name else ""
                        yield f"{case.status}: {launch.label}{name}", case.error or ""


def _failed_builds(job: Job) -> Iterator[tuple[str, str]]:
    for build in JobDescription.read(job.folder).builds:
        folder = build_folder(job.folder, build.name)
        with suppress(ValueError):
            if (result := read_build(folder)) and result.status != "ok":
                title = f"{result.status}: the build of {short(build.name)}"
                yield title, build_excerpt(folder)
