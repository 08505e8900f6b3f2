"""What `sinfo` says a cluster has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from scalewatch.model.placement import Placement, counted

SINFO_FORMAT = "%P|%l|%D|%c|%G|%X:%Y"
_ROW = re.compile(r"^([^|\s]+)\|([^|\s]+)\|(\d+)\|(\d+)\|(.*?)(?:\|(\d+):(\d+))?$", re.MULTILINE)
_MIG_TYPE = re.compile(r"\dg[._]\d+gb")


@dataclass(frozen=True)
class Partition:
    name: str
    default: bool
    max_minutes: int | None
    nodes: int
    cpus: int
    cores: int
    """Both are of its largest node. Slurm's CPUs may be hardware threads."""
    gpu_types: frozenset[str]
    """The site's names. GPUs without a type count as the empty one."""
    has_hyperthreads: bool = False
    """Some node has more CPUs than cores."""
    time_limited_by: str = ""
    """The QOS or account that sets `max_minutes`, unless the partition itself does."""

    def gpu_type(self, device: str) -> str | None:
        """Returns the type to ask for: empty where any will do, None if there is no such GPU."""
        if device.startswith("mig-"):
            profile = "[._+-]".join(re.split("[.+-]", device.removeprefix("mig-")))
            named = (
                name for name in self.gpu_types if re.search(rf"(?<!\d){profile}$", name, re.I)
            )
            return min(named, default=None)
        whole = {name for name in self.gpu_types if not _MIG_TYPE.search(name.lower())}
        if not whole:
            return None
        # Where there are slices too, a request without a type might get one.
        return "" if whole == self.gpu_types else min(whole)

    def refusal(self, placement: Placement, minutes: int | None) -> str | None:
        if placement.nodes > self.nodes:
            nodes = counted(placement.nodes, "node")
            return f'asks for {nodes}, but partition "{self.name}" has {self.nodes}'
        if (cores := cpus_per_node(placement)) > self.cpus:
            threads = f", with {self.cpus} hardware threads" if self.cpus > self.cores else ""
            return (
                f'asks for {cores} cores on a node, but those of partition "{self.name}" have '
                f"{self.cores}{threads}"
            )
        if minutes and self.max_minutes and minutes > self.max_minutes:
            limiter = self.time_limited_by or f'partition "{self.name}"'
            return (
                f"asks for {counted(minutes, 'minute')} (cluster.time_limit), but {limiter} "
                f"allows {self.max_minutes}"
            )
        return None


def cpus_per_node(placement: Placement) -> int:
    return placement.ranks_per_node * placement.threads * placement.copies


def parse_partitions(text: str) -> list[Partition]:
    """Reads sinfo's output, which has a line for each kind of node in each partition."""
    found: dict[str, Partition] = {}
    for marked, limit, count, cpus, gres, sockets, per_socket in _ROW.findall(text):
        name = marked.removesuffix("*")
        earlier = found.get(name, Partition(name, False, None, 0, 0, 0, frozenset()))
        cores = min(int(cpus), int(sockets or 1) * int(per_socket or cpus))
        found[name] = Partition(
            name,
            default=marked.endswith("*"),
            max_minutes=parse_minutes(limit),
            nodes=earlier.nodes + int(count),
            cpus=max(earlier.cpus, int(cpus)),
            cores=max(earlier.cores, cores),
            has_hyperthreads=earlier.has_hyperthreads or cores < int(cpus),
            gpu_types=earlier.gpu_types | set(_gpu_types(gres)),
        )
    return list(found.values())


def choose(partitions: Sequence[Partition], wanted: str | None) -> Partition | None:
    """Picks the wanted partition.

    A list such as `a,b` becomes one partition with the most that either allows.
    """
    names = wanted.split(",") if wanted else [each.name for each in partitions if each.default]
    chosen = [each for each in partitions if each.name in names]
    if not chosen:
        return None
    limits = [each.max_minutes or 0 for each in chosen]
    return Partition(
        ",".join(names),
        default=not wanted,
        max_minutes=max(limits) if all(limits) else None,
        nodes=max(each.nodes for each in chosen),
        cpus=max(each.cpus for each in chosen),
        cores=max(each.cores for each in chosen),
        has_hyperthreads=any(each.has_hyperthreads for each in chosen),
        gpu_types=frozenset().union(*(each.gpu_types for each in chosen)),
    )


def _gpu_types(gres: str) -> list[str]:
    """Reads the GPU types from a list such as `gpu:a100:4(S:0-1),gpu:2,nic:1`."""
    types = []
    for entry in re.sub(r"\([^)]*\)", "", gres).split(","):
        name, *rest = entry.strip().split(":")
        if name == "gpu":
            named = [part for part in rest if not part.isdecimal() and part != "no_consume"]
            types.append(named[0] if named else "")
    return types


def parse_minutes(limit: str) -> int | None:
    """Reads Slurm's `30`, `30:00`, `1:00:00` or `2-00` as minutes, and `infinite` as None."""
    clock = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", limit)
    if not clock:
        return None
    parts = [int(part) for part in clock[2].split(":")]
    hours, minutes, *_ = [*parts, 0] if clock[1] or len(parts) == 3 else [0, *parts]
    return (int(clock[1] or 0) * 24 + hours) * 60 + minutes
