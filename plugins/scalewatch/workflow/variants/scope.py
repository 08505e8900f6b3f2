"""Says under which variants a finding shows, and under which it does not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from scalewatch.model.records import Cause, Finding, VerdictRecord
from scalewatch.results.variants import across_variants, in_order
from scalewatch.study.study import Study


class Judged(Protocol):
    """What a run made of one series."""

    @property
    def verdict(self) -> VerdictRecord: ...
    @property
    def failed(self) -> bool: ...
    @property
    def cause(self) -> Cause | None: ...


def with_variants(
    study: Study, finding: Finding, members: Sequence[Judged], everything: Sequence[Judged]
) -> Finding:
    """Adds where the finding shows. `members` are its series, among `everything` of the run."""
    if not study.variants:
        return finding
    shown = in_order(study, (each.verdict.variant for each in members))
    others = [name for name in study.variants if name not in shown]
    spared = [name for name in others if _is_spared(name, finding, members, everything)]
    unknown = [name for name in others if name not in spared]
    sentence = f"It shows with {', '.join(shown)}"
    sentence += f", and not with {', '.join(spared)}." if spared else "."
    sentence += f" This run does not tell for {', '.join(unknown)}." if unknown else ""
    # A failure's detail is its error alone.
    lines = [finding.detail] if "failure" in finding.kind else [sentence, finding.detail]
    return replace(
        finding,
        variants=tuple(shown),
        spares_others=bool(spared) and not unknown,
        detail="\n".join(filter(None, lines)),
    )


def _is_spared(
    variant: str, finding: Finding, members: Sequence[Judged], everything: Sequence[Judged]
) -> bool:
    """Tells whether the variant was measured where the finding shows, and is clear of it there."""
    own = [each for each in everything if each.verdict.variant == variant]
    if finding.kind == "build_failure":
        return any(not each.failed or each.cause == "benchmark" for each in own)
    affected = {across_variants(each.verdict) for each in members}
    twins = [each for each in own if across_variants(each.verdict) in affected]
    if finding.kind == "failure":
        return bool(twins) and not any(each.failed for each in twins)
    return bool(twins) and all(each.verdict.outcome != "inconclusive" for each in twins)
