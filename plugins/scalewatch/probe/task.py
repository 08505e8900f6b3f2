"""What the driver and the ranks of one start tell each other, through files in a scratch folder."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from scalewatch.probe.clock import Clock
from scalewatch.probe.results import CaseResult

TASK_FILE = "task.json"
RENDEZVOUS = "SCALEWATCH_RENDEZVOUS"
"""The variable that tells ranks in pods where to meet."""
STARTED = "started"
"""Rank 0's note that all ranks have met: the hardware, and the environment so far."""
FINISHED = "finished"
"""Rank 0's note that all ranks have done their work, and only have to exit."""
CURRENT = "current"
"""Rank 0's note of the discovered case in progress, which a crash is then blamed on."""
FOUND = "found"
"""The cases of a pytest or asv suite."""
PREPARED = "prepared"
"""Rank 0's note that the start has only prepared its case, which a further one measures."""
ROUND = "round"
"""What one round of a command measured."""
ORIGINS = "origins"
"""Rank 0's note of the file that each part of the code under test came from."""
DOUBTFUL_MPI = "doubtful-mpi"
"""Rank 0's note that a command's MPI may not fit the launcher."""
PROFILER_VARIABLE = "SCALEWATCH_PROFILER"
"""Is set for profiled ranks: to the sampling library's folder, or to nothing if there is none."""
IMPORTS_FOLDER = "imports"
"""Tells the ranks and their children where the commit's Python code is."""


@dataclass(frozen=True)
class Task:
    kind: str
    target: list[str]
    directory: str
    directories: list[str]
    """The `directory` of each copy."""
    results: str
    """The launch's folder."""
    first_number: int
    """Of the first result file to write there."""
    calls: list[tuple[int, dict[str, Any]]]
    """Each with its place among the launch's calls."""
    nodes: int
    ranks_per_node: int
    threads: int
    device: str
    devices_per_node: int
    copies: int
    exclusive: bool
    cores: int
    """That the job may use on its first node."""
    max_time: float
    rounds: int | None
    warmup: int | None
    selector: str | None
    gpu_clock: int | None
    power_limit: float | None
    clock_set_by_launcher: bool
    code_paths: list[str]
    """Where the Python packages of the code under test are."""
    finished: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    """Monitored functions that an earlier start of a perun script has settled."""
    stretch: bool = False
    """Only the energy counts, so calls may be repeated even where the benchmark fixes them."""
    describe_program: bool = False
    """Whether this start of a command also finds out its compiler and MPI, and what it runs."""
    short_nodes: int = 0
    """How many of the nodes have one rank fewer."""
    output: list[str] = field(default_factory=list)
    max_output: int = 0
    """Bytes of each file of `output` that are kept."""
    most_rounds: int | None = None
    has_patterns: bool = False
    """Whether figures may be read from what each rank of a command prints."""
    built: list[str] = field(default_factory=list)
    """The programs and libraries of the commit's build."""
    variables: list[str] = field(default_factory=list)
    """The names that the driver sets for each rank."""
    own_folders: list[str] = field(default_factory=list)
    """The entries that it adds to search paths."""
    sees_all_gpus: bool = False
    """Whether a command picks among its node's GPUs by its own rank."""

    @property
    def ranks(self) -> int:
        """Counts the ranks of one copy."""
        return self.nodes * self.ranks_per_node - self.short_nodes

    def write(self, scratch: Path) -> None:
        (scratch / TASK_FILE).write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, scratch: Path) -> Task:
        return cls(**json.loads((scratch / TASK_FILE).read_bytes()))


@dataclass(frozen=True)
class Stop:
    """Why a start of the ranks ended early."""

    status: str
    error: str
    of_all_cases: bool = False
    """No other case of the launch would fare better."""
    see_output: bool = False
    """The reason is in what the ranks printed."""
    cause: str = "benchmark"
    passing: bool = False
    """Both are as in `CaseResult`."""

    def as_fault(self) -> Stop:
        return replace(self, cause="cluster", passing=True)

    def result(self, call: int, **identity: Any) -> CaseResult:
        return CaseResult(
            call, self.status, self.error, cause=self.cause, passing=self.passing, **identity
        )


def output_prefix(copy: int) -> str:
    """Starts the names under which a copy's ranks hand in the files of `output`."""
    return f"output-{copy}-"


def printed_prefix(copy: int) -> str:
    """Starts the names under which each rank of a copy hands in what its program printed."""
    return f"printed-{copy}-"


def write_note(scratch: Path, name: str, content: Any) -> None:
    """Writes a note whole or not at all, but without a sync: notes die with the job."""
    draft = scratch / f".{name}"
    draft.write_text(json.dumps(content))
    draft.replace(scratch / name)


def read_note(scratch: Path, name: str) -> Any:
    """Reads a note, or returns None where there is none."""
    # Listing the folder makes NFS forget that the file was missing a moment ago.
    if name not in list_notes(scratch):
        return None
    return json.loads((scratch / name).read_bytes())


def list_notes(scratch: Path) -> list[str]:
    return os.listdir(scratch)  # noqa: PTH208


def write_stop(scratch: Path, stop: Stop) -> None:
    write_note(scratch, f"stop-{Clock.since_epoch() * 1e9:020.0f}-{os.getpid()}", asdict(stop))


def read_stop(scratch: Path) -> Stop | None:
    """Reads the earliest stop, since other ranks often fail because of it."""
    names = [name for name in list_notes(scratch) if name.startswith("stop-")]
    return Stop(**read_note(scratch, min(names))) if names else None
