"""Runs can overlap or finish out of order. People still hear of each matter once."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from scalewatch.analysis.relative import size_of
from scalewatch.model.records import Finding
from scalewatch.results.findings import is_same_matter, may_explain


def what_is_new(finding: Finding, earlier: Sequence[Finding]) -> Finding:
    """Returns the earlier finding that stands for this one, or the part that none explains."""
    for other in earlier:
        if is_same_matter(other, finding):
            return other
        if may_explain(other, finding) and other.commit in finding.culprits:
            rest = _after(finding, other)
            if not _goes_the_same_way(rest, finding):
                return other
            finding = rest
    return finding


def grown(
    finding: Finding, earlier: Sequence[Finding], lead_is_measured: Callable[[Finding], bool]
) -> Finding | None:
    """Returns the open gradual finding that this one continues, with today's range and total.

    `lead_is_measured` tells whether the run has measured the series that gave a finding its size.
    """
    continued = (
        other
        for other in earlier
        if finding.gradual and other.gradual and other.state == "open"
        if may_explain(other, finding) and other.commit in finding.culprits
    )
    if not (other := next(continued, None)):
        return None
    gives_the_size = lead_is_measured(other) or size_of(finding.ratio) > size_of(other.ratio)
    start = finding if other.good_commit in finding.culprits else other
    return replace(
        finding if gives_the_size else other,
        id=other.id,
        run_id=other.run_id,
        commit=finding.commit,
        good_commit=start.good_commit,
        culprits=tuple(dict.fromkeys([*start.culprits, *finding.culprits])),
        placements=finding.placements,
        recorded_at=finding.recorded_at,
    )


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


def _goes_the_same_way(rest: Finding, whole: Finding) -> bool:
    if not (rest.culprits and rest.ratio and whole.ratio):
        return False
    return rest.ratio > 1 if whole.ratio > 1 else rest.ratio < 1
