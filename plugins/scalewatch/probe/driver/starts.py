"""Starting the ranks of a launch once, and finding out how they ended."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scalewatch.probe.description import Launch
from scalewatch.probe.driver.code import Installation, remove_tree
from scalewatch.probe.driver.log import Log
from scalewatch.probe.driver.processes import Processes
from scalewatch.probe.errors import ProbeError, describe_exit
from scalewatch.probe.results import count_cases
from scalewatch.probe.task import STARTED, Stop, Task, list_notes, read_note, read_stop

SCRATCH_FOLDER = "scratch"
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_RESTORE_SECONDS = 30
_SIGNAL_LAG = 3


@dataclass(frozen=True)
class Ending:
    stop: Stop | None
    """None if all went well."""
    scratch: Path

    def note(self, name: str) -> Any:
        return read_note(self.scratch, name)


class Starter:
    def __init__(
        self, launch: Launch, job_folder: Path, probe: Path, installation: Installation, log: Log
    ) -> None:
        self._launch, self._job_folder, self._log = launch, job_folder, log
        self._installation = installation
        self._program = [sys.executable, str(probe)]
        self._starts = 0
        self.timeout = launch.timeout
        self.environment: dict[str, str] = {}
        """As the ranks described it."""

    def start(
        self, task: Task, *, timeout: float | None = None, outputs: Sequence[Path] = ()
    ) -> Ending:
        """`outputs` get a copy's output each. The time limit starts anew with each case."""
        scratch = self._new_scratch()
        task.write(scratch)
        self._log.take_tail()

        def on_output(copy: int, chunk: bytes) -> None:
            self._log.write(chunk)
            if outputs:
                with outputs[copy].open("ab") as file:
                    file.write(chunk)

        watch = _Watch(scratch, Path(task.results), timeout or self.timeout)
        try:
            with Processes(on_output) as processes:
                for copy in range(task.copies):
                    self._spawn(processes, task, ["rank", str(scratch), str(copy)])
                code = processes.wait(watch.is_over)
                # What the launcher says on being ended would only bury the cause.
                if watch.timed_out:
                    processes.signal_matching([*self._program, "rank"], signal.SIGUSR2)
                    hung_at = self._log.take_tail()
        finally:
            self._restore_clocks(task, scratch)

        described = read_note(scratch, STARTED)
        self.environment.update(described or {})
        stop = read_stop(scratch)
        if watch.timed_out:
            limit = f"timed out after {self.timeout:g} s; raise `timeout` if it needs longer"
            stop = Stop("timeout", f"{limit}\n{hung_at}".strip())
        elif stop:
            tail = self._log.take_tail() if stop.see_output else ""
            self._log.say(stop.error)
            stop = replace(stop, error=f"{stop.error}\n{tail}".strip())
        elif code != 0:
            tail = self._log.take_tail()
            if code in (-signal.SIGTERM, 128 + signal.SIGTERM) or " CANCELLED AT " in tail:
                # A scheduler that ends the job may reach the ranks first. That is no failed case.
                time.sleep(_SIGNAL_LAG)
            stop = Stop("failed", _describe_crash(code or 0, tail))
        if stop and described is None:
            stop = replace(stop, of_all_cases=True)  # the ranks never met
        return Ending(stop, scratch)

    def _new_scratch(self) -> Path:
        parent = self._job_folder / SCRATCH_FOLDER
        remove_tree(parent)
        self._starts += 1
        # A name is never used twice, as other nodes may still remember the old files.
        scratch = parent / f"{self._launch.id}-{self._starts}-{os.getpid()}"
        scratch.mkdir(parents=True)
        return scratch

    def _spawn(self, processes: Processes, task: Task, arguments: list[str]) -> None:
        variables = {
            **dict.fromkeys(_THREAD_VARIABLES, str(task.threads)),
            "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
            # Or a crash would take the last lines of output with it.
            "PYTHONUNBUFFERED": "1",
            **self._installation.variables,
        }
        # Through `env`, since not every launcher passes its own variables on to other nodes.
        settings = [f"{name}={value}" for name, value in variables.items()]
        command = [*self._launch.launcher, "/usr/bin/env", *settings, *self._program, *arguments]
        try:
            # Left to itself, srun lets the other ranks wait for one that has crashed.
            processes.start(command, self._job_folder, {**os.environ, "SLURM_KILL_BAD_EXIT": "1"})
        except OSError as error:
            raise ProbeError(
                f'cannot start the launcher "{command[0]}": {error.strerror}. On a laptop, '
                "`pip install 'scalewatch[local]'` brings mpiexec; on a cluster, load MPI in "
                "cluster.setup or set cluster.launcher"
            ) from None

    def _restore_clocks(self, task: Task, scratch: Path) -> None:
        if not (task.gpu_clock or task.power_limit):
            return
        from scalewatch.probe.devices.clocks import JOURNAL_PREFIX

        def left() -> list[str]:
            return [name for name in list_notes(scratch) if name.startswith(JOURNAL_PREFIX)]

        if left():
            deadline = time.monotonic() + _RESTORE_SECONDS
            with Processes(lambda _, chunk: self._log.write(chunk)) as processes:
                for _ in range(task.copies):
                    self._spawn(processes, task, ["clocks", "restore", str(scratch)])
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
        self.timed_out = False

    def is_over(self) -> bool:
        if read_stop(self._scratch):
            return True
        if (cases := count_cases(self._results)) > self._cases:
            self._cases, self._deadline = cases, time.monotonic() + self._timeout
        self.timed_out = time.monotonic() > self._deadline
        return self.timed_out


def _describe_crash(code: int, tail: str) -> str:
    headline = f"the ranks ended with {describe_exit(code)}"
    if code in (-signal.SIGKILL, signal.SIGKILL, 128 + signal.SIGKILL) and "Fatal" not in tail:
        headline += ", which often means that memory ran out"
    for line in tail.splitlines():
        if line.startswith("Fatal Python error: "):
            headline = f"a rank crashed: {line.partition(': ')[2]}"
            break
    return f"{headline}\n{tail}".strip()
