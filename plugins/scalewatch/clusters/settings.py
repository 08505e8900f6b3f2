"""The keys of the study file's `cluster` section that all schedulers share."""

import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ValidationError, ValidationInfo, create_model, field_validator, model_validator
from pydantic_core import core_schema

from scalewatch.clusters.backends import BACKENDS, settings_class
from scalewatch.model.fields import (
    AnyCase,
    Count,
    Duration,
    Many,
    Section,
    Size,
    StudyPath,
    study_folder,
)
from scalewatch.model.placement import Device, Placement

_DEFAULT_SCHEDULER = "local"
_NO_OVERRIDES: dict[str, Any] = {"per_device": {}, "for_builds": {}}
# A cluster's jobs share their builds, their queue and their series.
_OF_ALL_JOBS = {"name", "scheduler", "ssh", "workdir", "max_queued_jobs", *_NO_OVERRIDES}


def as_variables(env: Any) -> Any:
    """Checks the names in an `env`, and reads its values as text."""
    if not isinstance(env, dict):
        return env
    for name in env:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(name)):
            raise ValueError(f'"{name}" cannot name a variable; use letters, digits and "_"')
    # YAML reads `OMP_PROC_BIND: true` as a boolean.
    return {k: str(v).lower() if isinstance(v, bool) else v for k, v in env.items()}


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


class Cluster(Section):
    """Where jobs run. Each back end has a subclass, with its own keys and traits.

    `Cluster(...)`, `Cluster.model_validate` and a field of this type all give the subclass that
    `scheduler` names.
    """

    title: ClassVar[str]
    """What messages call the scheduler."""
    default_launcher: ClassVar[str] = "mpiexec"
    other_launchers: ClassVar[tuple[str, ...]] = ()
    """What `doctor` tries where the study's launcher fails."""
    runs_in_folders: ClassVar[bool] = True
    """Whether a job runs in a folder that outlasts it, in the home or under `workdir`."""
    build_refusal: ClassVar[str | None] = None
    """Why `source.build` cannot be used."""

    name: str = _DEFAULT_SCHEDULER
    """Part of the testbed, so changing it starts new series. Default: the scheduler's name."""
    scheduler: Annotated[str, AnyCase] = _DEFAULT_SCHEDULER
    ssh: Ssh | None = None
    workdir: str | None = None
    """For job folders and builds, where all nodes see it. Default over SSH: ~/scalewatch-work."""
    python: str | None = None
    """Default: scalewatch's own interpreter, and python3 over SSH or in a pod."""
    launcher: str | None = None
    """Default: mpiexec, srun under Slurm, and podrun in pods. Rank and node flags are added."""
    setup: Many[str] = ()
    """Shell lines run before each build and job."""
    env: dict[str, str] = {}
    """Set before the set-up lines. Values are taken as they are, without expansion."""
    pass_env: Many[str] = ()
    """Further variables of scalewatch's own environment that jobs get, as names or globs."""
    time_limit: Duration | None = None
    """Of each job. Default: what its launches may take, within the partition's limit."""
    exclusive: bool = False
    """Ask for whole nodes."""
    max_queued_jobs: Count = 200
    """Across all studies that name this cluster."""
    max_builds_size: Size = 20 * 10**9
    """Past this, the builds used longest ago are evicted."""
    per_device: dict[Device, dict[str, Any]] = {}
    """Keys that replace these for a device's jobs, such as {cuda: {partition: gpu}}."""
    for_builds: dict[str, Any] = {}
    """Keys that replace these for builds, such as {partition: devel}."""

    def __new__(cls, /, **keys: Any) -> "Cluster":
        return super().__new__(_class_for(keys) or cls if cls is Cluster else cls)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        if cls.__base__ is not Section:
            return handler(source)
        return core_schema.with_info_plain_validator_function(
            lambda keys, info: _read(keys, info.context),
            ref="Cluster",  # Its name in the JSON Schema.
            # Otherwise a dump would hold only the shared keys.
            serialization=core_schema.simple_ser_schema("any"),
        )

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        if cls is not Cluster:
            return handler(schema)
        merged = handler.generate_json_schema.generate_inner(every_key().__pydantic_core_schema__)
        return handler.resolve_ref_schema(merged) | {"title": "Cluster"}

    @model_validator(mode="before")
    @classmethod
    def _named_after_scheduler(cls, value: Any) -> Any:
        if isinstance(value, dict) and "name" not in value:
            return {"name": _scheduler_in(value), **value}
        return value

    _holds_variables = field_validator("env", mode="before")(as_variables)

    @field_validator("launcher")
    @classmethod
    def _is_a_command(cls, launcher: str | None) -> str | None:
        if launcher is not None and not shell_words(launcher):
            raise ValueError("the launcher is empty; leave the key out for the default")
        return launcher

    @model_validator(mode="after")
    def _overrides_fit(self, info: ValidationInfo) -> Self:
        for location, keys in self.overrides.items():
            if fixed := sorted(_OF_ALL_JOBS.intersection(keys)):
                raise ValueError(
                    f"{fixed[0]} is the same for all jobs of a cluster; take it out of "
                    f"{'.'.join(location)}, and make another cluster a variant"
                )
            try:
                checked = self.overridden(keys | _NO_OVERRIDES, study_folder(info))
            except ValidationError as invalid:
                errors: Any = [each | {"loc": location + each["loc"]} for each in invalid.errors()]
                raise ValidationError.from_exception_data(invalid.title, errors) from None
            # As checked, so that paths no longer depend on the study's folder.
            keys.update(checked.model_dump(mode="json", include=set(keys)))
        return self

    @property
    def overrides(self) -> dict[tuple[str, ...], dict[str, Any]]:
        """The sections that replace keys for some jobs, by their place under `cluster`."""
        sections: dict[tuple[str, ...], dict[str, Any]] = {
            ("per_device", device): keys for device, keys in self.per_device.items()
        }
        return sections | ({("for_builds",): self.for_builds} if self.for_builds else {})

    def for_job(self, placement: Placement, *, builds: bool = False) -> "Cluster":
        """Returns the cluster as one job gets it, with its device's keys or those for builds."""
        if not self.overrides:
            return self
        keys = self.for_builds if builds else self.per_device.get(placement.device, {})
        return self.overridden(keys | _NO_OVERRIDES)

    def extended(self, env: Mapping[str, str], setup: Sequence[str]) -> "Cluster":
        """Adds variables and set-up lines to all jobs, also to those that have their own."""

        def added(keys: Mapping[str, Any]) -> dict[str, Any]:
            own_env = {"env": {**keys["env"], **env}} if "env" in keys else {}
            own_setup = {"setup": (*keys["setup"], *setup)} if "setup" in keys else {}
            return {**keys, **own_env, **own_setup}

        overrides = {
            "per_device": {device: added(keys) for device, keys in self.per_device.items()},
            "for_builds": added(self.for_builds),
        }
        return self.model_copy(update=added({"env": self.env, "setup": self.setup}) | overrides)

    def overridden(self, keys: Mapping[str, Any], folder: Path = Path()) -> "Cluster":
        """Returns this cluster with these keys replaced, checked like a study file's.

        Paths in `keys` start at `folder`. Another scheduler leaves this one's own keys and
        overrides behind, and its name too if that is the default. Raises pydantic's
        ValidationError.
        """
        kept = dict(self)
        if self.name == self.scheduler:
            del kept["name"]
        if (wanted := _class_for(kept | dict(keys))) and wanted is not type(self):
            kept = {key: value for key, value in kept.items() if key in wanted.model_fields}
            kept |= _NO_OVERRIDES
        return Cluster.model_validate(kept | dict(keys), context={"folder": folder})

    @classmethod
    def complaint_about(cls, key: str, scheduler: str) -> str:
        """Says what is wrong with giving one of this class's own keys to another scheduler."""
        own = next(name for name in BACKENDS if settings_class(name) is cls)
        return f"{key} is for {cls.title}; add `scheduler: {own}` or leave it out"

    @property
    def named_hosts(self) -> tuple[str, ...]:
        """The machines that the launcher must be told of, where no allocation tells it."""
        return ()

    @property
    def why_unavailable(self) -> str | None:
        """Why no job can be made for it from here, though it can be planned."""
        return None

    @property
    def is_this_machine(self) -> bool:
        """Whether jobs start on the machine that scalewatch runs on."""
        return False

    @property
    def is_one_machine(self) -> bool:
        return False

    @property
    def uses_own_python(self) -> bool:
        """Whether jobs run the interpreter that runs scalewatch."""
        return not (self.python or self.ssh)

    @property
    def has_whole_nodes(self) -> bool:
        """Whether nobody else's work can share a job's nodes."""
        return self.exclusive

    @property
    def has_image_per_commit(self) -> bool:
        return False


@cache
def every_key() -> type[Section]:
    """Returns a model with the keys of all schedulers, for the JSON Schema and for suggestions."""
    fields: dict[str, Any] = {
        key: (field.annotation, field)
        for scheduler in BACKENDS
        for key, field in settings_class(scheduler).model_fields.items()
    }
    names: Any = Literal[tuple(BACKENDS)]
    fields["scheduler"] = (Annotated[names, AnyCase], _DEFAULT_SCHEDULER)
    return create_model("EveryKey", __base__=Section, __doc__="Where jobs run.", **fields)


def shell_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise ValueError(f"a quote is not closed in: {text}") from None


def _scheduler_in(keys: Mapping[str, Any]) -> str:
    return str(keys.get("scheduler", _DEFAULT_SCHEDULER)).strip().lower()


def _class_for(keys: Any) -> type[Cluster] | None:
    known = isinstance(keys, dict) and _scheduler_in(keys) in BACKENDS
    return settings_class(_scheduler_in(keys)) if known else None


def _read(keys: Any, context: Any) -> Section:
    """Validates a `cluster` section with its scheduler's class."""
    if isinstance(keys, Cluster):
        return keys
    if (wanted := _class_for(keys)) is None:
        return every_key().model_validate(keys, context=context)  # Fails, and lists the choices.
    owners = {
        key: other
        for key in keys
        if key not in wanted.model_fields
        for other in map(settings_class, BACKENDS)
        if key in other.model_fields
    }
    own = {key: value for key, value in keys.items() if key not in owners}
    cluster = wanted.model_validate(own, context=context)
    for key, owner in owners.items():
        # A forgotten `scheduler:` would run the benchmarks on the login node. Defaults pass, since
        # the first release stored the keys of all schedulers.
        default = owner.model_fields[key].default
        if keys[key] and keys[key] != default:
            given = every_key().model_validate({key: keys[key]}, context=context)
            if getattr(given, key) != default:  # 10m is 600
                raise ValueError(owner.complaint_about(key, cluster.scheduler))
    return cluster
