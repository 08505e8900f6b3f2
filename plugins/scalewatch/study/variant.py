"""One entry of the study file's `variants`: another way to build and launch the same cases."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import ValidationInfo, field_validator

from scalewatch.clusters.script import keeping
from scalewatch.clusters.settings import Cluster, as_variables, shell_words
from scalewatch.model.fields import Many, Section, study_folder

_NAME = re.compile(r"\w[\w.+-]{0,39}", re.ASCII)


class _Overrides(NamedTuple):
    """A variant's `cluster` keys, with the cluster that they override."""

    base: Cluster
    keys: Mapping[str, Any]

    def applied(self, folder: Path) -> Cluster:
        return self.base.overridden(self.keys, folder)


class Variant(Section):
    env: dict[str, str] = {}
    """Added to the cluster's, in builds and launches."""
    setup: Many[str] = ()
    """Shell lines run after the cluster's, in builds and launches."""
    build: str | None = None
    """Replaces source.build."""
    requirements: Many[str] = ()
    """Python packages, such as `numpy==2.2.6`. Each replaces the commit's own entry for it."""
    wrapper: tuple[str, ...] = ()
    """Words before each rank's program, such as `apptainer exec IMAGE`."""
    cluster: Cluster | None = None
    """Keys that override the study's cluster, or the path of a YAML file that replaces it."""

    _holds_variables = field_validator("env", mode="before")(as_variables)

    @field_validator("requirements")
    @classmethod
    def _are_requirements(cls, lines: tuple[str, ...]) -> tuple[str, ...]:
        for line in lines:
            try:
                Requirement(line)
            except InvalidRequirement:
                raise ValueError(
                    f'"{line}" is no requirement; write it like numpy==2.2.6'
                ) from None
        return lines

    @field_validator("wrapper", mode="before")
    @classmethod
    def _split(cls, wrapper: Any) -> Any:
        return shell_words(wrapper) if isinstance(wrapper, str) else wrapper

    @field_validator("cluster", mode="before")
    @classmethod
    def _overrides(cls, cluster: Any, info: ValidationInfo) -> Any:
        return cluster.applied(study_folder(info)) if isinstance(cluster, _Overrides) else cluster

    def cluster_from(self, of_study: Cluster) -> Cluster:
        """Returns the cluster that its jobs run on, with its own variables and set-up added."""
        cluster = self.cluster or of_study
        own, setup = self.env, list(self.setup)
        if cluster.setup == of_study.setup:  # So it has only overridden `env`.
            own = {k: v for k, v in cluster.env.items() if of_study.env.get(k) != v} | own
        # A module that sets CC would otherwise give every variant the same compiler.
        if cluster.setup or any("setup" in keys for keys in cluster.overrides.values()):
            setup = [*keeping(own), *setup]
        if self.setup:
            assigned = re.findall(r"(?<![\w-])(\w+)\+?=", "\n".join(self.setup))
            setup += keeping({name: own[name] for name in own if name not in assigned})
        return cluster.extended(self.env, setup) if self.env or setup else cluster


def as_variants(declared: Any, cluster: Cluster | None) -> Any:
    """Checks the variants' names, and gives each the study's cluster to override."""
    if not isinstance(declared, dict):
        return declared
    variants = {}
    for name, keys in declared.items():
        if not _NAME.fullmatch(str(name)):
            raise ValueError(
                f'"{name}" cannot name a variant; use up to 40 letters, digits, "_", ".", "+" '
                'and "-", and start with a letter or a digit'
            )
        if isinstance(keys, dict) and isinstance(own := keys.get("cluster"), dict):
            # Without a valid cluster to override, that one's complaint is enough.
            keys = keys | {"cluster": cluster and _Overrides(cluster, own)}
        variants[str(name)] = {} if keys is None else keys
    return variants
