"""Fitting a launcher's words and variables to the program that set-up has put behind its name."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from scalewatch.probe.linking import is_mpi_launcher, launcher_version
from scalewatch.probe.variables import for_all_nodes

_GPU_REQUESTS = re.compile(r"SLURM_(GPUS(_PER_(NODE|TASK|SOCKET))?|TRES_(PER_TASK|BIND)|GPU_BIND)")


def fitted(
    launcher: Sequence[str], variables: Mapping[str, str], scratch: Path, gpus_per_node: int = 0
) -> tuple[list[str], dict[str, str]]:
    """Takes the words in the spelling that MPICH and Open MPI share, or in srun's."""
    words, variables = list(launcher), dict(variables)
    names = [Path(word).name for word in words]
    if "srun" in names:
        _fit_srun(words, names.index("srun"), variables, gpus_per_node)
        return words, variables
    at = next((at for at, name in enumerate(names) if is_mpi_launcher(name)), None)
    # `mpiexec -n 4` on one machine means the same to all, and asking costs a start.
    if at is None or (len(words) == 3 and not _is_allocated(variables)):
        return words, variables
    version = launcher_version(words[at])
    if "Open MPI" in version or "OpenRTE" in version:
        _fit_open_mpi(words, at, variables)
    elif "Intel(R) MPI" in version:
        _fit_intel(words, variables, scratch)
    elif re.match(r"mpiexec version \d", version):
        _fit_pals(words)
    return words, variables


def start(words: Sequence[str]) -> NoReturn:
    """Becomes the launcher in these words."""
    words, variables = fitted(words, os.environ, Path.cwd())
    try:
        os.execvpe(words[0], words, variables)
    except OSError as error:
        sys.stderr.write(f"{words[0]}: {error.strerror}\n")
        sys.exit(127)


def _is_allocated(variables: Mapping[str, str]) -> bool:
    return any(map(variables.get, ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")))


def _fit_srun(words: list[str], at: int, variables: dict[str, str], gpus_per_node: int) -> None:
    """Drops the job's request for GPUs where the step has its own, since srun inherits it."""
    has_own = any(word.startswith("--gres=gpu") for word in words)
    # torchrun's one agent on a node starts all of the node's ranks, and needs all of their GPUs.
    has_agents = any(re.search(r"torchrun|torch\.distributed\.run", word) for word in words)
    per_task = "SLURM_GPUS_PER_TASK" in variables or "gpu" in variables.get(
        "SLURM_TRES_PER_TASK", ""
    )
    if gpus_per_node and has_agents and per_task and not has_own:
        words.insert(at + 1, f"--gres=gpu:{gpus_per_node}")
    elif not has_own:
        return
    for name in list(filter(_GPU_REQUESTS.fullmatch, variables)):
        del variables[name]


def _fit_open_mpi(words: list[str], at: int, variables: dict[str, str]) -> None:
    """Names each variable to pass on, as other nodes otherwise get only those called OMPI_*."""
    if not any("mca_base_env_list" in each for each in (*words, *variables)):  # It forbids -x.
        own = {word.partition("=")[0] for before, word in zip(words, words[1:]) if before == "-x"}
        # Each node's daemon has the GPUs that the scheduler gave it there.
        if _is_allocated(variables):
            own.update(name for name in variables if name.endswith("_VISIBLE_DEVICES"))
        names = [name for name in for_all_nodes(variables) if name not in own]
        words[at + 1 : at + 1] = [word for name in names for word in ("-x", name)]


def _fit_intel(words: list[str], variables: dict[str, str], scratch: Path) -> None:
    if slots := _slots(words):
        # It reads `host:2` as a name, except in a file, which also allows for unequal counts.
        file = scratch / "machines"
        file.write_text("".join(f"{host}:{count}\n" for host, count in slots))
        _replace(words, "--host", ["-machinefile", str(file)])
        variables.setdefault("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off")
    if _value(words, "--bind-to") == "none":
        _replace(words, "--bind-to", [])
        variables.setdefault("I_MPI_PIN", "off")


def _fit_pals(words: list[str]) -> None:
    if slots := _slots(words):
        hosts, most = ",".join(host for host, _ in slots), max(count for _, count in slots)
        _replace(words, "--host", ["--hosts", hosts, "--ppn", str(most)])
    if _value(words, "--bind-to") == "none":
        has_own = any("cpu-bind" in word for word in words)
        _replace(words, "--bind-to", [] if has_own else ["--cpu-bind", "none"])


def _slots(words: list[str]) -> list[tuple[str, int]]:
    return [(host, int(n)) for host, n in re.findall(r"([^,]+):(\d+)", _value(words, "--host"))]


def _value(words: list[str], flag: str) -> str:
    return words[words.index(flag) + 1] if flag in words[:-1] else ""


def _replace(words: list[str], flag: str, new: list[str]) -> None:
    at = words.index(flag)
    words[at : at + 2] = new
