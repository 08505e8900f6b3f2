"""What a job leaves under `results/`: a folder per launch or build, a file per finished case."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from scalewatch.probe.files import write_atomically

RESULTS_FOLDER = "results"
FROM_NOTHING = "[scalewatch] building again from nothing, to be sure"
"""In a build's log, it ends an attempt that does not count."""
LOG_FILE = "output.log"
FAULT_EXIT_CODE = os.EX_TEMPFAIL
"""Of a job that could not even write down what went wrong."""
NODES, CORES, SHARED_CORES, WHOLE_CORES = "nodes", "cores", "shared_cores", "whole_cores"
"""Keys of a launch's environment: its nodes' names with commas between them, each rank's CPUs,
which ranks compete for a core, and whether we asked the scheduler for whole cores."""
WHOLE_CORES_VARIABLE = "SCALEWATCH_WHOLE_CORES"
WAITED_FOR = "waited for "
"""Starts the `source` of a time that includes pending work. The classes of that work follow."""
RANKS_SUFFIX, RANKS_SEPARATOR = ".ranks", "\0rank\0"
"""Of the file that has a round's output again, rank by rank, where several have printed."""
_CASE_FILE = re.compile(r"case-\d+\.json")
_LAUNCH_FILE = "launch.json"
_BUILD_FILE = "build.json"


@dataclass(frozen=True)
class Figure:
    """The value of one metric for a case.

    That is time (s), energy or energy_COMPONENT (J), memory, device_memory (B), or a recorded one.
    """

    metric: str
    value: float | None
    unit: str = ""
    better: str = "lower"
    samples: list[float] = field(default_factory=list)
    rank_values: list[float] = field(default_factory=list)
    reason: str | None = None
    """Why there is no value."""
    source: str | None = None
    components: str = ""
    """What an energy total is made of, sorted: `cpu+gpu+memory`, or `node`."""
    shared: bool = False


@dataclass(frozen=True)
class CaseResult:
    call: int
    """Its place among the launch's calls."""
    status: str
    """ok, failed, timeout or skipped."""
    error: str | None = None
    figures: list[Figure] = field(default_factory=list)
    name: str | None = None
    """The test or the monitored function, where the launch discovered the case."""
    params: dict[str, Any] = field(default_factory=dict)
    """A discovered case's own parameters."""
    selector: str | None = None
    """What `Launch.selector` takes to measure this case alone."""
    version: str | None = None
    """Of a case that its suite gives one."""
    node_id: str | None = None
    """pytest's own name for the test, which the first release stored as its selector."""
    operations: float | None = None
    """Floating-point operations per call over all ranks, as the benchmark declared them."""
    outputs: list[str] = field(default_factory=list)
    """A command's output, a file per round, relative to the launch's folder."""
    window: list[float] = field(default_factory=list)
    """When the timed rounds began and ended, in seconds since the epoch."""
    calls: int = 0
    """The timed calls within the window, of all copies."""
    needs_stretching: bool = False
    """It lacks energy only until a further start has repeated its calls."""
    cpu: str | None = None
    gpu: str | None = None
    """As in `LaunchResult`, which a launch that is cut off never writes."""
    cause: str | None = None
    """Unless it is ok: benchmark, cluster or no_device. The first release wrote none."""
    passing: bool = False
    """The cause is a fault of the cluster that a further job may not meet."""


@dataclass(frozen=True)
class LaunchResult:
    """How a launch went. It is written last, so a launch without one did not finish."""

    started_at: float
    ended_at: float
    cpu: str | None
    gpu: str | None
    """One node's models. The GPU is named only where the placement uses it."""
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class BuildResult:
    status: str
    seconds: float
    cached: bool = False
    cause: str | None = None
    """Unless it is ok: build or cluster. The first release wrote none."""


def ranks_met(environment: dict[str, str]) -> bool:
    """Whether a launch with this environment got as far as the code under test."""
    return "kernel" in environment  # Only the ranks name it.


def launch_folder(job_folder: Path, launch_id: str) -> Path:
    return job_folder.joinpath(RESULTS_FOLDER, launch_id)


def build_folder(job_folder: Path, commit: str) -> Path:
    return job_folder / RESULTS_FOLDER / f"build-{commit}"


def build_folders(job_folder: Path) -> Iterator[Path]:
    return (job_folder / RESULTS_FOLDER).glob(build_folder(job_folder, "*").name)


def masked_twin(output: Path) -> Path:
    """Names the copy of a round's output in which secrets are masked. Most have none."""
    return output.with_name(f"{output.name}.masked")


def write_case(folder: Path, number: int, case: CaseResult) -> None:
    if case.error:
        case = replace(case, error=masked_here(case.error))
    _write(folder / f"case-{number:05}.json", case)


def masked_here(text: str) -> str:
    """Masks the secrets of this process's environment."""
    from scalewatch.probe.masking import Mask  # Only ranks that fail pay for the import.

    return Mask(os.environ.items())(text)


def add_case(folder: Path, case: CaseResult) -> None:
    write_case(folder, count_cases(folder), case)


def count_cases(folder: Path) -> int:
    return len(_case_files(folder))


def _case_files(folder: Path) -> list[str]:
    """Lists them without pathlib, which would take half the time of reading a large job."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [f"{folder}/{name}" for name in sorted(names) if _CASE_FILE.fullmatch(name)]


def write_launch(folder: Path, launch: LaunchResult) -> None:
    _write(folder / _LAUNCH_FILE, launch)


def write_build(folder: Path, build: BuildResult) -> None:
    _write(folder / _BUILD_FILE, build)


def read_cases(folder: Path) -> list[CaseResult]:
    """Reads a launch's cases.

    Like the other readers, it raises ValueError, naming the file, if one is damaged.
    """
    return [
        CaseResult(**{**data, "figures": [Figure(**figure) for figure in data["figures"]]})
        for data in map(_read, _case_files(folder))
    ]


def read_launch(folder: Path) -> LaunchResult | None:
    try:
        return LaunchResult(**_read(f"{folder}/{_LAUNCH_FILE}"))
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_build(folder: Path) -> BuildResult | None:
    file = folder / _BUILD_FILE
    return BuildResult(**_read(file)) if file.exists() else None


def _write(file: Path, result: CaseResult | LaunchResult | BuildResult) -> None:
    write_atomically(file, json.dumps(asdict(result)))


def _read(file: Path | str) -> Any:
    try:
        with open(file, "rb", buffering=0) as opened:  # noqa: PTH123
            return json.loads(opened.read())
    except ValueError as error:
        raise ValueError(f"the result file {file} is damaged: {error}") from None
