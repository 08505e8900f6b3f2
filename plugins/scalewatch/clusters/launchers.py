"""The arguments that start one copy's ranks inside a job."""

import shlex
from pathlib import PurePosixPath

from scalewatch.clusters.settings import Cluster
from scalewatch.model.placement import Placement


def launcher_arguments(
    cluster: Cluster, placement: Placement, *, gpu_clock: int | None = None
) -> list[str]:
    """To be followed by the program."""
    words = _words(cluster)
    if any("{ranks}" in word for word in words):
        return [_filled(word, cluster, placement) for word in words]
    if uses_srun(cluster):
        return [*words, *_srun_flags(placement, gpu_clock)]
    if "podrun" in words:
        return [
            *words,
            f"--nodes={placement.nodes}",
            f"--ranks-per-node={placement.ranks_per_node}",
        ]
    return [*words, *_mpiexec_flags(words, cluster, placement)]


def uses_srun(cluster: Cluster) -> bool:
    return any(PurePosixPath(word).name == "srun" for word in _words(cluster))


def _words(cluster: Cluster) -> list[str]:
    default = {"slurm": "srun", "kubernetes": "podrun"}.get(cluster.scheduler, "mpiexec")
    return shlex.split(cluster.launcher or default)


def _filled(word: str, cluster: Cluster, placement: Placement) -> str:
    """Any other launcher says itself where the numbers go."""
    for name in ("ranks", "nodes", "ranks_per_node", "threads"):
        word = word.replace(f"{{{name}}}", str(getattr(placement, name)))
    return word.replace("{hosts}", ",".join(cluster.hosts[: placement.nodes]))


def _srun_flags(placement: Placement, gpu_clock: int | None) -> list[str]:
    flags = [
        f"--nodes={placement.nodes}",
        f"--ntasks={placement.ranks}",
        f"--ntasks-per-node={placement.ranks_per_node}",
        # Since Slurm 22.05 a step may not inherit this from its job.
        f"--cpus-per-task={placement.threads}",
        # Otherwise the other ranks wait for ever for one that has crashed.
        "--kill-on-bad-exit=1",
    ]
    if placement.copies > 1:
        # By default a step takes all of the job's cores, memory and GPUs, and the next one waits.
        flags += ["--exact", "--mem=0"]
        if placement.devices_per_node:
            flags.append(f"--gres=gpu:{placement.devices_per_node}")
    if gpu_clock:
        flags.append(f"--gpu-freq={gpu_clock}")
    return flags


def _mpiexec_flags(words: list[str], cluster: Cluster, placement: Placement) -> list[str]:
    """Only spellings that MPICH and Open MPI share: which one it is shows only after set-up.

    Inside a Slurm job, both take the nodes and the ranks per node from the allocation.
    """
    flags = []
    if hosts := cluster.hosts[: placement.nodes]:
        flags += ["--host", ",".join(f"{host}:{placement.ranks_per_node}" for host in hosts)]
    # Open MPI binds a rank to one core, and each copy's ranks to the same ones.
    crowded = placement.threads > 1 or placement.copies > 1
    if crowded and not any("bind-to" in word or "map-by" in word for word in words):
        flags += ["--bind-to", "none"]
    return [*flags, "-n", str(placement.ranks)]
