"""What a study or its user has already told Slurm, which we must not contradict."""

import os
import re
import shlex

from scalewatch.clusters.slurm.settings import SlurmCluster

_ABOUT_THREADS = re.compile(
    r"(?<!\S)(--hint|--threads-per-core|--ntasks-per-core|--extra-node-info)\b"
    r"|\b(SLURM|SBATCH)_(HINT|THREADS_PER_CORE|NTASKS_PER_CORE)\b"
)


def own_option(cluster: SlurmCluster, long: str, short: str | None = None) -> str | None:
    """Finds the value of an option among the study's sbatch_options."""
    words, found = _option_words(cluster), None
    for word, following in zip(words, [*words[1:], None], strict=False):
        if word in (long, short):
            found = following
        elif word.startswith(f"{long}="):
            found = word.partition("=")[2]
        elif short and word.startswith(short):
            found = word.removeprefix(short)
    return found


def chosen(cluster: SlurmCluster, key: str, short: str) -> str | None:
    """Finds the partition, account or QOS that sbatch will take, unless it is the default."""
    named = own_option(cluster, f"--{key}", short) or getattr(cluster, key)
    return named or inherited(cluster, f"SBATCH_{key.upper()}")


def inherited(cluster: SlurmCluster, variable: str) -> str | None:
    """Reads a variable that Slurm's commands get from us. Over SSH they get none."""
    return None if cluster.ssh else os.environ.get(variable)


def asks_for_gpus(cluster: SlurmCluster) -> bool:
    """Tells whether the study asks for GPUs, or for none, in the site's own way."""
    options = " ".join(_option_words(cluster))
    return bool(re.search(r"(^| )(--gpus|-G|--gres[= ]\S*(gpu|none))", options))


def chooses_threads(cluster: SlurmCluster) -> bool:
    """Tells whether the study or its user decides how a core's hardware threads are used."""
    options = [*_option_words(cluster), *shlex.split(cluster.launcher or "")]
    said = " ".join([*options, *cluster.env, *cluster.setup])
    return bool(
        _ABOUT_THREADS.search(said)
        or any(word.startswith("-B") for word in options)
        or inherited(cluster, "SLURM_HINT")
        or inherited(cluster, "SBATCH_HINT")
    )


def _option_words(cluster: SlurmCluster) -> list[str]:
    return [word for option in cluster.sbatch_options for word in shlex.split(option)]
