"""Starting the ranks of a launch once, and finding out how they ended."""

from __future__ import annotations

import os
import re
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scalewatch.probe.capped_output import CappedOutput
from scalewatch.probe.description import Launch
from scalewatch.probe.dialects import fitted
from scalewatch.probe.driver.code import Installation
from scalewatch.probe.driver.layout import layout_of
from scalewatch.probe.driver.lfs import missing_files, unfetched
from scalewatch.probe.driver.log import Log
from scalewatch.probe.driver.own_code import own_command, write_imports
from scalewatch.probe.driver.processes import Processes
from scalewatch.probe.driver.variables import added_folders, launcher_variables, rank_variables
from scalewatch.probe.driver.workspace import WORK_FOLDER, Rewinder
from scalewatch.probe.errors import UnfitClusterError, describe_exit
from scalewatch.probe.faults import reports_fault
from scalewatch.probe.ownership import remove_tree
from scalewatch.probe.results import SHARED_CORES, count_cases
from scalewatch.probe.task import (
    FINISHED,
    ORIGINS,
    STARTED,
    Stop,
    Task,
    list_notes,
    read_note,
    read_stop,
)

SCRATCH_FOLDER = "scratch"
NO_RESULT = Stop("failed", "the ranks ended without a result, perhaps by os._exit or exec")
# Ranks that are done can still hang, on a thread or on a child that holds their output open.
_EXIT_SECONDS = 10
_RESTORE_SECONDS = 30
_SIGNAL_LAG = 3
_SLOW_START = 10


@dataclass(frozen=True)
class Ending:
    stop: Stop | None
    """None if all went well."""
    scratch: Path
    delay: float
    """Seconds for which the launcher kept the ranks waiting, which are not the case's."""

    def note(self, name: str) -> Any:
        return read_note(self.scratch, name)


class Starter:
    def __init__(
        self, launch: Launch, job_folder: Path, probe: Path, installation: Installation, log: Log
    ) -> None:
        self._launch, self._job_folder, self._log = launch, job_folder, log
        self._installation = installation
        self._layout = layout_of(installation.python_paths, installation.variables)
        self._has_shown_origins = False
        self.rewinder = Rewinder(job_folder, launch, installation)
        self._program = [sys.executable, str(probe)]
        self._starts = 0
        self.timeout, self.mask = launch.timeout, log.mask
        self.environment: dict[str, str] = {}
        """As the ranks described it."""
        self._collector = None
        if launch.profiled:
            from scalewatch.probe.profiling.collector import Collector

            self._collector = Collector(job_folder, installation.variables, log.say, launch.records)

    def start(
        self, task: Task, *, timeout: float | None = None, outputs: Sequence[CappedOutput] = ()
    ) -> Ending:
        """Starts the ranks and waits for them.

        `outputs` get a copy's output each. The time limit starts anew with each case.
        """
        scratch = self._new_scratch()
        task, variables = self._prepared(task, scratch)
        self._log.take_tail()

        def on_output(copy: int, chunk: bytes) -> None:
            self._log.write(chunk)
            if outputs:
                outputs[copy].write(chunk)

        watch = _Watch(scratch, Path(task.results), timeout or self.timeout)
        hung_at = None
        try:
            with Processes(on_output) as processes:
                for copy in range(task.copies):
                    self._spawn(
                        processes, task, variables, scratch, ["rank", str(scratch), str(copy)]
                    )
                code = processes.wait(watch.is_over)
                # What the launcher says on being ended would only bury the cause.
                if watch.timed_out:
                    processes.signal_matching(self._hears_stack_request, signal.SIGUSR2)
                    hung_at = self._log.take_tail()
        finally:
            self._restore_clocks(task, variables, scratch)

        described = read_note(scratch, STARTED)
        crowding = SHARED_CORES not in self.environment and (described or {}).get(SHARED_CORES)
        self.environment.update(described or {})
        met = described is not None
        if hung_at is None:
            stop = self._why_stopped(scratch, code, met=met)
        else:
            stop = self._timed_out(hung_at, timeout or self.timeout, met=met)
        if crowding:
            self._log.say(f"warning: {crowding}, which slows them")
        stop = self._with_origins(stop, scratch)
        if stop:
            stop = replace(stop, error=self._log.mask(stop.error))
        if stop and not met:
            stop = replace(stop, of_all_cases=True)
        if self._collector and not stop and (outputs or task.kind != "command"):
            self._collector.gather(scratch, task)
        return Ending(stop, scratch, watch.delay)

    def _prepared(self, task: Task, scratch: Path) -> tuple[Task, dict[str, str]]:
        """Writes what the ranks read, and returns that with their variables."""
        installation, layout = self._installation, self._layout
        variables = rank_variables(task, self._launch, installation, layout)
        if self._collector:
            variables.update(self._collector.variables(variables))
        if task.kind == "command":
            task = replace(task, target=own_command(task.target, installation, layout))
        is_build = "SCALEWATCH_PREFIX" in installation.variables
        task = replace(
            task,
            has_patterns=self._launch.is_searched,
            built=[*layout.programs, *layout.libraries] if is_build else [],
            variables=list(variables),
            own_folders=[str(self._job_folder), *added_folders(variables)],
        )
        write_imports(scratch, task, installation, layout, self._job_folder / WORK_FOLDER)
        task.write(scratch)
        return task, variables

    def _with_origins(self, stop: Stop | None, scratch: Path) -> Stop | None:
        """Logs where the code came from, and returns the start's end in the light of that."""
        if not self._has_shown_origins and (origins := read_note(scratch, ORIGINS)):
            self._has_shown_origins = True
            for name, file in origins.items():
                self._log.say(f"[scalewatch] {name} came from {file}")
        checkout = self._installation.variables.get("SCALEWATCH_CHECKOUT")
        if stop and stop.status == "failed" and checkout and (missing := unfetched(Path(checkout))):
            is_why = any(Path(name).name in stop.error for name in missing)
            headline, _, rest = stop.error.partition("\n")
            error = f"{headline}. {missing_files(missing)}\n{rest}".strip()
            return replace(stop, error=error, cause="cluster" if is_why else stop.cause)
        return stop

    def _timed_out(self, hung_at: str, allowed: float, *, met: bool) -> Stop:
        limit = f"timed out after {self.timeout:g} s; raise `timeout` if it needs longer"
        stop = Stop("timeout", f"{limit}\n{hung_at}".strip())
        # A command's last round may have been left too little time even to start.
        launcher_took_it = not met and allowed > self.timeout / 2
        return stop.as_fault() if launcher_took_it or reports_fault(hung_at) else stop

    def _why_stopped(self, scratch: Path, code: int | None, *, met: bool) -> Stop | None:
        tail = self._log.take_tail()
        if stop := read_stop(scratch):
            self._log.say(stop.error)
            if not stop.see_output:
                return stop
            stop = replace(stop, error=f"{stop.error}\n{tail}".strip())
            return stop.as_fault() if reports_fault(tail) else stop
        if read_note(scratch, FINISHED) or (met and not code):
            return None
        stop = self._died(code, tail) if code else NO_RESULT
        # Until the ranks have met, nothing of the benchmark or the commit has run.
        return stop.as_fault() if not met or reports_fault(tail) else stop

    def _died(self, code: int, tail: str) -> Stop:
        if crash := re.search(r"^Fatal Python error: (.*)", tail, re.MULTILINE):
            return Stop("failed", f"a rank crashed: {crash[1]}\n{tail}")
        if code in (-signal.SIGTERM, 128 + signal.SIGTERM) or " CANCELLED AT " in tail:
            # A scheduler that ends the job may reach the ranks first. That is no failed case.
            time.sleep(_SIGNAL_LAG)
        headline = f"the ranks ended with {describe_exit(code)}"
        if abs(code) % 128 == signal.SIGKILL:
            headline += ", which often means that memory ran out"
        return Stop("failed", f"{headline}\n{tail}".strip())

    def _hears_stack_request(self, arguments: list[str]) -> bool:
        """Recognises a rank on this node, or srun, which passes signals on to all."""
        return arguments[:3] == [*self._program, "rank"] or Path(arguments[0]).name == "srun"

    def _new_scratch(self) -> Path:
        parent = self._job_folder / SCRATCH_FOLDER
        remove_tree(parent)
        self._starts += 1
        # A name is never used twice, as other nodes may still remember the old files.
        scratch = parent / f"{self._launch.id}-{self._starts}-{os.getpid()}"
        scratch.mkdir(parents=True)
        return scratch

    def _spawn(
        self,
        processes: Processes,
        task: Task,
        variables: dict[str, str],
        scratch: Path,
        arguments: list[str],
    ) -> None:
        inherited = {
            **launcher_variables(task),
            **{name: variables[name] for name in self._launch.env},
        }
        launcher, inherited = fitted(
            self._launch.launcher, inherited, scratch, task.devices_per_node
        )
        # Through `env`, since not every launcher passes its own variables on to other nodes.
        settings = [f"{name}={value}" for name, value in variables.items()]
        command = [*launcher, "/usr/bin/env", *settings, *self._program, *arguments]
        try:
            processes.start(command, self._job_folder, inherited)
        except OSError as error:
            raise UnfitClusterError(
                f'cannot start the launcher "{command[0]}": {error.strerror}. On a laptop, '
                "`pip install 'scalewatch[local]'` brings mpiexec and torchrun; on a cluster, "
                "load it in cluster.setup or set cluster.launcher"
            ) from None

    def _restore_clocks(self, task: Task, variables: dict[str, str], scratch: Path) -> None:
        if not (task.gpu_clock or task.power_limit):
            return
        from scalewatch.probe.devices.clocks import JOURNAL_PREFIX

        def left() -> list[str]:
            return [name for name in list_notes(scratch) if name.startswith(JOURNAL_PREFIX)]

        if left():
            deadline = time.monotonic() + _RESTORE_SECONDS
            with Processes(lambda _, chunk: self._log.write(chunk)) as processes:
                for _ in range(task.copies):
                    self._spawn(
                        processes, task, variables, scratch, ["clocks", "restore", str(scratch)]
                    )
                processes.wait(lambda: time.monotonic() > deadline)
        for name in left():
            self._log.say(
                f"warning: {name[len(JOURNAL_PREFIX) :]} may keep its clock or power limit; "
                "reset it with nvidia-smi"
            )


class _Watch:
    def __init__(self, scratch: Path, results: Path, timeout: float) -> None:
        self._scratch, self._results, self._timeout = scratch, results, timeout
        self._cases = count_cases(results)
        self._deadline = time.monotonic() + timeout
        self._finished = False
        self._began = time.monotonic()
        self._met = False
        self.timed_out = False
        self.delay = 0.0

    def is_over(self) -> bool:
        if read_stop(self._scratch):
            return True
        if not self._met and STARTED in list_notes(self._scratch):
            self._met = True
            # After an outage of the controller, srun can sleep for two minutes.
            if (waited := time.monotonic() - self._began) > _SLOW_START:
                self.delay, self._deadline = waited, self._deadline + waited
        if not self._finished and read_note(self._scratch, FINISHED):
            self._finished, self._deadline = True, time.monotonic() + _EXIT_SECONDS
        if self._finished:
            return time.monotonic() > self._deadline
        if (cases := count_cases(self._results)) > self._cases:
            self._cases, self._deadline = cases, time.monotonic() + self._timeout
        self.timed_out = time.monotonic() > self._deadline
        return self.timed_out
