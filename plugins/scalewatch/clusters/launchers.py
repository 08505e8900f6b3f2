"""The launchers, and the arguments with which each starts one copy's ranks inside a job."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from scalewatch.clusters.settings import Cluster
from scalewatch.model.placement import Placement


class Ranks(NamedTuple):
    """What a launcher is asked to start."""

    placement: Placement
    hosts: tuple[str, ...]
    gpu_clock: int | None
    in_slurm: bool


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
    ranks = Ranks(placement, cluster.named_hosts[: placement.nodes], gpu_clock, _in_slurm(cluster))
    words = [_filled(word, ranks) for word in _words(cluster)]
    return [*_launcher(cluster).arguments(words, ranks), *wrapper]


def launcher_refusal(cluster: Cluster, placement: Placement) -> str | None:
    """Says why the launcher cannot start a placement's ranks."""
    if _launcher(cluster) is _TORCHRUN and placement.nodes > 1 and not _in_slurm(cluster):
        return (
            f"asks for {placement.nodes} nodes, but torchrun reaches other nodes only through "
            "Slurm; leave cluster.launcher out, as torch.distributed works under mpiexec too"
        )
    return None


def uses_srun(cluster: Cluster) -> bool:
    """Whether srun starts the ranks, also from within a template."""
    by_torchrun = _launcher(cluster) is _TORCHRUN and _in_slurm(cluster)
    return by_torchrun or any(map(_program("srun"), _words(cluster)))


def _in_slurm(cluster: Cluster) -> bool:
    return cluster.default_launcher == "srun"


def _launcher(cluster: Cluster) -> Launcher:
    return next(each for each in LAUNCHERS if any(map(each.is_named_by, _words(cluster))))


def _words(cluster: Cluster) -> list[str]:
    if (cluster.launcher, cluster.default_launcher) == ("torchrun", "podrun"):
        return ["podrun"]  # It sets the same variables, and reaches the other pods.
    return shlex.split(cluster.launcher or cluster.default_launcher)


def _program(name: str) -> Callable[[str], bool]:
    return lambda word: PurePosixPath(word).name == name


def _filled(word: str, ranks: Ranks) -> str:
    """Fills in the numbers where the study's own words place them."""
    values = ranks.placement.variables | {"hosts": ",".join(ranks.hosts)}
    return re.sub(r"(?<!\$)\{(\w+)\}", lambda match: str(values.get(match[1], match[0])), word)


def _podrun(words: list[str], ranks: Ranks) -> list[str]:
    placement = ranks.placement
    flags = [f"--nodes={placement.nodes}", f"--ranks-per-node={placement.ranks_per_node}"]
    if placement.short_nodes:
        flags.append(f"--short-nodes={placement.short_nodes}")
    return [*words, *flags]


def _srun(words: list[str], ranks: Ranks) -> list[str]:
    placement = ranks.placement
    flags = [
        f"--nodes={placement.nodes}",
        f"--ntasks={placement.ranks}",
        # Without it, srun spreads the ranks as evenly as they go.
        *([] if placement.short_nodes else [f"--ntasks-per-node={placement.ranks_per_node}"]),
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
        slots = zip(ranks.hosts, placement.ranks_by_node, strict=False)
        flags += ["--host", ",".join(f"{host}:{count}" for host, count in slots)]
    # Open MPI binds a rank to one core, and each copy's ranks to the same ones.
    crowded = placement.threads > 1 or placement.copies > 1
    if crowded and not any("bind-to" in word or "map-by" in word for word in words):
        flags += ["--bind-to", "none"]
    return [*words, *flags, "-n", str(placement.ranks)]


def _torchrun(words: list[str], ranks: Ranks) -> list[str]:
    """Starts one torchrun on each node: through srun on Slurm, whose flags may come before it."""
    placement = ranks.placement
    at = next(index for index, word in enumerate(words) if _TORCHRUN.is_named_by(word))
    at = at if any(map(_program("srun"), words[:at])) else 0
    srun, torchrun = words[:at] or ["srun", "--mpi=none"], [*words[at:], "--no-python"]
    if placement.nodes == 1:
        torchrun += ["--standalone", "--local-addr=127.0.0.1"]
        torchrun += [f"--nproc-per-node={placement.ranks}"]
    else:
        script = _TORCHRUN_ON_A_NODE.format(
            torchrun=shlex.join(torchrun),
            nodes=placement.nodes,
            most=placement.ranks_per_node,
            full=placement.nodes - placement.short_nodes,
        )
        torchrun = ["bash", "-c", script, "torchrun"]
    if not ranks.in_slurm:
        return torchrun
    cores = placement.ranks_per_node * placement.threads
    agents = replace(placement, ranks_per_node=1, short_nodes=0, threads=cores)
    return [*_srun(srun, ranks._replace(placement=agents)), *torchrun]


# Slurm's test clusters have all nodes on one machine, under names that do not resolve. The port
# differs between the steps of a job and lies below those that the kernel hands out.
_TORCHRUN_ON_A_NODE = (
    "case $SLURM_LAUNCH_NODE_IPADDR in 127.*) first=$SLURM_LAUNCH_NODE_IPADDR;; "
    '*) first=$(scontrol show hostnames "$SLURM_STEP_NODELIST" | head -n 1);; esac; '
    "exec {torchrun} --nnodes={nodes} --node-rank=$SLURM_NODEID "
    "--nproc-per-node=$((SLURM_NODEID < {full} ? {most} : {most} - 1)) --master-addr=$first "
    '--master-port=$((12000 + (SLURM_JOB_ID * 97 + SLURM_STEP_ID) % 20000)) "$@"'
)
_TORCHRUN = Launcher(
    lambda word: PurePosixPath(word).name in ("torchrun", "torch.distributed.run"), _torchrun
)
# The first that a word names is taken.
LAUNCHERS = (
    Launcher(lambda word: "{ranks}" in word, lambda words, _: words),
    _TORCHRUN,
    Launcher(_program("srun"), _srun),
    Launcher(_program("podrun"), _podrun),
    Launcher(lambda word: True, _mpiexec),  # Also mpirun, and a site's own name for either.
)
