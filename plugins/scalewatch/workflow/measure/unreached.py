"""Counts the cases that a perun script never got to. Only earlier runs know that they exist."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow.compute as pc

from scalewatch.model.records import Measurement
from scalewatch.model.series import declared_name
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.workflow.runs.run import Run

_MOST_NAMED = 10


def unreached(run: Run, failures: Sequence[Measurement]) -> Iterator[str]:
    """Yields a sentence for each script that died outside its monitored functions."""
    scripts = {each.name for each in run.study.benchmarks if each.kind == "perun"}
    deaths = [row for row in failures if row.benchmark in scripts and row.cause == "benchmark"]
    for death in deaths:
        own = Timeline(Store(run.rows_home), run.study)
        reached = _names_by_launch(own, death)[death.launch_id]
        known = _known(Timeline(Store(run.home), run.study), death)
        if lost := sorted(name.partition("::")[2] for name in known - reached):
            names = ", ".join(lost[:_MOST_NAMED]) + (", ..." if lost[_MOST_NAMED:] else "")
            yield (
                f"{death.case_label} on {death.placement.label} died midway: "
                f"{len(lost):,} of its {len(known):,} known cases never ran ({names})."
            )


def _known(timeline: Timeline, death: Measurement) -> set[str]:
    """Returns the cases of the script's last whole launch, and of those that died since."""
    known: set[str] = set()
    for names in reversed(_names_by_launch(timeline, death).values()):
        known |= names
        if death.benchmark not in names:
            break
    return known - {death.benchmark}


def _names_by_launch(timeline: Timeline, death: Measurement) -> dict[str, set[str]]:
    """Gives the stored names in each launch of the same script, size and placement."""
    alike = (pc.field("metric") == "time") & (pc.field("params") == death.params)
    alike &= (pc.field("ranks") == death.ranks) & (pc.field("variant") == death.variant)
    found: dict[str, set[str]] = defaultdict(set)
    for row in timeline.counted(["launch_id", "benchmark"], alike).to_pylist():
        if declared_name(row["benchmark"]) == death.benchmark:
            found[row["launch_id"]].add(row["benchmark"])
    return found
