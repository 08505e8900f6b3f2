"""The study file's `cluster` section."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import field_validator, model_validator

from scalewatch.clusters.kubernetes.settings import Kubernetes
from scalewatch.model.fields import (
    AnyCase,
    Count,
    Duration,
    Many,
    Section,
    Size,
    StudyPath,
    as_list,
)

_SLURM_KEYS = ("partition", "account", "qos", "constraint", "sbatch_options")
# What finding a job and its output relies on, and what the matrix decides.
_OUR_SBATCH_OPTIONS = re.compile(
    r"--(job-name|output|error|chdir|array|wrap|wait|test-only|nodes|ntasks|ntasks-per-node)(=|$)"
    r"|-[JoeDaWNn]"
)


class Ssh(Section):
    """How to reach the login node. A plain string stands for `host`."""

    host: str | None = None
    """A host from your SSH configuration."""
    connection: str | None = None
    """An Airflow connection."""
    config: StudyPath | None = None
    """An SSH configuration file to use instead of ~/.ssh/config."""

    @model_validator(mode="before")
    @classmethod
    def _from_host(cls, value: Any) -> Any:
        return {"host": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _names_a_host(self) -> Self:
        if (self.host is None) == (self.connection is None):
            raise ValueError("give either host or connection")
        if self.host is not None and not re.fullmatch(r"[^\s-]\S*", self.host):
            raise ValueError(
                f'"{self.host}" is not a host; write HOST or USER@HOST, and put options such as '
                "the port in your SSH configuration"
            )
        return self


class Cluster(Kubernetes):
    """Where jobs run."""

    name: str = "local"
    """Part of the testbed, so changing it starts new series. Default: the scheduler's name."""
    scheduler: Annotated[Literal["local", "slurm", "kubernetes"], AnyCase] = "local"
    ssh: Ssh | None = None
    workdir: str | None = None
    """For job folders and builds, where all nodes see it. Default over SSH: ~/scalewatch-work."""
    python: str | None = None
    """Default: scalewatch's own interpreter, and python3 over SSH or in a pod."""
    launcher: str | None = None
    """Default: mpiexec, srun for Slurm, and podrun in pods. Rank and node flags are added."""
    hosts: Many[str] = ()
    """The machines that mpiexec spreads over, for several nodes without Slurm."""
    setup: Many[str] = ()
    """Shell lines run before each build and job."""
    env: dict[str, str] = {}
    """Set before the set-up lines. Values are taken as they are, without expansion."""
    pass_env: Many[str] = ()
    """Further variables of scalewatch's own environment that jobs get, as names or globs."""
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    time_limit: Duration | None = None
    """Of each job. Default: what its launches may take, within the partition's limit."""
    exclusive: bool = False
    """Ask for whole nodes."""
    sbatch_options: Many[str] = ()
    """Such as --mem=64G. They override the options that scalewatch chooses."""
    max_queued_jobs: Count = 200
    """Across all studies that name this cluster."""
    max_builds_size: Size = 20 * 10**9
    """Past this, the builds used longest ago are evicted."""

    @model_validator(mode="before")
    @classmethod
    def _named_after_scheduler(cls, value: Any) -> Any:
        if isinstance(value, dict) and "name" not in value:
            return {"name": str(value.get("scheduler", "local")).lower(), **value}
        return value

    @field_validator("env", mode="before")
    @classmethod
    def _holds_variables(cls, env: Any) -> Any:
        if not isinstance(env, dict):
            return env
        for name in env:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(name)):
                raise ValueError(f'"{name}" cannot name a variable; use letters, digits and "_"')
        # YAML reads `OMP_PROC_BIND: true` as a boolean.
        return {k: str(v).lower() if isinstance(v, bool) else v for k, v in env.items()}

    @field_validator("launcher")
    @classmethod
    def _is_a_command(cls, launcher: str | None) -> str | None:
        if launcher is not None and not _words(launcher):
            raise ValueError("the launcher is empty; leave the key out for the default")
        return launcher

    @field_validator(*_SLURM_KEYS)
    @classmethod
    def _fits_one_line(cls, value: Any) -> Any:
        if any("\n" in text.strip() for text in as_list(value or ())):
            raise ValueError("a Slurm option cannot span lines; write several as a list")
        return value

    @field_validator("sbatch_options")
    @classmethod
    def _leave_our_options_alone(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        for option in options:
            if not option.lstrip().startswith("-"):
                raise ValueError(f'"{option}" is not an option; write it like --mem=64G')
            for word in _words(option):
                if _OUR_SBATCH_OPTIONS.match(word):
                    raise ValueError(f"{word} is set by scalewatch or the matrix; leave it out")
        return options

    @model_validator(mode="after")
    def _suits_the_scheduler(self) -> Self:
        # Otherwise a forgotten `scheduler:` would run the benchmarks on the login node.
        for key in _SLURM_KEYS:
            if getattr(self, key) and self.scheduler != "slurm":
                raise ValueError(f"{key} is for Slurm; add `scheduler: slurm` or leave it out")
        if self.hosts and self.scheduler != "local":
            raise ValueError(f"{self.scheduler} chooses the nodes itself; leave hosts out")
        self.check_kubernetes_keys(self.scheduler, ssh=bool(self.ssh))
        return self

    @property
    def has_image_per_commit(self) -> bool:
        return "{commit}" in (self.image or "")


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise ValueError(f"a quote is not closed in: {text}") from None
