"""One rank's part in a launch: who it is, what it has, and how it reports."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from scalewatch.probe.rank.equipment import Equipment
from scalewatch.probe.rank.imports import origins, other_code
from scalewatch.probe.rank.meeting import why_ranks_worked_alone
from scalewatch.probe.rank.world import World
from scalewatch.probe.results import CaseResult, write_case
from scalewatch.probe.task import ORIGINS, STARTED, Stop, Task, write_note, write_stop

if TYPE_CHECKING:
    from scalewatch.probe.profiling.recorder import Recorder


@dataclass
class Session:
    task: Task
    scratch: Path
    world: World
    """The ranks of all copies."""
    equipment: Equipment
    environment: dict[str, str] = field(default_factory=dict)
    recorder: Recorder | None = None
    """Only in a profiled launch."""

    @property
    def own_rank(self) -> int:
        """Returns this rank's number within its copy."""
        return self.world.rank % self.task.ranks

    def report(self, place: int, case: CaseResult) -> None:
        """Writes a case's result, collectively. `place` counts the cases of this start."""
        if self.recorder:
            self.recorder.reported(place)
        if reason := why_ranks_worked_alone() or other_code(self.task, self.scratch):
            stop_launch(self.scratch, Stop("failed", reason, of_all_cases=True, cause="cluster"))
        self.note(ORIGINS, origins())
        self.world.barrier()  # Every rank has checked its code.
        if self.world.rank == 0:
            case = replace(case, cpu=self.environment.get("cpu"), gpu=self.environment.get("gpu"))
            write_case(Path(self.task.results), self.task.first_number + place, case)
        # Or a rank that fails early in the next case would have this one blamed.
        self.world.barrier()

    def note(self, name: str, content: Any) -> None:
        if self.world.rank == 0:
            write_note(self.scratch, name, content)

    def describe(self, facts: dict[str, str]) -> None:
        self.environment.update(facts)
        self.note(STARTED, self.environment)


def stop_launch(scratch: Path, stop: Stop) -> NoReturn:
    """End all ranks at once. A normal exit would wait in MPI_Finalize for ranks that never come."""
    with suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
    try:
        # A file name's undecodable bytes would be refused by the store.
        write_stop(scratch, replace(stop, error=stop.error.encode(errors="replace").decode()))
    finally:
        os._exit(1)
