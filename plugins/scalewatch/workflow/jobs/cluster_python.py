"""Remembers which Python a cluster's nodes have, so that only the first run needs a job to ask."""

import json
from pathlib import Path

from scalewatch.clusters.site import python_of
from scalewatch.model.names import digest
from scalewatch.probe.files import write_atomically
from scalewatch.probe.installed import Python
from scalewatch.workflow.runs.run import Run


def known_python(run: Run, variant: str) -> Python | None:
    if run.study.building_cluster(variant).uses_own_python:
        return Python.running()
    file = _file(run, variant)
    return Python(**json.loads(file.read_bytes())) if file.exists() else None


def note_python(run: Run, variant: str, described: Path) -> None:
    write_atomically(_file(run, variant), described.read_bytes())


def forget_python(run: Run, variant: str, found: str) -> None:
    """Has the next run ask again, if a launch has found another Python than the known one."""
    if (known := known_python(run, variant)) and known.tag != found:
        _file(run, variant).unlink(missing_ok=True)


def _file(run: Run, variant: str) -> Path:
    cluster = run.study.building_cluster(variant)
    name = digest(cluster.name, cluster.ssh, cluster.setup, cluster.env, python_of(cluster))
    return run.home.clusters / "pythons" / name
