"""Where a case runs."""

import math
import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator

_DEVICE_SPELLINGS = {"gpu": "cuda", "nvidia": "cuda", "hip": "rocm", "amd": "rocm"}


def parse_device(value: Any) -> str:
    device = str(value).strip().lower()
    device = _DEVICE_SPELLINGS.get(device, device)
    if not re.fullmatch(r"cpu|cuda|rocm|mig-\d+g\.\d+gb([+-][a-z.]+)?", device):
        raise ValueError(
            f'"{value}" is not a device; use cpu, cuda, rocm or a MIG profile such as mig-1g.5gb'
        )
    return device


Device = Annotated[str, BeforeValidator(parse_device)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")


@dataclass(frozen=True, order=True)
class Placement:
    nodes: int = 1
    ranks_per_node: int = 1
    threads: int = 1
    device: str = "cpu"
    devices_per_node: int = 0
    """The devices of one copy on each node. Zero on the CPU."""
    copies: int = 1
    """Independent sets of ranks, started together on the same nodes."""
    variant: str = ""
    """Decides the cluster, the build and the environment. Empty in a study without variants."""
    short_nodes: int = 0
    """How many of the nodes have one rank fewer, where the ranks do not divide by the nodes."""

    @classmethod
    @cache  # Every row of a large run asks.
    def of_ranks(cls, nodes: int, ranks: int, *rest: Any) -> "Placement":
        """Spreads a total of ranks over the nodes. `rest` are the fields from `threads` on."""
        most = max(1, math.ceil(ranks / nodes))
        short = nodes * most - ranks if ranks > nodes else 0
        return replace(cls(nodes, most, *rest), short_nodes=short)

    @property
    def shape(self) -> dict[str, Any]:
        """Returns what an allocation must provide: all fields but the variant."""
        # Job names derive from it, and must not change for placements without short nodes.
        left_out = ("variant",) if self.short_nodes else ("variant", "short_nodes")
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def under(self, variant: str) -> "Placement":
        return replace(self, variant=variant)

    @property
    def ranks(self) -> int:
        """Counts the ranks of one copy."""
        return self.nodes * self.ranks_per_node - self.short_nodes

    @property
    def ranks_by_node(self) -> list[int]:
        full = self.nodes - self.short_nodes
        return [self.ranks_per_node] * full + [self.ranks_per_node - 1] * self.short_nodes

    @property
    def workers(self) -> int:
        """What efficiency is counted in: cores on the CPU, and devices elsewhere."""
        unused = self.short_nodes * (self.devices_per_node // self.ranks_per_node)
        of_one = self.nodes * self.devices_per_node - unused or self.ranks * self.threads
        return of_one * self.copies

    @property
    def variables(self) -> dict[str, int | str]:
        """Returns the names that formulas and a command's placeholders can use."""
        named = {"variant": self.variant} if self.variant else {}
        return {**self.shape, "ranks": self.ranks, **named}

    @property
    def label(self) -> str:
        """Describes it for people: `2 nodes, 8 ranks, 4 x cuda, clang`."""
        return ", ".join(self.label_parts)

    @property
    def label_parts(self) -> list[str]:
        parts = [counted(self.nodes, "node"), counted(self.ranks, "rank")]
        if self.threads > 1:
            parts.append(f"{self.threads} threads")
        several = self.devices_per_node > 1
        parts.append(f"{self.devices_per_node} x {self.device}" if several else self.device)
        if self.copies > 1:
            parts.append(f"{self.copies} copies")
        if self.variant:
            parts.append(self.variant)
        return parts
