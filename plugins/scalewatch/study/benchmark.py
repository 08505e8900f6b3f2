"""One entry of the study file's `benchmarks`."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from scalewatch.clusters.settings import Cluster
from scalewatch.model.fields import AnyCase, Count, Duration, Fraction, Many, Section, Value
from scalewatch.model.series import Better, Scaling
from scalewatch.study.formula import FormulaText
from scalewatch.study.matrix import Matrix

KINDS = ("python", "pytest", "asv", "perun", "command")
Occasion = Literal["merge", "schedule"]
Values = Annotated[Many[Value], Field(min_length=1)]
Sizes = Annotated[Many[int | float], Field(min_length=1)]


class Metric(Section):
    """How a figure is obtained and judged."""

    better: Annotated[Better, AnyCase] | None = None
    tolerance: Fraction | None = None
    """The least change that counts. Smaller ones are never reported."""
    alert: bool | None = None
    """False shows the figure without ever failing on it."""
    unit: str | None = None
    formula: FormulaText | None = None
    """Derives the figure from other metrics, the parameters, `nodes` and `ranks`."""
    pattern: str | None = None
    """Finds the figure in a command's output: a regular expression with one group."""

    @field_validator("pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        if pattern is not None and _compile(pattern).groups < 1:
            raise ValueError("the pattern needs a group around the number, such as (\\S+)")
        return pattern


class Benchmark(Section):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    version: str = "1"
    """Change it when the benchmark's work changes: a new series starts and no commit is blamed."""
    python: str | None = None
    """The function to measure, as FILE.py:FUNCTION."""
    pytest: str | None = None
    """A file or folder of pytest-benchmark tests."""
    asv: str | None = None
    """The asv.conf.json of an asv suite, whose cases keep their own names and versions."""
    cases: Many[str] = ()
    """Narrows an asv suite to these modules, classes or benchmarks, by name or by glob."""
    perun: str | None = None
    """A script whose functions carry perun's @monitor()."""
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """A program and its arguments. `{NAME}` and `{FORMULA}` are filled; no shell is involved."""
    env: dict[str, str] = {}
    """Variables for its launches. Placeholders are filled."""
    templates: Many[str] = ()
    """Files, such as input decks, whose placeholders are filled in each launch's copy."""
    params: dict[str, Values] = {}
    strong: dict[str, Sizes] | None = None
    """Sizes that stay the same at every placement."""
    weak: dict[str, Sizes] | None = None
    """Sizes per rank, which the benchmark gets multiplied by the ranks."""
    per_rank: dict[str, Sizes] | None = None
    """Weak sizes that the benchmark gets as declared."""
    scaling: dict[str, Annotated[Scaling, AnyCase]] = {}
    """Labels a script's or a suite's functions as strong or weak, by name or by glob."""
    rounds: Count | None = None
    """Timed rounds. Default: sample until the median is steady, within `max_time`."""
    warmup: Annotated[int, Field(ge=0)] | None = None
    """Calls before the timed ones."""
    max_time: Duration = 5
    timeout: Duration = 600
    """The time limit for one case, set-up included."""
    when: Many[Annotated[Occasion, AnyCase]] = ("merge", "schedule")
    every: Duration | None = None
    """Scheduled runs measure it at most this often. Unless `when` is given, merges never do."""
    matrix: Matrix | None = None
    """Overrides the study's axes."""
    variants: Annotated[Many[str], Field(min_length=1)] | None = None
    """The variants that it runs under. Default: all."""
    share_launch: bool = False
    """Measure all its cases in the same processes, to save import time."""
    operations: FormulaText | None = None
    """Floating-point operations per call, as a formula of the parameters."""
    metrics: dict[str, Metric] = {}
    primary: Annotated[str, Field(min_length=1)] = "time"
    """The figure of merit, which speed-up and efficiency go by. A rate is that of the whole job."""
    output: Many[str] = ()
    """Globs of the files that a command writes, which are searched like its standard output."""
    expect: Many[str] = ()
    """Regular expressions that a command's output must match."""
    format: str | None = None
    """Read further figures from a command's output in one of the formats of `import`."""
    renamed_from: Many[str] = ()
    earlier_params: dict[str, Value] = {}
    """The value that a newly added parameter had before it was declared."""

    @model_validator(mode="before")
    @classmethod
    def _rests_between_merges(cls, keys: Any) -> Any:
        return {"when": "schedule"} | keys if isinstance(keys, dict) and keys.get("every") else keys

    @field_validator("command", mode="before")
    @classmethod
    def _split(cls, command: Any) -> Any:
        return shlex.split(command) if isinstance(command, str) else command

    _holds_variables = field_validator("env", mode="before")(
        lambda env: Cluster._holds_variables(env)
    )

    @field_validator("output")
    @classmethod
    def _are_inside(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        for glob in map(Path, globs):
            if glob.is_absolute() or ".." in glob.parts or not glob.parts:
                raise ValueError(f'"{glob}" is not within the folder that the command starts in')
            if any("**" in part and part != "**" for part in glob.parts):
                raise ValueError(f'in "{glob}", ** can stand only for whole folders; write *')
        return globs

    @field_validator("python")
    @classmethod
    def _names_a_function(cls, target: str | None) -> str | None:
        if target is not None and not re.fullmatch(r".+\.py:\w+", target):
            raise ValueError(f'"{target}" is not of the form suite.py:function')
        return target

    @field_validator("expect")
    @classmethod
    def _are_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_compile(pattern).pattern for pattern in patterns)

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError("give exactly one of python, pytest, asv, perun and command")
        if self.cases and not self.asv:
            raise ValueError("cases narrows an asv suite; leave it out")
        if self.asv and (self.param_names or self.scaling or self.version != "1"):
            raise ValueError(
                "an asv suite has its own parameters and versions; "
                "leave out params, sizes, scaling and version"
            )
        if self.share_launch and not self.python:
            raise ValueError("only python benchmarks can share a launch; leave share_launch out")
        if self.scaling and (
            self.python or (self.strong is not None and self.weak_sizes is not None)
        ):
            raise ValueError(
                "scaling labels the functions of a script or suite that runs once at each "
                "placement; leave it out, or keep one of strong and weak"
            )
        if twice := (self.weak or {}).keys() & (self.per_rank or {}).keys():
            raise ValueError(f'"{min(twice)}" is under both weak and per_rank; keep one')
        sizes = (self.strong or {}) | (self.weak_sizes or {})
        for name, values in (self.params | sizes).items():
            if len(set(map(repr, values))) < len(values):
                raise ValueError(f"{name} has a value twice; put quotes round text such as 1.10")
        if twice := self.params.keys() & sizes.keys():
            raise ValueError(f'"{min(twice)}" is both a parameter and a size; keep one')
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def weak_sizes(self) -> dict[str, Sizes] | None:
        """Returns the sizes of its weak cases, or None if it has no such cases."""
        return self.weak if self.per_rank is None else (self.weak or {}) | self.per_rank

    @property
    def param_names(self) -> set[str]:
        """Returns the names of its parameters and sizes."""
        return {*self.params, *(self.strong or ()), *(self.weak_sizes or ())}

    @property
    def file(self) -> Path | None:
        """Returns the file of its code, relative to the study's folder."""
        target = self.python.rpartition(":")[0] if self.python else self.pytest or self.perun
        return Path(file) if (file := target or self.asv) else None

    def has_version(self, stored: str) -> bool:
        """Tells whether it can still give rows of a version. An asv suite decides that itself."""
        return bool(self.asv) or stored == self.version


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
