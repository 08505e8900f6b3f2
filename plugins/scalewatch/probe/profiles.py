"""What a profiled launch leaves beside each case's result. All seconds are per timed call."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from scalewatch.probe.files import write_atomically

COMPUTING = "computing"
IDLE = "idle"
"""Blocked outside MPI: asleep, or waiting for a file."""
EXCHANGING = "exchanging"
"""In a routine of MPI or torch.distributed, whether moving data or waiting for it."""
PACKING = "packing"
"""In mpi4py but outside MPI, as when pickling."""
FINISHED_EARLY = "finished early"
"""Waiting for the slowest rank at the end of the timed region."""
STALLED = "waiting for threads"
"""Spinning or asleep at a barrier of OpenMP or a BLAS, for too short a time to tell for whom."""
HOLDING = "holding"
"""In a profile of memory, which has bytes at the peak wherever others have seconds."""
DESCHEDULED = "descheduled"
"""Ready to run, while something else had the core."""
UNSEEN = "unseen"

LIBRARY, STUDY, CODE = range(3)
"""Whose a frame is. A place is the innermost frame of the highest of these on its stack."""

THREAD_RUNTIME = re.compile(r"(^|/)lib(gomp|omp|iomp5|nvomp|craymp|tbb)[^/]*$")
TORCH_EXCHANGE = re.compile(r"torch/distributed/(distributed_c10d|_functional_collectives)\.py")
THREAD, PROCESS = "(thread)", "(process)"
"""Frames that lead from a stack that waits to the one that it waits for."""


class Frame(NamedTuple):
    function: str
    file: str = ""
    line: int = 0
    owner: int = LIBRARY


class Site(NamedTuple):
    """One activity in one function. It holds no line, so it is the same from commit to commit."""

    activity: str
    function: str = ""
    file: str = ""


class Stack(NamedTuple):
    site: Site
    line: int = 0
    inside: str = ""
    """The library call or MPI routine beneath the site."""
    frames: tuple[Frame, ...] = ()
    """Outermost first."""


class Call(NamedTuple):
    function: str
    file: str
    caller: str
    callers_file: str


class Traffic(NamedTuple):
    """A rank's use of one routine of MPI or torch.distributed, as the mean over the ranks."""

    calls: float
    bytes: float | None


@dataclass(frozen=True)
class Profile:
    ranks: int
    seconds: float
    """Of the slowest rank."""
    sites: dict[Site, list[float]]
    """Each rank's seconds. In a large launch, minor sites have only their mean."""
    stacks: dict[Stack, float]
    """The mean over the ranks."""
    traffic: dict[str, Traffic]
    blind_spots: list[str]
    """What the profiler could not see, and why."""
    work: dict[Site, float] = field(default_factory=dict)
    """The processor time of all of a rank's threads and children, without their spinning."""
    calls: dict[Call, float] = field(default_factory=dict)
    lines_run: dict[str, list[int]] = field(default_factory=dict)
    """By file."""
    kernels: dict[str, list[float]] = field(default_factory=dict)
    """Runs and seconds. Only a launch that counts calls has the last three, and it has no sites."""

    def to_bytes(self) -> bytes:
        pairs = {name: [*vars(self)[name].items()] for name in ("sites", "stacks", "work", "calls")}
        return gzip.compress(json.dumps({**vars(self), **pairs}).encode(), 6)

    @classmethod
    def from_bytes(cls, content: bytes) -> Profile:
        data = json.loads(gzip.decompress(content))
        data["sites"] = {Site(*site): seconds for site, seconds in data["sites"]}
        data["stacks"] = {
            Stack(Site(*site), line, inside, tuple(Frame(*frame) for frame in frames)): seconds
            for (site, line, inside, frames), seconds in data["stacks"]
        }
        data["traffic"] = {name: Traffic(*each) for name, each in data["traffic"].items()}
        data["work"] = {Site(*site): seconds for site, seconds in data.get("work", ())}
        data["calls"] = {Call(*call): count for call, count in data.get("calls", ())}
        return cls(**data)


def write_profile(launch_folder: Path, case: int, profile: Profile) -> None:
    write_atomically(_file(launch_folder, case), profile.to_bytes())


def read_profile(launch_folder: Path, case: int) -> Profile | None:
    """Reads the profile of the case with this number. None if it is missing or damaged."""
    try:
        return Profile.from_bytes(_file(launch_folder, case).read_bytes())
    except (OSError, EOFError, ValueError, zlib.error):
        return None


def _file(launch_folder: Path, case: int) -> Path:
    return launch_folder / f"profile-{case:05}.json.gz"
