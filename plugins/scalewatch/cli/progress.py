"""Showing the jobs while a command waits for them. All of it goes to standard error."""

import signal
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.probe.results import RESULTS_FOLDER, SHARED_CORES, read_launch
from scalewatch.workflow.jobs.loop import Watcher, drive
from scalewatch.workflow.jobs.orders import Work, read_order
from scalewatch.workflow.see.errors import NewErrors, state_of
from scalewatch.workflow.see.progress import (
    BackfillProgress,
    Estimator,
    roughly,
    subject_of,
    title_of,
)

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_FIRST_LINE_SECONDS, _LINE_SECONDS = 10, 60
_BAR_SECONDS = 0.5
_SHARE_OF_TIME = 0.02
_ERROR_SECONDS = 5


def drive_with_progress(
    all_work: Iterable[Work], errors: NewErrors, import_meanwhile: Iterable[str] = ()
) -> None:
    """Drives the jobs, with bars on a terminal, and elsewhere a line now and then."""
    modules = list(import_meanwhile)
    errors_due: dict[str, float] = {}

    def watcher(show: Watcher) -> Watcher:
        def watch(jobs: list[Job], statuses: Mapping[str, JobStatus]) -> None:
            show(jobs, statuses)
            for job in jobs:
                has_ended = statuses[job.name].ended
                if has_ended:
                    _warn_of_shared_cores(job)
                if has_ended or time.monotonic() >= errors_due.get(job.name, 0):
                    errors_due[job.name] = time.monotonic() + _ERROR_SECONDS
                    for line in errors.lines(job):
                        print(line, file=sys.stderr)
            while modules:
                resolve_name(modules.pop())

        return watch

    # A CI job that is cancelled gets SIGTERM, and must not leave its jobs in the queue.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if sys.stderr.isatty():
            with _new_bars() as bars:
                drive(all_work, watcher(_Bars(bars).show))
        else:
            drive(all_work, watcher(_Lines().show))
    except KeyboardInterrupt as interrupt:
        fate = "the jobs are cancelled"
        if interrupt.args:
            fate = (
                f"the cluster does not answer, so {', '.join(interrupt.args)} may still run, "
                "until you cancel them there or the next command reaches it"
            )
        print(f"Interrupted: {fate}. The same command resumes.", file=sys.stderr)
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


def _warn_of_shared_cores(job: Job) -> None:
    """Warns once for a job, except for those that only measure a placement again."""
    if read_order(job.folder).purpose in ("confirm", "bisect"):
        return
    with suppress(ValueError):  # Collecting reports a damaged file.
        for launch in filter(None, map(read_launch, (job.folder / RESULTS_FOLDER).glob("*/"))):
            if crowding := launch.environment.get(SHARED_CORES):
                print(f"warning: {title_of(job)}: {crowding}, which slows them", file=sys.stderr)
                return


def _introduce(job: Job) -> None:
    if backfill := BackfillProgress.of(job.files.run):
        print(f"backfill: {backfill}", file=sys.stderr)
    print(f"{title_of(job)}: {subject_of(job)}", file=sys.stderr)


def _state(job: Job, status: JobStatus) -> str:
    state = state_of(job, status)
    return f"{state} ({status.reason})" if status.reason else state


class _Lines:
    """Prints each change of state, and the progress of a job that runs for long."""

    def __init__(self) -> None:
        self.states: dict[str, str] = {}
        self.due: dict[str, float] = {}

    def show(self, jobs: list[Job], statuses: Mapping[str, JobStatus]) -> None:
        now = time.monotonic()
        for job in jobs:
            status = statuses[job.name]
            if job.name not in self.states:
                _introduce(job)
            if self.states.get(job.name) != (state := _state(job, status)):
                self.states[job.name], self.due[job.name] = state, now + _FIRST_LINE_SECONDS
                print(f"{title_of(job)}: {state}", file=sys.stderr)
            elif status.state == "running" and now >= self.due[job.name]:
                self.due[job.name] = now + _LINE_SECONDS
                progress = Estimator(job).progress(status)
                print(f"{title_of(job)}: {state}, {progress}", file=sys.stderr)


def _new_bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[state]}", markup=False),
        console=Console(stderr=True),
        refresh_per_second=2,  # Local jobs share these cores.
    )


class _Bars:
    def __init__(self, bars: "Progress") -> None:
        self.bars = bars
        self.tasks: dict[str, tuple[TaskID, Estimator]] = {}
        self.due = 0.0

    def show(self, jobs: list[Job], statuses: Mapping[str, JobStatus]) -> None:
        began = time.monotonic()
        is_due = began >= self.due
        for job in jobs:
            status = statuses[job.name]
            if job.name not in self.tasks:
                _introduce(job)
                estimator = Estimator(job)
                task = self.bars.add_task(title_of(job), total=estimator.total, state="")
                self.tasks[job.name] = task, estimator
            if is_due or status.ended:
                task, estimator = self.tasks[job.name]
                progress = estimator.progress(status)
                left = (
                    f", about {roughly(progress.seconds_left)} left"
                    if progress.seconds_left
                    else ""
                )
                self.bars.update(task, completed=progress.done, state=_state(job, status) + left)
        if is_due:  # Counting thousands of launches must not keep a login node busy.
            self.due = began + max(_BAR_SECONDS, (time.monotonic() - began) / _SHARE_OF_TIME)
