"""Runs can overlap or finish out of order. People still hear of each matter once."""

from collections.abc import Sequence
from dataclasses import replace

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
