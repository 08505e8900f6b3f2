"""What to ask of sbatch, and the batch script that says so."""

import math
import re
import shlex

from scalewatch.clusters.launchers import uses_srun
from scalewatch.clusters.script import job_script, time_limit
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.shell import quote_path
from scalewatch.clusters.site import python_of
from scalewatch.clusters.slurm.own_options import asks_for_gpus, chooses_threads, own_option
from scalewatch.clusters.slurm.partitions import Partition, cpus_per_node
from scalewatch.clusters.slurm.settings import SlurmCluster, settings_of
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import JobFolder
from scalewatch.model.placement import Placement
from scalewatch.probe.results import WHOLE_CORES_VARIABLE

_BACKGROUND_NICENESS = 100


def batch_script(job: Job, partition: Partition | None) -> str:
    header = [f"#SBATCH {' '.join(map(_quoted, option))}" for option in job_options(job, partition)]
    return job_script(job, header=header, after_setup=lambda each: _after_setup(each, partition))


def _after_setup(job: Job, partition: Partition | None) -> list[str]:
    after_setup = step_preparation(job)
    if _wants_whole_cores(job, partition):
        after_setup.append(f"export {WHOLE_CORES_VARIABLE}=yes")
    return after_setup


def step_preparation(job: Job) -> list[str]:
    """Returns the lines that must come between the set-up and the launchers of a Slurm job."""
    # Where a site submits with --export=NONE, srun would otherwise drop what the set-up did.
    lines = ["export SLURM_EXPORT_ENV=ALL"]
    if job.cluster.launcher is None:
        lines += _default_mpi(job.cluster)
    if job.placement.copies > 1 and not uses_srun(job.cluster):
        # An mpiexec reaches the nodes by a step that would keep the other copies waiting.
        lines.append("export SLURM_OVERLAP=1")
    return lines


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
    return [*([option] for option in ours), *_allocation(job, partition)]


def _allocation(job: Job, partition: Partition | None) -> list[list[str]]:
    cluster, placement = settings_of(job), job.placement
    options = [
        f"--nodes={placement.nodes}",
        # Not --ntasks, with which Slurm may shrink the nodes. Copies widen the tasks instead of
        # adding some, so that an mpiexec finds one copy's ranks per node in the allocation.
        f"--ntasks-per-node={placement.ranks_per_node}",
        f"--cpus-per-task={placement.threads * placement.copies}",
    ]
    if _wants_whole_cores(job, partition):
        options.append("--hint=nomultithread")
    own = list(map(shlex.split, cluster.sbatch_options))
    if wants_gres(cluster, placement):
        gres = f"--gres={_gres(placement, partition)}"
        if others := own_option(cluster, "--gres"):
            own.append([f"{gres},{others}"])  # Only the last --gres counts.
        else:
            options.append(gres)
    for key in ("partition", "account", "qos", "constraint"):
        if value := getattr(cluster, key):
            options.append(f"--{key}={value.strip()}")
    if cluster.exclusive:
        options.append("--exclusive")
    return [*([option] for option in options), *own]


def wants_gres(cluster: SlurmCluster, placement: Placement) -> bool:
    """Whether we ask for GPUs: not where the study does so in the site's own way."""
    return placement.device != "cpu" and not asks_for_gpus(cluster)


def _wants_whole_cores(job: Job, partition: Partition | None) -> bool:
    """Whether we ask for cores. Slurm's CPUs are hardware threads, two of which share a core."""
    if chooses_threads(settings_of(job)):
        return False
    if partition is None:
        return True
    # A placement that fits only the hardware threads is meant to use them.
    return partition.has_hyperthreads and cpus_per_node(job.placement) <= partition.cores


def whole_minutes(seconds: float | None) -> int | None:
    return math.ceil(seconds / 60) if seconds else None


def _quoted(word: str) -> str:
    """Quotes a word for sbatch, which knows only quotes, spaces and `#` in these lines."""
    name, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    return name + equals + (shlex.quote(value) if re.search(r"""[\s#'"\\]""", value) else value)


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


def _default_mpi(cluster: Cluster) -> list[str]:
    return [
        "# The site's default for srun suits the site's MPI, not one installed beside Python.",
        f'beside_python=$(dirname "$(command -v {quote_path(python_of(cluster))})")',
        'if [ -z "$SLURM_MPI_TYPE" ] && ! [ "$beside_python" -ef /usr/bin ]; then',
        '    if [ -e "$beside_python/mpiexec.hydra" ]; then export SLURM_MPI_TYPE=pmi2; fi',
        '    if [ -e "$beside_python/ompi_info" ]; then export SLURM_MPI_TYPE=pmix; fi',
        "fi",
    ]
