"""The environment variables that the driver gives a launcher and its ranks."""

from __future__ import annotations

import os

from scalewatch.probe.description import Launch
from scalewatch.probe.driver.code import Installation
from scalewatch.probe.task import Task

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Left to itself, srun lets the other ranks wait for one that has crashed or simply left.
_SRUN_DEFAULTS = {"SLURM_KILL_BAD_EXIT": "1", "SLURM_WAIT": "30"}
# Replacing one of these would hide the code under test, and another copy might be measured.
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


def rank_variables(task: Task, launch: Launch, installation: Installation) -> dict[str, str]:
    variables = {
        **dict.fromkeys(_THREAD_VARIABLES, str(task.threads)),
        "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
        # Or a crash would take the last lines of output with it.
        "PYTHONUNBUFFERED": "1",
        **installation.variables,
    }
    for name, value in launch.env.items():
        behind = name in _SEARCH_PATHS and variables.get(name, os.environ.get(name))
        variables[name] = installation.located(value) + (f"{os.pathsep}{behind}" if behind else "")
    return variables


def launcher_variables(task: Task) -> dict[str, str]:
    variables = {**_SRUN_DEFAULTS, **os.environ}
    if task.short_nodes and "SLURM_TASKS_PER_NODE" in variables:
        # Slurm allocated every node in full. An mpiexec would fill them, and leave the last empty.
        full, short, most = task.nodes - task.short_nodes, task.short_nodes, task.ranks_per_node
        variables["SLURM_TASKS_PER_NODE"] = f"{most}(x{full}),{most - 1}(x{short})"
        variables.pop("SLURM_NTASKS_PER_NODE", None)
    return variables
