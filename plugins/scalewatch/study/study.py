"""A study: the code under test, a cluster, a matrix and benchmarks."""

import json
import posixpath
import re
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, Literal, Self

from packaging.utils import canonicalize_name
from pydantic import Field, ValidationInfo, field_validator, model_validator

from scalewatch.clusters.settings import Cluster
from scalewatch.model.errors import InputError
from scalewatch.model.fields import Count, Duration, Many, Section
from scalewatch.model.placement import Device, Placement
from scalewatch.model.series import declared_name
from scalewatch.probe.asv_names import is_asv_name
from scalewatch.probe.masking import Mask
from scalewatch.study.benchmark import Benchmark, Metric
from scalewatch.study.matrix import Matrix
from scalewatch.study.notify import Notify
from scalewatch.study.publish import Publish
from scalewatch.study.repository import Branch, Repository
from scalewatch.study.secrets import mask_of, masked_settings
from scalewatch.study.tune import Tune
from scalewatch.study.variant import Variant, as_variants

NodeHours = Annotated[float, Field(gt=0)]
BUDGET_WEEK = timedelta(days=7)
_PROVIDED = ("mpi4py", "torch")
_BUILD_TIMEOUT = 1800
_nothing_added = cache(Variant)  # Each launch of a large run asks.


class Source(Section):
    """The code under test."""

    repository: Repository
    """A URL or a path."""
    branch: str | None = None
    """The branch to follow. Default: the repository's default branch."""
    build: str | None = None
    """Shell lines that install into $SCALEWATCH_PREFIX. Default: the checkout on PYTHONPATH."""
    build_timeout: Duration = _BUILD_TIMEOUT
    build_cores: Count = 1
    requirements: str | None = None
    """Each commit gets the Python packages that this file of it asks for: pyproject.toml,
    requirements.txt, uv.lock or pylock.toml. Default: the cluster's packages."""
    provided: Many[str] = _PROVIDED
    """Packages that are never installed, so that the cluster's own are used."""

    @field_validator("requirements")
    @classmethod
    def _lies_in_the_commit(cls, path: str | None) -> str | None:
        if path is not None and (path := posixpath.normpath(path)).startswith(("/", "../")):
            raise ValueError("is a path within each commit, such as pyproject.toml")
        return path


class Webhook(Section):
    secret_env: str | None = None
    """The environment variable that holds the secret."""
    connection: str | None = None
    """An Airflow connection whose password is the secret."""
    label: str = "benchmark"
    """A pull request is measured when a maintainer adds this label."""
    maintainers: Many[str] = ()
    """The accounts whose label counts. Default: every person who may add labels."""

    @model_validator(mode="after")
    def _has_one_secret(self) -> Self:
        if (self.secret_env is None) == (self.connection is None):
            raise ValueError("give either secret_env or connection")
        return self


class SharedStore(Section):
    """Where the study's rows are kept, besides the home."""

    git: Branch


class Budget(Section):
    """Caps on node-hours. Confirmation, bisection, profiles and backfills stop at them."""

    per_run: NodeHours | None = None
    per_week: NodeHours | None = None


class Study(Section):
    name: str
    source: Source | None = None
    """The code under test. Leave it out to measure what is installed."""
    store: SharedStore | None = None
    """A branch that carries the history from one machine to another."""
    pull_requests: Literal["head", "merged"] = "head"
    """What is measured of a pull request: its head, or its merge onto today's base."""
    schedule: str | None = None
    """A cron expression, in UTC."""
    webhook: Webhook | None = None
    cluster: Cluster = Field(default_factory=Cluster)
    """Where jobs run, or the path of a YAML file that holds this section."""
    variants: dict[str, Variant] = {}
    """Every case is measured under each, by name. The first is the reference."""
    matrix: Matrix = Field(default_factory=Matrix)
    required_devices: Many[Device] = ()
    """Devices whose absence fails the run. Other missing devices are skipped."""
    benchmarks: Annotated[Many[Benchmark], Field(min_length=1)]
    files: Many[str] | None = None
    """What jobs need besides the benchmarks' own files, as globs. Default: the study's folder."""
    metrics: dict[str, Metric] = {}
    """Defaults for every benchmark's `metrics`."""
    explain: bool = True
    """Profile a slowdown's culprit, to say where the time went."""
    budget: Budget = Field(default_factory=Budget)
    backfill_job_time: Duration = 1800
    """How long one job of a backfill may take."""
    notify: Notify | None = None
    publish: Publish | None = None
    tune: Tune | None = None

    @field_validator("name")
    @classmethod
    def _fits_a_dag_id(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,99}", name) or ".." in name:
            raise ValueError(
                f'"{name}" cannot name a DAG; use up to 100 letters, digits, "_", "." and "-"'
            )
        return name

    @field_validator("variants", mode="before")
    @classmethod
    def _override_the_cluster(cls, variants: Any, info: ValidationInfo) -> Any:
        return as_variants(variants, info.data.get("cluster"))

    @property
    def variant_names(self) -> tuple[str, ...]:
        """Lists its variants, the reference first. Without any, there is one with an empty name."""
        return tuple(self.variants) or ("",)

    def variant(self, name: str) -> Variant:
        """Returns the variant of that name. The empty name is the study with nothing added."""
        if name and name not in self.variants:
            known = f"it has {', '.join(self.variants) or 'no `variants`'}"
            raise InputError(f'study {self.name} has no variant "{name}"; {known}')
        return self.variants[name] if name else _nothing_added()

    def cluster_of(self, variant: str) -> Cluster:
        """Returns the cluster of a variant's builds and launches, with its `env` and `setup`."""
        return self.variant(variant).cluster_from(self.cluster)

    def cluster_for(self, placement: Placement, *, builds: bool = False) -> Cluster:
        """Returns the cluster as one job gets it: its variant's, with the job's own keys."""
        return self.cluster_of(placement.variant).for_job(placement, builds=builds)

    @property
    def is_built(self) -> bool:
        return any(map(self.build_of, self.variant_names))

    def build_of(self, variant: str) -> str | None:
        """Returns the shell lines that build a commit for a variant, if it is built."""
        return self.variant(variant).build or self.source.build if self.source else None

    def building_cluster(self, variant: str) -> Cluster:
        return self.cluster_for(Placement(variant=variant), builds=True)

    def installs_packages(self, variant: str) -> bool:
        return bool(
            self.variant(variant).requirements or (self.source and self.source.requirements)
        )

    @property
    def provided(self) -> tuple[str, ...]:
        return tuple(map(canonicalize_name, self.source.provided if self.source else _PROVIDED))

    @property
    def build_timeout(self) -> float:
        return self.source.build_timeout if self.source else _BUILD_TIMEOUT

    @property
    def has_several_clusters(self) -> bool:
        clusters = (variant.cluster or self.cluster for variant in self.variants.values())
        return len({(each.name, each.scheduler, each.ssh) for each in clusters}) > 1

    def without_secrets(self) -> str:
        """Returns it as JSON for the store, without the set-up, which can hold tokens."""
        private = {"env": True, "setup": True}
        cluster = {**private, "per_device": True, "for_builds": True}
        hidden: Any = {"cluster": cluster, "variants": {"__all__": {**private, "cluster": cluster}}}
        stored = self.model_dump(mode="json", exclude=hidden)
        return json.dumps(masked_settings(stored), ensure_ascii=False, separators=(",", ":"))

    def mask(self) -> Mask:
        """Returns what masks its secrets in its jobs' text."""
        return mask_of(self.model_dump(mode="json"))

    @property
    def asv_suite(self) -> Benchmark | None:
        return next((each for each in self.benchmarks if each.asv), None)

    def declared_name(self, stored: str) -> str:
        """Returns the name in the study file of a stored benchmark. asv's names lack the suite."""
        if is_asv_name(stored) and self.asv_suite and self.asv_cases([stored]):
            return self.asv_suite.name
        return declared_name(stored)

    def asv_cases(self, names: Sequence[str]) -> list[str]:
        """Returns those of the names given to `--benchmark` that narrow its asv suite."""
        if not self.asv_suite or self.asv_suite.name in names:
            return []
        return [name for name in names if all(each.name != name for each in self.benchmarks)]

    def chosen(self, names: Sequence[str]) -> list[Benchmark]:
        """Returns the benchmarks that `--benchmark` chooses, wholly or in part. None means all."""
        suite = self.asv_suite
        declared = {each.name for each in self.benchmarks}
        wanted = {suite.name if suite and name not in declared else name for name in names}
        return [each for each in self.benchmarks if not names or each.name in wanted]

    def benchmark(self, name: str) -> Benchmark:
        for benchmark in self.benchmarks:
            if benchmark.name == name:
                return benchmark
        known = ", ".join(benchmark.name for benchmark in self.benchmarks)
        raise InputError(f'study {self.name} has no benchmark "{name}"; it has {known}')

    @property
    def secret_names(self) -> tuple[str, ...]:
        """Lists the environment variables that hold its secrets."""
        hook = self.webhook and self.webhook.secret_env
        return (*([hook] if hook else []), *(self.notify.secret_names if self.notify else []))

    def tuned_params(self, benchmark: Benchmark) -> set[str]:
        tuned = self.tune and self.tune.benchmark == benchmark.name
        return set(self.tune.params) if self.tune and tuned else set()

    def metrics_of(self, benchmark: Benchmark) -> dict[str, Metric]:
        """Returns the study's settings, overridden key by key by the benchmark's."""
        merged = dict(self.metrics)
        for name, own in benchmark.metrics.items():
            merged[name] = merged.get(name, own).model_copy(
                update=own.model_dump(exclude_none=True)
            )
        return merged
