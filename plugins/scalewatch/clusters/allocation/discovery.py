"""Finds the allocation that this process runs in, from what each batch system tells its jobs."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from scalewatch.model.errors import ClusterError

Variables = Mapping[str, str]


@dataclass(frozen=True)
class Allocation:
    system: str
    id: str
    hosts: tuple[str, ...]
    launcher: str
    variables: tuple[str, ...]
    """Globs of what launchers need from the environment to find the allocation."""
    cpus: int | None = None
    """Of its smallest node, where the system refuses to start more tasks."""

    @property
    def name(self) -> str:
        return f"{self.system} job {self.id}"


def find_allocation(variables: Variables = os.environ) -> Allocation | None:
    """Returns the innermost allocation. Raises ClusterError if its nodes cannot be read."""
    # Flux is often started within another system's job.
    for sign, read in (
        ("FLUX_URI", _flux),
        ("SLURM_JOB_NODELIST", _slurm),
        ("PBS_NODEFILE", _pbs),
        ("LSB_JOBID", _lsf),
    ):
        if variables.get(sign):
            found = read(variables)
            if not found.hosts:
                raise ClusterError(f"{found.name} lists no nodes")
            return found
    return None


def _slurm(variables: Variables) -> Allocation:
    cpus = re.findall(r"(?:^|,)(\d+)", variables.get("SLURM_JOB_CPUS_PER_NODE", ""))
    return Allocation(
        "Slurm",
        variables.get("SLURM_JOB_ID", ""),
        expand_hosts(variables["SLURM_JOB_NODELIST"]),
        "srun",
        # Not the number or the binding of its tasks, which each launch sets for itself.
        (
            *("SLURM_JOB_*", "SLURM_JOBID", "SLURM_NODELIST", "SLURM_NNODES", "SLURM_NETWORK"),
            *("SLURM_TASKS_PER_NODE", "SLURM_THREADS_PER_CORE", "SLURM_CLUSTER_NAME"),
        ),
        min(map(int, cpus), default=None),
    )


def _pbs(variables: Variables) -> Allocation:
    hosts = tuple(_hosts_in(variables, "PBS_NODEFILE"))
    return Allocation("PBS", variables.get("PBS_JOBID", ""), hosts, "mpiexec", ("PBS_*", "PALS_*"))


def _lsf(variables: Variables) -> Allocation:
    if variables.get("LSB_DJOB_HOSTFILE"):
        hosts = _hosts_in(variables, "LSB_DJOB_HOSTFILE")
    else:  # Each host is followed by its number of slots.
        hosts = list(dict.fromkeys(variables.get("LSB_MCPU_HOSTS", "").split()[::2]))
    if "CSM_ALLOCATION_ID" in variables:
        hosts = hosts[1:]  # Under IBM's CSM, the first only runs the job's script.
    passed = ("LSB_*", "LSF_*", "LS_*", "CSM_*", "JSM_*")
    return Allocation("LSF", variables["LSB_JOBID"], tuple(hosts), "mpiexec", passed)


def _flux(variables: Variables) -> Allocation:
    uri = variables["FLUX_URI"]
    launcher = "flux run --nodes={nodes} --ntasks={ranks} --cores-per-task={threads}"
    passed = ("FLUX_URI", "FLUX_*_DIR", "FLUX_PMI_LIBRARY_PATH")
    return Allocation("Flux", uri, expand_hosts(_flux_hosts(uri)), launcher, passed)


@cache
def _flux_hosts(uri: str) -> str:
    """Asks Flux, which writes no host file."""
    command, environment = ["flux", "getattr", "hostlist"], os.environ | {"FLUX_URI": uri}
    try:
        return subprocess.check_output(command, env=environment, text=True, timeout=60).strip()
    except (OSError, subprocess.SubprocessError) as error:
        raise ClusterError(f"FLUX_URI is set, but Flux does not name its nodes: {error}") from None


def _hosts_in(variables: Variables, name: str) -> list[str]:
    """Reads a host file, which has a line for each slot."""
    try:
        lines = Path(variables[name]).read_text().splitlines()
    except OSError as error:
        raise ClusterError(f"cannot read {name}, {variables[name]}: {error.strerror}") from None
    return list(dict.fromkeys(line.split()[0] for line in lines if line.strip()))


def expand_hosts(listed: str) -> tuple[str, ...]:
    """Expands a list such as `n[01-03,7],gpu[1-2]-ib`, as Slurm and Flux write them."""
    entries = re.findall(r"(?:[^,\[]|\[[^\]]*\])+", listed)
    return tuple(dict.fromkeys(host for entry in entries for host in _expand(entry)))


def _expand(entry: str) -> list[str]:
    if not (ranges := re.search(r"\[([\d,-]+)\]", entry)):
        return [entry]
    return [
        f"{entry[: ranges.start()]}{number:0{len(first)}}{rest}"
        for first, _, last in (each.partition("-") for each in ranges[1].split(","))
        for number in range(int(first), int(last or first) + 1)
        for rest in _expand(entry[ranges.end() :])
    ]
