"""Showing the jobs while a command waits for them. All of it goes to standard error."""

import signal
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.probe.description import JobDescription
from scalewatch.probe.results import RESULTS_FOLDER, SHARED_CORES, read_launch
from scalewatch.workflow.jobs.loop import Watcher, drive
from scalewatch.workflow.jobs.orders import Steps, read_order

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_DOING = {"history": "measure", "pull_request": "compare"}


def drive_with_progress(all_steps: Iterable[Steps], import_meanwhile: Iterable[str] = ()) -> None:
    """Drives the jobs, with bars on a terminal, and elsewhere a line when a state changes."""
    modules = list(import_meanwhile)

    def watcher(show: Watcher) -> Watcher:
        def watch(jobs: list[Job], statuses: Mapping[str, JobStatus]) -> None:
            show(jobs, statuses)
            for job in jobs:
                if statuses[job.name].ended:
                    _warn_of_shared_cores(job)
            while modules:
                import_module(modules.pop())

        return watch

    # A CI job that is cancelled gets SIGTERM, and must not leave its jobs in the queue.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if sys.stderr.isatty():
            with _new_bars() as bars:
                drive(all_steps, watcher(_Bars(bars).show))
        else:
            drive(all_steps, watcher(_Lines().show))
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
                print(f"warning: {_title(job)}: {crowding}, which slows them", file=sys.stderr)
                return


def _title(job: Job) -> str:
    purpose = read_order(job.folder).purpose
    if purpose == "build":
        return f"build {job.placement.variant}".rstrip()
    return f"{_DOING.get(purpose, purpose)} {job.placement.label}"


def _state(status: JobStatus) -> str:
    return f"{status.state} ({status.reason})" if status.reason else status.state


class _Lines:
    def __init__(self) -> None:
        self.states: dict[str, str] = {}

    def show(self, jobs: list[Job], statuses: Mapping[str, JobStatus]) -> None:
        for job in jobs:
            if self.states.get(job.name) != (state := _state(statuses[job.name])):
                self.states[job.name] = state
                print(f"{_title(job)}: {state}", file=sys.stderr)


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
        self.tasks: dict[str, TaskID] = {}

    def show(self, jobs: list[Job], statuses: Mapping[str, JobStatus]) -> None:
        for job in jobs:
            if job.name not in self.tasks:
                work = JobDescription.read(job.folder)
                total = len(work.builds) + len(work.launches)
                self.tasks[job.name] = self.bars.add_task(_title(job), total=total, state="")
            status = statuses[job.name]
            begun = len(list((job.folder / RESULTS_FOLDER).glob("*/")))
            done = begun if status.state == "completed" else max(0, begun - 1)
            self.bars.update(self.tasks[job.name], completed=done, state=_state(status))
