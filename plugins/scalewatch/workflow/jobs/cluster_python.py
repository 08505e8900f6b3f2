"""Remembers which Python a cluster's nodes have, so that only the first run needs a job to ask."""

from pathlib import Path

from scalewatch.clusters.site import python_of
from scalewatch.model.names import digest
from scalewatch.probe.files import write_atomically
from scalewatch.probe.installed import python_tag
from scalewatch.workflow.runs.run import Run


def known_python(run: Run, variant: str) -> str | None:
    if run.study.building_cluster(variant).uses_own_python:
        return python_tag()
    file = _file(run, variant)
    return file.read_text() if file.exists() else None


def note_python(run: Run, variant: str, tag: str) -> None:
    write_atomically(_file(run, variant), tag)


def _file(run: Run, variant: str) -> Path:
    cluster = run.study.building_cluster(variant)
    name = digest(cluster.name, cluster.ssh, cluster.setup, cluster.env, python_of(cluster))
    return run.home.clusters / "pythons" / name
