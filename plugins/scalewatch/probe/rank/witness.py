"""Seeing what a command really runs: its programs, libraries and Pythons, in all its processes.

The first rank does so in a launch's first start. A program that the build made, or that links to
MPI, is only looked at on disk. Behind anything else, such as a script, a wrapper or an
interpreter, the processes are looked at while they run, ever more seldom.
"""

from __future__ import annotations

import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from scalewatch.probe.clock import Clock
from scalewatch.probe.commit_imports import is_python, isolating_flags
from scalewatch.probe.errors import UnfitClusterError
from scalewatch.probe.linking import linked_libraries, mpi_among, output_of
from scalewatch.probe.mpi_worlds import doubt_about
from scalewatch.probe.origins import is_compiled, mapped_files, stray_file, stray_modules
from scalewatch.probe.rank.session import Session
from scalewatch.probe.task import DOUBTFUL_MPI, IMPORTS_FOLDER, ORIGINS

_PAUSES = (0.003, 2.0)
_ASK_PYTHON = """\
import json, os, runpy, sys
folder, script = sys.argv[1:]
if script and not sys.path[0]:
    sys.path[0] = os.path.dirname(os.path.abspath(script))
finder = runpy.run_path(folder + "/sitecustomize.py")["CommitFinder"](folder)
print(json.dumps(finder.misplaced()))
"""


class _Python(NamedTuple):
    words: list[str]
    variables: dict[str, str]
    directory: str


class Witness:
    def __init__(self, session: Session) -> None:
        self._session, task = session, session.task
        self._imports = session.scratch / IMPORTS_FOLDER
        self._program = str(Path(shutil.which(task.target[0]) or task.target[0]).absolute())
        is_native = is_compiled(self._program)
        self._linked = linked_libraries(self._program) if is_native else []
        self._mapped: set[str] = set()
        self._pythons: dict[int, _Python] = {}
        self._own_words = (
            Path("/proc/self/cmdline").read_bytes() if Path("/proc/self").exists() else b""
        )
        is_itself = is_native and (self._program in task.built or mpi_among(self._linked))
        if is_python(self._program):  # The finder sees to its modules, but not to MPI or a build.
            is_itself = task.ranks == 1 and not task.built
        self._watches = self._own_words and not is_itself
        # A script beside the study file is the benchmark, even if the build has installed it too.
        if is_native or not Path(self._program).is_relative_to(
            session.scratch.parents[1].resolve()
        ):
            self._refuse(stray_file([self._program, *self._linked], task.built))

    @contextmanager
    def watching(self) -> Iterator[None]:
        ended = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(ended,), daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()

    def testify(self) -> None:
        """Raises if other code than the commit's ran, and notes any doubt about MPI's world."""
        session, task = self._session, self._session.task
        if self._mapped:
            # A script of the build may well start the system's program of its own name.
            self._refuse(stray_file(self._mapped, list(filter(is_compiled, task.built))))
        if self._imports.exists():
            for python in {repr(each): each for each in self._pythons.values()}.values():
                self._refuse(self._objection_to(python))
        if task.code_paths and self._program.startswith(tuple(task.own_folders)):
            session.note(ORIGINS, {Path(self._program).name: self._program})
        if task.ranks > 1 and (doubt := doubt_about(self._program, self._linked, self._mapped)):
            session.note(DOUBTFUL_MPI, doubt)

    def _refuse(self, objection: str | None) -> None:
        if objection:
            raise UnfitClusterError(objection)

    def _watch(self, ended: threading.Event) -> None:
        began, (shortest, longest) = Clock.seconds(), _PAUSES
        while self._watches and not ended.wait(
            min(shortest + (Clock.seconds() - began) / 4, longest)
        ):
            pids = _children(os.getpid())
            for pid in pids:
                pids += _children(pid)
                with suppress(OSError):
                    self._look_at(pid)

    def _look_at(self, pid: int) -> None:
        folder = Path(f"/proc/{pid}")
        # Until its exec, a child still shows this process.
        if (line := (folder / "cmdline").read_bytes()) in (self._own_words, b""):
            return
        self._mapped |= mapped_files(pid)
        if is_python((words := os.fsdecode(line).split("\0")[:-1] or [""])[0]):
            entries = os.fsdecode((folder / "environ").read_bytes()).split("\0")
            variables = dict(entry.split("=", 1) for entry in entries if "=" in entry[1:])
            # Had it ended meanwhile, its variables would read as none, and this would fail.
            directory = str((folder / "cwd").readlink())
            if (folder / "cmdline").read_bytes() == line:
                self._pythons[pid] = _Python(words, variables, directory)

    def _objection_to(self, python: _Python) -> str | None:
        """Asks a Python that our finder did not reach where it gets the commit's modules from."""
        is_isolated = bool(isolating_flags(python.words))
        if not is_isolated and str(self._imports) in python.variables.get("PYTHONPATH", ""):
            return None
        script = next((word for word in python.words if word.endswith(".py")), "")
        command = [python.words[0], *["-I"] * is_isolated, "-c", _ASK_PYTHON]
        answer = output_of(
            *command, str(self._imports), script, env=python.variables, cwd=python.directory
        )
        if not (strays := json.loads((answer.splitlines() or ["{}"])[-1])):
            return None
        why = "is given -I or -E" if is_isolated else "is given a PYTHONPATH without scalewatch's"
        return stray_modules(strays, f"is taken by a Python that {why}") + (
            "; or start Python without -I and -E, and only add to $PYTHONPATH"
        )


def _children(pid: int) -> list[int]:
    """Lists a process's children, without reading all of /proc while it is timed."""
    found: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            found += map(int, (thread / "children").read_bytes().split())
    return found
