"""The environment variables that the driver gives a launcher and its ranks."""

from __future__ import annotations

import os
from collections.abc import Mapping

from scalewatch.probe.description import Launch
from scalewatch.probe.driver.code import Installation
from scalewatch.probe.driver.layout import Layout
from scalewatch.probe.masking import Mask, has_secret_name
from scalewatch.probe.task import Task
from scalewatch.probe.variables import SEARCH_PATHS, THREAD_VARIABLES, for_all_nodes

# Left to itself, srun lets the other ranks wait for one that has crashed or simply left.
_SRUN_DEFAULTS = {"SLURM_KILL_BAD_EXIT": "1", "SLURM_WAIT": "30"}


def rank_variables(
    task: Task, launch: Launch, installation: Installation, layout: Layout
) -> dict[str, str]:
    variables = {
        **_of_the_cluster(launch),
        **dict.fromkeys(THREAD_VARIABLES, str(task.threads)),
        "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
        # Or a crash would take the last lines of output with it.
        "PYTHONUNBUFFERED": "1",
        **installation.variables,
    }
    unusual = {"PATH": layout.program_folders(), "LD_LIBRARY_PATH": layout.library_folders()}
    for name, folders in unusual.items():
        if folders:
            given = variables.get(name, os.environ.get(name, "")).split(os.pathsep)
            usual = [each for each in given if each.startswith(layout.root)]
            entries = dict.fromkeys([*usual, *map(str, folders), *given])
            variables[name] = os.pathsep.join(filter(None, entries))
    for name, value in launch.env.items():
        # Replacing a search path would hide the code under test.
        behind = name in SEARCH_PATHS and variables.get(name, os.environ.get(name))
        variables[name] = installation.located(value) + (f"{os.pathsep}{behind}" if behind else "")
    return variables


def added_folders(variables: Mapping[str, str]) -> list[str]:
    """Lists what the search paths among a rank's variables have beyond the job's own."""
    return [
        entry
        for name in SEARCH_PATHS
        for entry in variables.get(name, "").split(os.pathsep)
        if entry and entry not in os.environ.get(name, "").split(os.pathsep)
    ]


def _of_the_cluster(launch: Launch) -> dict[str, str]:
    """Repeats the study's variables as set-up left them, for launchers that drop them."""
    names = [name for name in for_all_nodes(launch.cluster_variables) if name in os.environ]
    mask = Mask(os.environ.items())
    return {
        name: value
        for name in names
        # Everyone on a node can read a command line. Which GPUs a rank sees is the launcher's say.
        if mask(value := os.environ[name]) == value
        and not (has_secret_name(name) or name in SEARCH_PATHS or name.endswith("_VISIBLE_DEVICES"))
    }


def launcher_variables(task: Task) -> dict[str, str]:
    variables = {**_SRUN_DEFAULTS, **os.environ}
    if task.short_nodes and "SLURM_TASKS_PER_NODE" in variables:
        # Slurm allocated every node in full. An mpiexec would fill them, and leave the last empty.
        full, short, most = task.nodes - task.short_nodes, task.short_nodes, task.ranks_per_node
        variables["SLURM_TASKS_PER_NODE"] = f"{most}(x{full}),{most - 1}(x{short})"
        variables.pop("SLURM_NTASKS_PER_NODE", None)
    return variables
