"""What a Slurm cluster offers a study: its partition, with the site's limits."""

import time
from collections.abc import Callable
from pathlib import Path

from scalewatch.clusters.slurm import batch
from scalewatch.clusters.slurm.client import Client
from scalewatch.clusters.slurm.own_options import chosen, own_option
from scalewatch.clusters.slurm.partitions import Partition, choose, parse_minutes, parse_partitions
from scalewatch.clusters.slurm.policy import Policy
from scalewatch.clusters.slurm.settings import SlurmCluster
from scalewatch.model.placement import Placement
from scalewatch.probe.files import write_atomically

_KEPT_SECONDS = 600
_POLICY = "policy.txt"


class Offer:
    def __init__(self, cluster: SlurmCluster, client: Client, state_folder: Path) -> None:
        self._cluster, self._client, self._folder = cluster, client, state_folder
        self._account = chosen(cluster, "account", "-A")
        self._qos = chosen(cluster, "qos", "-q")

    def partition(self, seconds: float | None = None) -> Partition | None:
        """Returns the study's partition for a job of that length, or None where sinfo hides it.

        The limits of accounts and QOS are slow to get. They are included once a job has met one,
        and where the study or the job's length suggests that they matter.
        """
        found = choose(self._partitions(), chosen(self._cluster, "partition", "-p"))
        if found is None:
            return None
        is_too_long = found.max_minutes and (batch.whole_minutes(seconds) or 0) > found.max_minutes
        if is_too_long or self._qos or self.own_minutes or (self._folder / _POLICY).exists():
            return self._policy().applied_to(found, self._account, self._qos)
        return found

    def learn_limits(self) -> None:
        """Has `partition` include the limits of accounts and QOS from now on."""
        self._policy()

    @property
    def own_minutes(self) -> int | None:
        """The time limit that the study sets itself."""
        own = own_option(self._cluster, "--time", "-t")
        return parse_minutes(own) if own else batch.whole_minutes(self._cluster.time_limit)

    def refusal(self, placement: Placement) -> str | None:
        partition, cluster = self.partition(), self._cluster
        if partition is None or self.lacks_device(placement):
            return None
        minutes = self.own_minutes
        if self._qos and not self._policy().qos:
            minutes = None  # A QOS that we cannot see may lift the partition's limit.
        if {"--overcommit", "-O"} & set(cluster.sbatch_options):
            placement = Placement(nodes=placement.nodes)
        return partition.refusal(placement, minutes)

    def lacks_device(self, placement: Placement) -> str | None:
        partition, device = self.partition(), placement.device
        if not partition or not batch.wants_gres(self._cluster, placement):
            return None
        if partition.gpu_type(device) is not None:
            return None
        lack = f'partition "{partition.name}" has no {device} device'
        others = [each.name for each in self._partitions() if each.gpu_type(device) is not None]
        if others:
            return f"{lack}; set cluster.partition to {' or '.join(others)}"
        types = ", ".join(sorted(filter(None, partition.gpu_types)))
        return f"{lack}; its GPUs are {types}" if types else lack

    def bars_account(self) -> bool:
        partition = self.partition()
        return self._policy().bars(self._account, partition.name if partition else "")

    def _partitions(self) -> list[Partition]:
        return parse_partitions(self._kept("sinfo.txt", self._client.partitions))

    def _policy(self) -> Policy:
        return Policy.parse(self._kept(_POLICY, self._client.policy))

    def _kept(self, name: str, ask: Callable[[], str | None]) -> str:
        """Returns an answer that all processes share for a while. Without a new one, the last."""
        file = self._folder / name
        if not file.exists() or time.time() - file.stat().st_mtime > _KEPT_SECONDS:
            write_atomically(file, ask() or (file.read_text() if file.exists() else ""))
        return file.read_text()
