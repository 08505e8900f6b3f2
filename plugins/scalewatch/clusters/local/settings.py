"""The `cluster` section of the local scheduler."""

from scalewatch.clusters.settings import Cluster
from scalewatch.model.fields import Many


class LocalCluster(Cluster):
    title = "the local scheduler"
    other_launchers = ("mpiexec", "mpiexec.hydra", "mpiexec.mpich", "mpiexec.openmpi")

    hosts: Many[str] = ()
    """The machines that mpiexec spreads over, for several nodes without Slurm."""

    @classmethod
    def complaint_about(cls, key: str, scheduler: str) -> str:
        return f"{scheduler} chooses the nodes itself; leave {key} out"

    @property
    def named_hosts(self) -> tuple[str, ...]:
        return self.hosts

    @property
    def is_this_machine(self) -> bool:
        return not self.ssh

    @property
    def is_one_machine(self) -> bool:
        return not self.hosts
