"""Runs can overlap or finish out of order. People still hear of each matter once."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from scalewatch.analysis.relative import size_of
from scalewatch.analysis.verdicts import DEFAULT_TOLERANCE
from scalewatch.model.records import Finding


def what_is_new(finding: Finding, earlier: Sequence[Finding]) -> Finding:
    """Returns the earlier finding that stands for this one, or the part that none explains."""
    for other in earlier:
        if _subject(other) != _subject(finding):
            continue
        if "failure" in finding.kind and set(finding.variants) - set(
            other.variants or finding.variants
        ):
            continue  # A further variant has broken.
        if finding.kind == "build_failure" and other.state == "open":
            return other
        if set(other.culprits).isdisjoint(finding.culprits):
            continue
        if not (finding.ratio and other.ratio) or _same_size(finding, other):
            return other
        if other.commit in finding.culprits:
            rest = _after(finding, other)
            is_further = (rest.ratio or 0) > 1 if finding.ratio > 1 else (rest.ratio or 0) < 1
            if not rest.culprits or not is_further:
                return other
            finding = rest
    return finding


def grown(
    finding: Finding, earlier: Sequence[Finding], lead_is_measured: Callable[[Finding], bool]
) -> Finding | None:
    """Returns the open gradual finding that this one continues, with today's range and total."""
    for other in earlier if finding.gradual else ():
        is_same = other.gradual and other.state == "open" and _subject(other) == _subject(finding)
        if not is_same or other.commit not in finding.culprits:
            continue
        leads = lead_is_measured(other) or size_of(finding.ratio) > size_of(other.ratio)
        reaches_back = other.good_commit in finding.culprits
        return replace(
            finding if leads else other,
            id=other.id,
            run_id=other.run_id,
            commit=finding.commit,
            good_commit=(finding if reaches_back else other).good_commit,
            culprits=finding.culprits
            if reaches_back
            else tuple(dict.fromkeys([*other.culprits, *finding.culprits])),
            placements=tuple(dict.fromkeys([*other.placements, *finding.placements])),
            recorded_at=finding.recorded_at,
        )
    return None


def _subject(finding: Finding) -> tuple[str | None, ...]:
    return finding.kind, finding.benchmark, finding.metric


def _same_size(one: Finding, other: Finding) -> bool:
    (low, high), (other_low, other_high) = _interval(one), _interval(other)
    return low <= other_high and other_low <= high


def _interval(finding: Finding) -> tuple[float, float]:
    ratio = finding.ratio or 0
    return (finding.low or ratio) - DEFAULT_TOLERANCE, (finding.high or ratio) + DEFAULT_TOLERANCE


def _after(finding: Finding, other: Finding) -> Finding:
    """Keeps the commits that follow the other finding's, and the change that is left for them."""

    def left(ratio: float | None, explained: float | None) -> float | None:
        return ratio / explained if ratio and explained else None

    return replace(
        finding,
        good_commit=other.commit,
        culprits=finding.culprits[finding.culprits.index(other.commit or "") + 1 :],
        ratio=left(finding.ratio, other.ratio),
        low=left(finding.low, other.high),
        high=left(finding.high, other.low),
    )
