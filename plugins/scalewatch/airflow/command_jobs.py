"""The job that runs an operator's `command`."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError, field_validator

from scalewatch.airflow.owners import Owner
from scalewatch.airflow.run_ids import predates
from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.limits import refusal
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import InputError
from scalewatch.model.fields import Count, Many, Section
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.identities import JobName
from scalewatch.model.names import digest
from scalewatch.model.placement import Device, Placement
from scalewatch.study.complaints import explain
from scalewatch.study.file import load_cluster

if TYPE_CHECKING:
    from scalewatch.airflow.operators import JobOperator

_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}


class _Arguments(Section):
    """The operator's arguments, read as a study file's are, since templates render as text."""

    nodes: Count
    ranks_per_node: Count
    threads: Count
    device: Device
    devices_per_node: Count | None
    output_files: Many[str]

    @field_validator("output_files")
    @classmethod
    def _are_inside(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        for glob in map(PurePosixPath, globs):
            if glob.is_absolute() or ".." in glob.parts or not glob.parts:
                raise ValueError(f'"{glob}" is not within the folder that the command starts in')
        return tuple(str(PurePosixPath(glob)) for glob in globs)

    @property
    def placement(self) -> Placement:
        devices = 0 if self.device == "cpu" else self.devices_per_node or self.ranks_per_node
        return Placement(self.nodes, self.ranks_per_node, self.threads, self.device, devices)


def command_job(operator: "JobOperator", context: Any, *, retry_failed: bool) -> Job:
    """Returns the task's job so far, or a new one, saved in its folder."""
    home, owner = Home.find(), Owner.of(context["ti"])
    run_folder = RunFolder.of(home, owner.dag_id, owner.run_id)
    task = digest(owner.dag_id, owner.run_id, owner.task_id, owner.map_index, length=12)
    name, latest = JobName(home.id, "task", task, owner.generation, attempt=1), None
    while run_folder.job(name).submission.exists():
        latest = Job.load(run_folder.job(name).path)
        name = replace(name, attempt=name.attempt + 1)
    if latest:
        ending = latest.ending()
        stale = predates(latest.files.ending, context["dag_run"])
        if ending is None or not retry_failed or (ending.state == "completed" and not stale):
            return latest
    arguments = _read_arguments(operator)
    placement = arguments.placement
    cluster = _read_cluster(operator).for_job(placement)
    if reason := refusal(cluster, placement):
        raise InputError(f"The task {reason}")
    if arguments.output_files and not cluster.runs_in_folders:
        raise InputError(
            "output_files: a pod's files are gone when it ends; write them to a volume"
        )
    job = Job(
        name=str(name),
        home=home,
        folder=run_folder.job(name).path,
        cluster=cluster,
        placement=placement,
        command=(*launcher_arguments(cluster, placement), *split_command(operator.command)),
        output_files=arguments.output_files,
    )
    run_folder.create()
    job.save()
    return job


def split_command(command: Any) -> list[str]:
    if isinstance(command, str):
        try:
            words = shlex.split(command)
            unquoted = shlex.split(command, posix=False)
        except ValueError as error:
            raise InputError(f"command: {error}: {command}") from None
        if found := _SHELL_OPERATORS.intersection(unquoted):
            raise InputError(
                f'command: "{min(found)}" needs a shell, and none runs it; '
                'write ["bash", "-c", "..."]'
            )
    else:
        words = [str(word) for word in command]
    if not words:
        raise InputError("command: is empty")
    return words


def _read_arguments(operator: "JobOperator") -> _Arguments:
    given = {name: getattr(operator, name) for name in _Arguments.model_fields}
    try:
        return _Arguments.model_validate(given)
    except ValidationError as error:
        causes = (explain(found, _Arguments, given) for found in error.errors())
        raise InputError("; ".join(causes)) from None


def _read_cluster(operator: "JobOperator") -> Cluster:
    given, wanted = operator.cluster or {}, operator.scheduler
    if isinstance(given, Cluster):
        cluster = given
    elif isinstance(given, Mapping):
        cluster = load_cluster({"scheduler": wanted or "local", **given})
    else:
        cluster = load_cluster(Path(operator.dag.folder, Path(given).expanduser()))
    if wanted not in (None, cluster.scheduler):
        raise InputError(
            f"the cluster's scheduler is {cluster.scheduler}, but {operator.task_type} runs "
            f"{wanted} jobs; JobOperator runs any kind"
        )
    return cluster
