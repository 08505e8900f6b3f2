"""The `cluster` section of Slurm."""

import re
from typing import Any

from pydantic import field_validator

from scalewatch.clusters.settings import Cluster, shell_words
from scalewatch.clusters.submission import Job
from scalewatch.model.fields import Many, as_list

# What finding a job and its output relies on, and what the matrix decides.
_OUR_SBATCH_OPTIONS = re.compile(
    r"--(job-name|output|error|chdir|array|wrap|wait|test-only|nodes|ntasks|ntasks-per-node)(=|$)"
    r"|-[JoeDaWNn]"
)


class SlurmCluster(Cluster):
    title = "Slurm"
    default_launcher = "srun"
    other_launchers = ("srun --mpi=pmi2", "srun --mpi=pmix", "srun --mpi=cray_shasta", "mpiexec")

    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    sbatch_options: Many[str] = ()
    """Such as --mem=64G. They override the options that scalewatch chooses."""

    @field_validator("partition", "account", "qos", "constraint", "sbatch_options")
    @classmethod
    def _fits_one_line(cls, value: Any) -> Any:
        if any("\n" in text.strip() for text in as_list(value or ())):
            raise ValueError("a Slurm option cannot span lines; write several as a list")
        return value

    @field_validator("sbatch_options")
    @classmethod
    def _leave_our_options_alone(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        for option in options:
            if not option.lstrip().startswith("-"):
                raise ValueError(f'"{option}" is not an option; write it like --mem=64G')
            for word in shell_words(option):
                if _OUR_SBATCH_OPTIONS.match(word):
                    raise ValueError(f"{word} is set by scalewatch or the matrix; leave it out")
        return options


def settings_of(job: Job) -> SlurmCluster:
    assert isinstance(job.cluster, SlurmCluster)
    return job.cluster
