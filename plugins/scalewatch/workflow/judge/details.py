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
    from_first_moved = curve[curve.index(moved[0]) :]
    if smallest not in moved and moved == from_first_moved:
        sentences.append(f"Slower only from {_size(moved[0].placement, curve)} up.")
    if largest in moved and worst.scaling and _loses_efficiency(smallest, largest):
        old, new = _efficiencies(study, curve, largest)
        size = _size(largest.placement, curve)
        sentences.append(f"Efficiency on {size} fell from {old:.2f} to {new:.2f}.")
    return " ".join(sentences)


def _curve(verdict: VerdictRecord) -> dict[str, object]:
    return {name: getattr(verdict, name) for name in CURVE_KEY}


def _size(placement: Placement, curve: Sequence[VerdictRecord]) -> str:
    """Names a placement by the first count that tells all of the curve's placements apart."""
    if len({each.nodes for each in curve}) == len(curve):
        return counted(placement.nodes, "node")
    if len({each.ranks for each in curve}) == len(curve):
        return counted(placement.ranks, "rank")
    if placement.devices_per_node:
        return counted(placement.workers, "device")
    return counted(placement.workers, "core")


def _loses_efficiency(smallest: VerdictRecord, largest: VerdictRecord) -> bool:
    """Tells whether the largest placement has surely slowed down more than the smallest.

    A faster smallest placement lowers efficiency too, but is no loss.
    """
    smallest_moved = smallest.outcome == "regressed"
    if largest.better == "higher":
        worst_of_smallest = smallest.low if smallest_moved else 1
        return bool(largest.high and worst_of_smallest and largest.high < worst_of_smallest)
    worst_of_smallest = smallest.high if smallest_moved else 1
    return bool(largest.low and worst_of_smallest and largest.low > worst_of_smallest)


def _efficiencies(
    study: Study, curve: Sequence[VerdictRecord], largest: VerdictRecord
) -> tuple[float, float]:
    """Returns its efficiency before and after, as the scaling table gives them."""
    new = {each.series: each.value or 0 for each in curve}
    old = {each.series: new[each.series] / (each.ratio or 1) for each in curve}
    before, after = (efficiencies(each, study, largest.better) for each in (old, new))
    return before[largest.series], after[largest.series]
