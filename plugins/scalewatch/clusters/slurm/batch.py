"""What to ask of sbatch, and the batch script that says so."""

import math
import re
import shlex

from scalewatch.clusters.launchers import uses_srun
from scalewatch.clusters.script import job_script, time_limit
from scalewatch.clusters.shell import quote_path
from scalewatch.clusters.site import python_of
from scalewatch.clusters.slurm.partitions import Partition
from scalewatch.clusters.slurm.settings import SlurmCluster, settings_of
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import JobFolder
from scalewatch.model.placement import Placement

_BACKGROUND_NICENESS = 100


def batch_script(job: Job, partition: Partition | None) -> str:
    header = [f"#SBATCH {' '.join(map(_quoted, option))}" for option in job_options(job, partition)]
    # Where a site submits with --export=NONE, srun would otherwise drop what the set-up did.
    after_setup = ["export SLURM_EXPORT_ENV=ALL"]
    if job.cluster.launcher is None:
        after_setup += _default_mpi(settings_of(job))
    if job.placement.copies > 1 and not uses_srun(job.cluster):
        # An mpiexec reaches the nodes by a step that would keep the other copies waiting.
        after_setup.append("export SLURM_OVERLAP=1")
    return job_script(job, header=header, after_setup=after_setup)


def job_options(job: Job, partition: Partition | None) -> list[list[str]]:
    """The words of each #SBATCH line."""
    ours = [
        f"--job-name={job.name}",
        f"--output={JobFolder.output}",
        "--open-mode=append",
        # A requeue keeps the id and hides the fault. A passing fault gets a new job instead.
        "--no-requeue",
    ]
    if minutes := _minutes(job, partition):
        ours.append(f"--time={minutes}")
    if job.background:
        ours.append(f"--nice={_BACKGROUND_NICENESS}")
    return [*([option] for option in ours), *allocation(settings_of(job), job.placement, partition)]


def allocation(
    cluster: SlurmCluster, placement: Placement, partition: Partition | None
) -> list[list[str]]:
    options = [
        f"--nodes={placement.nodes}",
        # Not --ntasks, with which Slurm may shrink the nodes. Copies widen the tasks instead of
        # adding some, so that an mpiexec finds one copy's ranks per node in the allocation.
        f"--ntasks-per-node={placement.ranks_per_node}",
        f"--cpus-per-task={placement.threads * placement.copies}",
    ]
    if wants_gres(cluster, placement):
        options.append(f"--gres={_gres(placement, partition)}")
    for key in ("partition", "account", "qos", "constraint"):
        if value := getattr(cluster, key):
            options.append(f"--{key}={value.strip()}")
    if cluster.exclusive:
        options.append("--exclusive")
    return [*([option] for option in options), *map(shlex.split, cluster.sbatch_options)]


def wants_gres(cluster: SlurmCluster, placement: Placement) -> bool:
    """Whether we ask for GPUs: not where the study does so in the site's own way."""
    own = re.search(r"(^| )(--gpus|-G|--gres[= ]\S*(gpu|none))", " ".join(_option_words(cluster)))
    return placement.device != "cpu" and not own


def own_option(cluster: SlurmCluster, long: str, short: str | None = None) -> str | None:
    """The value of an option among the study's sbatch_options."""
    words, found = _option_words(cluster), None
    for word, following in zip(words, [*words[1:], None], strict=False):
        if word in (long, short):
            found = following
        elif word.startswith(f"{long}="):
            found = word.partition("=")[2]
        elif short and word.startswith(short):
            found = word.removeprefix(short)
    return found


def whole_minutes(seconds: float | None) -> int | None:
    return math.ceil(seconds / 60) if seconds else None


def _quoted(word: str) -> str:
    """Quotes a word for sbatch, which knows only quotes, spaces and `#` in these lines."""
    name, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    return name + equals + (shlex.quote(value) if re.search(r"""[\s#'"\\]""", value) else value)


def _option_words(cluster: SlurmCluster) -> list[str]:
    return [word for option in cluster.sbatch_options for word in shlex.split(option)]


def _minutes(job: Job, partition: Partition | None) -> int | None:
    minutes = whole_minutes(time_limit(job))
    if minutes and not job.cluster.time_limit and partition and partition.max_minutes:
        return min(minutes, partition.max_minutes)
    return minutes


def _gres(placement: Placement, partition: Partition | None) -> str:
    kind = partition.gpu_type(placement.device) if partition else None
    if kind is None and placement.device.startswith("mig-"):
        kind = placement.device.removeprefix("mig-")
    count = max(1, placement.devices_per_node) * placement.copies
    return f"gpu:{kind}:{count}" if kind else f"gpu:{count}"


def _default_mpi(cluster: SlurmCluster) -> list[str]:
    return [
        "# The site's default for srun suits the site's MPI, not one installed beside Python.",
        f'beside_python=$(dirname "$(command -v {quote_path(python_of(cluster))})")',
        'if [ -z "$SLURM_MPI_TYPE" ] && ! [ "$beside_python" -ef /usr/bin ]; then',
        '    if [ -e "$beside_python/mpiexec.hydra" ]; then export SLURM_MPI_TYPE=pmi2; fi',
        '    if [ -e "$beside_python/ompi_info" ]; then export SLURM_MPI_TYPE=pmix; fi',
        "fi",
    ]
