"""Changing nodes' MIG layouts through the label that NVIDIA's MIG manager obeys.

The layout to restore is noted on the node itself, so it survives whatever happens here.
"""

import time
from pathlib import Path

from scalewatch.clusters.kubernetes.api import Api, RefusedError, Resource
from scalewatch.clusters.kubernetes.devices import LAYOUT_LABEL
from scalewatch.clusters.kubernetes.settings import settings_of
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import ClusterError
from scalewatch.model.placement import counted
from scalewatch.probe.files import write_atomically

STATE_LABEL = "nvidia.com/mig.config.state"
HOLDER_LABEL = "scalewatch/mig-holder"
EARLIER_ANNOTATION = "scalewatch/earlier-mig-layout"
_CHANGED_ANNOTATION = "scalewatch/mig-changed-at"


class Layouts:
    def __init__(self, api: Api, holder: str, state_folder: Path) -> None:
        self._api, self._holder = api, holder
        # Without it no node is touched, so other studies need no rights over nodes.
        self._note = state_folder / "mig-layout"

    @property
    def current(self) -> str | None:
        """The layout last asked for, while any node is held."""
        return self._note.read_text() if self._note.exists() else None

    def prepare(self, job: Job, layout: str) -> str | None:
        """Moves the nodes towards a layout.

        One step towards the layout. Returns what is still awaited; raises ClusterError.
        """
        nodes = self._choose(job, layout)
        if len(nodes) < job.placement.nodes:
            return "waiting for nodes whose MIG layout another scalewatch home holds"
        if self.current != layout:
            write_atomically(self._note, layout)
        self._release(keep={node["metadata"]["name"] for node in nodes})
        awaited = [self._step(job, node, layout) for node in nodes]
        return next(filter(None, awaited), None)

    def restore(self) -> None:
        self._release(keep=set())
        self._note.unlink(missing_ok=True)

    def _choose(self, job: Job, layout: str) -> list[Resource]:
        selected = self._api.list("nodes", settings_of(job).node_selector)
        managed = [node for node in selected if LAYOUT_LABEL in _labels(node)]
        if len(managed) < job.placement.nodes:
            raise ClusterError(
                f"mig_reconfigure needs {counted(job.placement.nodes, 'node')} with the label "
                f"{LAYOUT_LABEL}, but the node_selector matches {len(managed)}; "
                "is NVIDIA's MIG manager installed?"
            )
        free = [n for n in managed if _labels(n).get(HOLDER_LABEL, self._holder) == self._holder]
        free.sort(
            key=lambda n: (_labels(n)[LAYOUT_LABEL] != layout, HOLDER_LABEL not in _labels(n))
        )
        return free[: job.placement.nodes]

    def _step(self, job: Job, node: Resource, layout: str) -> str | None:
        name, labels = node["metadata"]["name"], _labels(node)
        notes = node["metadata"].get("annotations", {})
        state = labels.get(STATE_LABEL)
        awaited = f"waiting for node {name} to apply the MIG layout {layout}"
        settled = state in ("success", "failed")
        if HOLDER_LABEL not in labels:
            self._patch(node, {HOLDER_LABEL: self._holder}, labels[LAYOUT_LABEL])
            return awaited
        if labels[LAYOUT_LABEL] != layout and settled:
            # Not sooner, and with the state reset: the last change's `success` must not count.
            change = {LAYOUT_LABEL: layout, STATE_LABEL: "pending"}
            self._patch(node, change, notes[EARLIER_ANNOTATION])
            return awaited
        if state == "success":
            return None
        if state == "failed":
            raise ClusterError(
                f"node {name} failed to apply the MIG layout {layout}; "
                "its MIG manager's log says why"
            )
        if time.time() - float(notes[_CHANGED_ANNOTATION]) > settings_of(job).start_timeout:
            raise ClusterError(
                f"node {name} did not apply the MIG layout {layout} within cluster.start_timeout"
            )
        return awaited

    def _release(self, keep: set[str]) -> None:
        for node in self._api.list("nodes", {HOLDER_LABEL: self._holder}):
            if node["metadata"]["name"] in keep:
                continue
            earlier = node["metadata"]["annotations"][EARLIER_ANNOTATION]
            labels: dict[str, str | None] = {HOLDER_LABEL: None}
            if _labels(node).get(LAYOUT_LABEL) != earlier:
                labels |= {LAYOUT_LABEL: earlier, STATE_LABEL: "pending"}
            notes = dict.fromkeys([EARLIER_ANNOTATION, _CHANGED_ANNOTATION])
            change = {"metadata": {"labels": labels, "annotations": notes}}
            self._api.patch("nodes", node["metadata"]["name"], change)

    def _patch(self, node: Resource, labels: dict[str, str], earlier: str) -> None:
        """Relabels a node, unless it has changed since it was read; the next step sees that."""
        metadata = {
            "resourceVersion": node["metadata"]["resourceVersion"],
            "labels": labels,
            "annotations": {EARLIER_ANNOTATION: earlier, _CHANGED_ANNOTATION: str(time.time())},
        }
        try:
            self._api.patch("nodes", node["metadata"]["name"], {"metadata": metadata})
        except RefusedError as error:
            if error.code != 409:
                raise


def _labels(node: Resource) -> dict[str, str]:
    return dict(node["metadata"].get("labels", {}))
