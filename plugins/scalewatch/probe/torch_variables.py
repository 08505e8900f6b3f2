"""The variables by which torch.distributed's ranks find each other, as torchrun sets them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

LOOPBACK = "127.0.0.1"


def torch_variables(rank: int, nodes: Sequence[Hashable], host: str, port: int) -> dict[str, str]:
    """Returns those of one rank. `nodes` has each rank's node, and `host` is rank 0's."""
    node = list(dict.fromkeys(nodes)).index(nodes[rank])
    variables = {
        "RANK": rank,
        "WORLD_SIZE": len(nodes),
        "LOCAL_RANK": nodes[:rank].count(nodes[rank]),
        "LOCAL_WORLD_SIZE": nodes.count(nodes[rank]),
        "GROUP_RANK": node,
        "NODE_RANK": node,
        "MASTER_ADDR": host,
        "MASTER_PORT": port,
    }
    return {name: str(value) for name, value in variables.items()}


def first_host(hosts: Sequence[str]) -> str:
    """Says where the ranks on these hosts reach rank 0. A laptop's own name may not resolve."""
    return hosts[0] if len(set(hosts)) > 1 else LOOPBACK
