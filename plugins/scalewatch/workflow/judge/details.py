"""Words for a finding: where in the scaling it shows, and what differs in the environment."""

import json
from collections.abc import Sequence

import pyarrow.compute as pc

from scalewatch.model.placement import Placement, counted
from scalewatch.model.records import LaunchRecord, Measurement, VerdictRecord
from scalewatch.results.scaling import CURVE_KEY, efficiencies
from scalewatch.store.store import Store

# They differ between any two launches, and explain nothing.
_PASSING_FACTS = ("job", "node", "host", "uuid", "clock")


def scaling_detail(worst: VerdictRecord, verdicts: Sequence[VerdictRecord]) -> str:
    """Says whether a change of time depends on the size of the placement."""
    if worst.metric != "time":
        return ""
    curve = sorted(
        (each for each in verdicts if _curve(each) == _curve(worst) and each.value and each.ratio),
        key=lambda each: (each.placement.workers, each.nodes, each.ranks),
    )
    moved = [each for each in curve if each.outcome == worst.outcome]
    if len(curve) < 2 or not moved:
        return ""
    smallest, largest = curve[0], curve[-1]
    if worst.outcome == "improved":
        alone = moved == [smallest]
        return "Only the smallest placement is faster, so efficiency reads lower." if alone else ""
    sentences = []
    if moved == curve[curve.index(moved[0]) :] and moved[0] != smallest:
        sentences.append(f"Slower only from {_size(moved[0].placement, curve)} up.")
    if largest in moved and worst.scaling and _loses_efficiency(smallest, largest):
        old, new = _efficiencies(curve, largest)
        size = _size(largest.placement, curve)
        sentences.append(f"Efficiency on {size} fell from {old:.2f} to {new:.2f}.")
    return " ".join(sentences)


def environment_detail(store: Store, verdict: VerdictRecord, good_run: str | None) -> str:
    differences = environment_differences(store, verdict, good_run)
    return "\n".join(differences) or "The recorded driver, MPI and package versions are the same."


def environment_differences(
    store: Store, verdict: VerdictRecord, good_run: str | None
) -> list[str]:
    old = _environment(store, verdict, good_run)
    new = _environment(store, verdict, verdict.run_id)
    return [
        f"{name}: {old.get(name, 'absent')} -> {new.get(name, 'absent')}"
        for name in sorted(old.keys() | new.keys())
        if old and new and old.get(name) != new.get(name)
        if name.startswith("package ") or not any(word in name for word in _PASSING_FACTS)
    ]


def _curve(verdict: VerdictRecord) -> dict[str, object]:
    return {name: getattr(verdict, name) for name in CURVE_KEY}


def _size(placement: Placement, curve: Sequence[VerdictRecord]) -> str:
    if len({each.nodes for each in curve}) == len(curve):
        return counted(placement.nodes, "node")
    if len({each.ranks for each in curve}) == len(curve):
        return counted(placement.ranks, "rank")
    if placement.devices_per_node:
        return counted(placement.workers, "device")
    return counted(placement.workers, "core")


def _loses_efficiency(smallest: VerdictRecord, largest: VerdictRecord) -> bool:
    """Tells whether it fell beyond doubt. A faster smallest placement is no loss."""
    allowed = smallest.high if smallest.outcome == "regressed" else 1
    return bool(largest.low and allowed and largest.low > allowed)


def _efficiencies(curve: Sequence[VerdictRecord], largest: VerdictRecord) -> tuple[float, float]:
    """Returns its efficiency before and after, as the scaling table gives them."""
    new = {each.series: each.value or 0 for each in curve}
    old = {each.series: new[each.series] / (each.ratio or 1) for each in curve}
    return efficiencies(old)[largest.series], efficiencies(new)[largest.series]


def _environment(store: Store, verdict: VerdictRecord, run_id: str | None) -> dict[str, str]:
    """Of a launch of the verdict's case in that run."""
    if run_id is None:
        return {}
    wanted = (pc.field("run_id") == run_id) & ~pc.field("reference")
    for name in ("benchmark", "ranks", "device"):
        wanted &= pc.field(name) == getattr(verdict, name)
    found = store.table(Measurement, verdict.study, columns=["launch_id"], filter=wanted)
    ids = found["launch_id"].to_pylist()
    launches = store.records(LaunchRecord, verdict.study, launch_id=ids[0]) if ids else []
    return dict(json.loads(launches[0].environment)) if launches else {}
