"""Decides whose doing it is that work has no result, from the probe's files and the job's state."""

from typing import cast

from scalewatch.clusters.submission import Job
from scalewatch.model.records import Cause
from scalewatch.probe.results import BuildResult

_OF_STATES: dict[str, Cause] = {"cancelled": "cancelled", "no_device": "no_device"}


def cause_of_ending(job: Job | None) -> Cause:
    """Returns the cause of what a job left undone. Without an ending, its task was given up."""
    ending = job.ending() if job else None
    return _OF_STATES.get(ending.state, "cluster") if ending else "cancelled"


def cause_of_build(result: BuildResult) -> Cause | None:
    """Returns the cause that the probe wrote."""
    return None if result.status == "ok" else cast(Cause, result.cause or "build")
