"""Words for where in the scaling a finding shows."""

from collections.abc import Sequence

from scalewatch.model.placement import Placement, counted
from scalewatch.model.records import VerdictRecord
from scalewatch.results.metrics import primary_of
from scalewatch.results.scaling import CURVE_KEY, efficiencies
from scalewatch.study.study import Study


def scaling_detail(study: Study, worst: VerdictRecord, verdicts: Sequence[VerdictRecord]) -> str:
    """Says whether a change of the primary metric depends on the size of the placement."""
    if worst.metric != primary_of(study, worst.benchmark):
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
        old, new = _efficiencies(study, curve, largest)
        size = _size(largest.placement, curve)
        sentences.append(f"Efficiency on {size} fell from {old:.2f} to {new:.2f}.")
    return " ".join(sentences)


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
    if largest.better == "higher":
        allowed = smallest.low if smallest.outcome == "regressed" else 1
        return bool(largest.high and allowed and largest.high < allowed)
    allowed = smallest.high if smallest.outcome == "regressed" else 1
    return bool(largest.low and allowed and largest.low > allowed)


def _efficiencies(
    study: Study, curve: Sequence[VerdictRecord], largest: VerdictRecord
) -> tuple[float, float]:
    """Returns its efficiency before and after, as the scaling table gives them."""
    new = {each.series: each.value or 0 for each in curve}
    old = {each.series: new[each.series] / (each.ratio or 1) for each in curve}
    before, after = (efficiencies(each, study, largest.better) for each in (old, new))
    return before[largest.series], after[largest.series]
