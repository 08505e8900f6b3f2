"""The launchers, and the arguments with which each starts one copy's ranks inside a job."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from scalewatch.clusters.settings import Cluster
from scalewatch.model.placement import Placement


class Ranks(NamedTuple):
    """What a launcher is asked to start."""

    placement: Placement
    hosts: tuple[str, ...]
    gpu_clock: int | None


class Launcher(NamedTuple):
    is_named_by: Callable[[str], bool]
    """Whether a word of `cluster.launcher` shows that it is this launcher."""
    arguments: Callable[[list[str], Ranks], list[str]]
    """Adds the numbers to the words of `cluster.launcher`."""


def launcher_arguments(
    cluster: Cluster,
    placement: Placement,
    *,
    gpu_clock: int | None = None,
    wrapper: Sequence[str] = (),
) -> list[str]:
    """Returns the words that go before the program. Each rank runs it under `wrapper`."""
    words = _words(cluster)
    launcher = next(each for each in LAUNCHERS if any(map(each.is_named_by, words)))
    ranks = Ranks(placement, cluster.named_hosts[: placement.nodes], gpu_clock)
    return [*launcher.arguments(words, ranks), *wrapper]


def uses_srun(cluster: Cluster) -> bool:
    """Whether srun starts the ranks, also from within a template."""
    return any(map(_program("srun"), _words(cluster)))


def _words(cluster: Cluster) -> list[str]:
    return shlex.split(cluster.launcher or cluster.default_launcher)


def _program(name: str) -> Callable[[str], bool]:
    return lambda word: PurePosixPath(word).name == name


def _template(words: list[str], ranks: Ranks) -> list[str]:
    """Fills in the numbers where the study's own words place them."""
    for name in ("ranks", "nodes", "ranks_per_node", "threads"):
        words = [word.replace(f"{{{name}}}", str(getattr(ranks.placement, name))) for word in words]
    return [word.replace("{hosts}", ",".join(ranks.hosts)) for word in words]


def _podrun(words: list[str], ranks: Ranks) -> list[str]:
    placement = ranks.placement
    return [*words, f"--nodes={placement.nodes}", f"--ranks-per-node={placement.ranks_per_node}"]


def _srun(words: list[str], ranks: Ranks) -> list[str]:
    placement = ranks.placement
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
    if ranks.gpu_clock:
        flags.append(f"--gpu-freq={ranks.gpu_clock}")
    return [*words, *flags]


def _mpiexec(words: list[str], ranks: Ranks) -> list[str]:
    """Uses the spellings that MPICH and Open MPI share: which one it is shows only after set-up.

    Inside a Slurm job, both take the nodes and the ranks per node from the allocation.
    """
    placement, flags = ranks.placement, []
    if ranks.hosts:
        flags += ["--host", ",".join(f"{host}:{placement.ranks_per_node}" for host in ranks.hosts)]
    # Open MPI binds a rank to one core, and each copy's ranks to the same ones.
    crowded = placement.threads > 1 or placement.copies > 1
    if crowded and not any("bind-to" in word or "map-by" in word for word in words):
        flags += ["--bind-to", "none"]
    return [*words, *flags, "-n", str(placement.ranks)]


# The first that a word names is taken.
LAUNCHERS = (
    Launcher(lambda word: "{ranks}" in word, _template),
    Launcher(_program("srun"), _srun),
    Launcher(_program("podrun"), _podrun),
    Launcher(lambda word: True, _mpiexec),  # Also mpirun, and a site's own name for either.
)
