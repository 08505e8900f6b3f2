"""`job.json`: what a job is to do. Relative paths start at the job's folder."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DESCRIPTION_FILE = "job.json"
GIT_FOLDER = "sources/git"
"""The history of the commits to build: `objects/`, and the rest of a `.git` under each hash."""
SPARE_FOLDER = ".benchmarks"
"""The benchmark files as other jobs share them. It is only ever copied from."""
TEMPLATES_FOLDER = "templates"
"""Has a folder for each launch with templates: its filled ones, laid out like the job's files."""
PLACES = {"checkout": "\0checkout\0", "prefix": "\0prefix\0"}
"""Marks in a launch's command, variables and templates, for folders that only the node knows."""


@dataclass(frozen=True)
class Code:
    """The code under test at one commit."""

    commit: str
    archive: str | None = None
    """A .tar.gz of the checkout, which is unpacked. Without a prefix, it goes on PYTHONPATH."""
    prefix: str | None = None
    """The build's folder on the cluster. It may start with `~/`."""


@dataclass(frozen=True)
class Packages:
    """A set of Python packages, which lies among the builds."""

    prefix: str
    python: str
    """What they were chosen for, as `python_tag` names it."""
    archives: tuple[str, ...] = ()
    """A .tar.gz of each, where the job is to unpack them."""


@dataclass(frozen=True)
class Build:
    code: Code
    recipe: str
    """Empty where there are only packages to unpack."""
    timeout: float
    max_size: int
    """Bytes that all builds beside this one may take together."""
    is_kept: bool = True
    packages: Packages | None = None
    revision: str = ""
    """Names its results, where the commit alone does not."""
    workshop: str | None = None
    """A folder beside the builds, which keeps the checkout for the working tree's next build."""

    @property
    def name(self) -> str:
        return self.revision or self.code.commit


@dataclass(frozen=True)
class Launch:
    id: str
    label: str
    launcher: list[str]
    """The arguments that start one copy's ranks, to be followed by the program."""
    kind: str
    """python, pytest, asv, perun or command."""
    target: list[str]
    """[FILE, FUNCTION]; [PATH]; [FOLDER, CASES, ASKED]; [SCRIPT]; or the filled command."""
    directory: str
    """The job's copy of the study's folder. The ranks start in a copy of that, as do targets."""
    calls: list[dict[str, Any]]
    """The arguments of each case. Several only where cases share the launch."""
    timeout: float
    """Seconds for each case."""
    max_time: float
    """Seconds of sampling, when the rounds are not given."""
    rounds: int | None = None
    warmup: int | None = None
    selector: str | None = None
    """Measure only this case of a pytest or asv suite."""
    code: Code | None = None
    packages: Packages | None = None
    gpu_clock: int | None = None
    power_limit: float | None = None
    env: dict[str, str] = field(default_factory=dict)
    output: list[str] = field(default_factory=list)
    """Globs of the files that a command writes its results to."""
    is_searched: bool = True
    """Whether figures are read from a command's output. If not, less of it is kept."""
    cluster_variables: list[str] = field(default_factory=list)
    """The names in `cluster.env`, with a variant's."""
    profiled: bool = False
    records: str = "time"
    """What a profiled launch records: time, calls or memory."""
    most_rounds: int | None = None
    """Where a function's sampling ends even if it is not steady, when the rounds are not given."""


@dataclass(frozen=True)
class JobDescription:
    name: str
    nodes: int = 1
    ranks_per_node: int = 1
    threads: int = 1
    device: str = "cpu"
    devices_per_node: int = 0
    copies: int = 1
    short_nodes: int = 0
    """How many of the nodes have one rank fewer."""
    exclusive: bool = False
    builds: list[Build] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    stop_after: float | None = None
    """Seconds after which no further build or launch starts. At least one always does."""

    def to_json(self) -> str:
        # Indenting is ten times as slow, and nobody reads thousands of launches.
        return json.dumps(self, default=vars, indent=1 if len(self.launches) < 1000 else None)

    @classmethod
    def read(cls, folder: Path) -> JobDescription:
        data = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        data["builds"] = [Build(**_with_code(build)) for build in data["builds"]]
        data["launches"] = [Launch(**_with_code(launch)) for launch in data["launches"]]
        return cls(**data)


def _with_code(data: dict[str, Any]) -> dict[str, Any]:
    code = Code(**data["code"]) if data["code"] else None
    given = data.get("packages")
    packages = Packages(**{**given, "archives": tuple(given["archives"])}) if given else None
    return {**data, "code": code, "packages": packages}
