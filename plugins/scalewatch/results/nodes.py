"""Which nodes each launch ran on."""

import json

import pyarrow.compute as pc

from scalewatch.model.records import LaunchRecord
from scalewatch.probe.results import NODES
from scalewatch.store.store import Store


def nodes_by_launch(
    store: Store, study: str, filter: pc.Expression | None = None
) -> dict[str, frozenset[str]]:
    """Leaves out the launches that recorded none."""
    launches = store.table(LaunchRecord, study, columns=["launch_id", "environment"], filter=filter)
    return {
        row["launch_id"]: frozenset(names.split(","))
        for row in launches.to_pylist()
        if (names := json.loads(row["environment"]).get(NODES))
    }
