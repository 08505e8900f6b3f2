"""Which nodes each launch ran on."""

import json
from functools import cache

import pyarrow.compute as pc

from scalewatch.model.records import LaunchRecord
from scalewatch.probe.results import NODES
from scalewatch.store.store import Store


def nodes_by_launch(
    store: Store, study: str, filter: pc.Expression | None = None
) -> dict[str, frozenset[str]]:
    """Leaves out the launches that recorded none."""
    launches = store.table(LaunchRecord, study, columns=["launch_id", "environment"], filter=filter)
    nodes_in = cache(_nodes_in)  # A job's launches mostly describe the same environment.
    return {
        launch_id: nodes
        for batch in launches.to_batches(10_000)
        for launch_id, environment in zip(*batch.to_pydict().values(), strict=True)
        if (nodes := nodes_in(environment))
    }


def _nodes_in(environment: str) -> frozenset[str]:
    return frozenset(filter(None, json.loads(environment).get(NODES, "").split(",")))
