"""Telling when an open finding no longer holds."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import pyarrow.compute as pc

from scalewatch.model.records import Finding, VerdictRecord
from scalewatch.model.series import Series
from scalewatch.results.failures import dropped_placement
from scalewatch.results.skips import is_own_skip
from scalewatch.results.study import StudyResults
from scalewatch.workflow.judge.assessments import Assessment
from scalewatch.workflow.runs.run import Run

# Ratios are known only roughly, so being nearly back counts.
_LEFT_OF_THE_STEP = 1 / 3
_MOST_LEFT = math.log(1.15)
"""However large the step was."""


class Recoveries:
    """Holds open findings against a run on the branch, whose verdicts are not stored yet."""

    def __init__(self, results: StudyResults, run: Run, assessments: Sequence[Assessment]) -> None:
        self._results, self._run = results, run
        self._now = {each.verdict.series: each for each in assessments}
        self._commits = results.timeline.ancestry.commits

    def has_recovered(self, finding: Finding) -> bool:
        now, then = (self._commits.get(each or "") for each in (self._run.commit, finding.commit))
        if now and then and now.position < then.position:
            return False
        if finding.kind == "build_failure":
            return self._builds_again(finding)
        # A variant that the study has dropped will never be measured again.
        variants = self._results.study.variant_names
        verdicts = [v for v in self._results.verdicts_of(finding.id) if v.variant in variants]
        if finding.kind == "failure":
            return bool(verdicts) and all(map(self._passes_again, verdicts))
        verdicts = list(filter(self._is_still_measured, verdicts))
        return bool(verdicts) and all(map(self._is_back, verdicts))

    def level_after(self, step: VerdictRecord, counts: Callable[[str | None], bool]) -> float:
        """Returns where a step and those later commits that count leave its series."""
        moves = (each for each in self._moves_since(step, None) if each.outcome != "unchanged")
        return self._net_ratio([step, *(each for each in moves if counts(each.commit))])

    def _is_still_measured(self, series: Series) -> bool:
        study = self._results.study
        name = study.declared_name(series.benchmark)
        is_declared = any(
            e.name == name and e.has_version(series.version) for e in study.benchmarks
        )
        # An asv suite shows that it has replaced a version only by running.
        now = {
            a.verdict.version for a in self._now.values() if a.verdict.benchmark == series.benchmark
        }
        is_replaced = bool(now) and series.version not in now
        return is_declared and not is_replaced and not dropped_placement(study, series)

    def _builds_again(self, finding: Finding) -> bool:
        launched = (a for a in self._now.values() if not a.failed or a.cause == "benchmark")
        built = {each.verdict.variant for each in launched}
        broken = set(finding.variants).intersection(self._results.study.variants)
        return bool(built) and broken <= built

    def _passes_again(self, failed: VerdictRecord) -> bool:
        """Tells whether the case passes, or else all that stands in its place.

        It may be gone: a mistyped parameter or placement, or a test file that did not import.
        """
        ran = [each for each in self._now.values() if each.verdict.suite == failed.suite]
        if not dropped_placement(self._results.study, failed):
            ran = [each for each in ran if each.verdict.suite_key == failed.suite_key]
        failing = {each.verdict.case_key for each in ran if each.failed}
        passed = {each.verdict.case_key for each in ran} - failing
        is_replaced = bool(passed) and not failing and failed.case_key not in self._skipping
        is_whole = not self._results.study.asv_cases(self._run.benchmarks)
        return failed.case_key in passed or (is_replaced and is_whole)

    @cached_property
    def _skipping(self) -> set[Series]:
        skipped = (pc.field("run_id") == self._run.id) & (pc.field("status") == "skipped")
        rows = self._results.timeline.records(skipped & ~pc.field("reference"))
        return {row.case_key for row in rows if is_own_skip(row)}

    def _is_back(self, step: VerdictRecord) -> bool:
        """Tells whether most of a step for the worse has been taken back."""
        now = self._now.get(step.series)
        moves = self._moves_since(step, now)
        if step.outcome == "unchanged":  # Its commit did nothing.
            return self._environment_is_back(step, now, moves)
        if now is None or now.verdict.value is None:
            return False
        if step.commit is None:
            return _is_at_old_level(step, step.ratio, now) or is_small(
                step.ratio, [step.ratio, *(each.ratio for each in moves)]
            )
        if step.commit == now.verdict.commit:
            return False
        of_commits = [each for each in moves if each.outcome != "unchanged"]
        if moves and all((each.ratio or 0) > 0 for each in (step, *of_commits)):
            # Paired ratios hold whatever the environment did in between.
            return is_small(step.ratio, [self._net_ratio([step, *of_commits])])
        # A cure that was only backfilled shows in the level, as does one of a figure at zero.
        return _is_at_old_level(step, step.ratio, now)

    def _environment_is_back(
        self, step: VerdictRecord, now: Assessment | None, moves: Sequence[VerdictRecord]
    ) -> bool:
        """Tells whether the environment has gone back, or commits have made up for it."""
        size = step.environment_ratio
        # Two homes may have seen one change, which then has one finding.
        changes = {each.finding or each.run_id: each.environment_ratio for each in moves}
        left = [size, *filter(None, changes.values())]
        of_commits = self._net_ratio([each for each in moves if each.outcome != "unchanged"])
        return (
            is_small(size, left)
            or is_small(size, [*left, of_commits])
            or (now is not None and _is_at_old_level(step, size, now))
        )

    def _moves_since(self, step: VerdictRecord, now: Assessment | None) -> list[VerdictRecord]:
        """Returns what has moved the series' baseline since, unless it was accepted.

        What a commit did no longer counts once that commit has left the branch.
        """
        accepted = {each.id for each in self._results.findings if each.state == "accepted"}
        stored = self._results.turning_points
        later = [each for each in stored[stored.index(step) + 1 :] if each.run_id != self._run.id]
        return [
            each
            for each in ([*later, now.verdict] if now else later)
            if each.new_level and each.series == step.series
            if each.finding != step.finding and each.finding not in accepted
            if each.outcome == "unchanged" or each.commit is None or each.commit in self._commits
        ]

    def _net_ratio(self, steps: Sequence[VerdictRecord]) -> float:
        """Returns where paired steps leave a series, over its level before the first.

        Each starts from the level at its own base, so what was measured twice counts once.
        """
        levels = [(-math.inf, 1.0)]
        for step in sorted(steps, key=lambda step: self._position(step.commit)):
            base = self._position(step.base)
            start = next(level for at, level in reversed(levels) if at <= base)
            levels.append((self._position(step.commit), start * (step.ratio or 0)))
        return levels[-1][1]

    def _position(self, commit: str | None) -> float:
        """Places a commit on the branch, or just after the one that it branched from."""
        if commit in self._commits:
            return self._commits[commit].position
        fork = self._results.timeline.ancestry.branch_point(commit) if commit else None
        return fork.position + 0.5 if fork else -math.inf


def is_small(step: float | None, factors: Sequence[float | None]) -> bool:
    """Tells whether the product of some ratios is little beside a step's."""
    ratios = [each for each in factors if each and each > 0]
    if not step or step <= 0 or step == 1 or len(ratios) < len(factors):
        return False
    left = math.log(math.prod(ratios)) * (1 if step > 1 else -1)
    return left < min(_LEFT_OF_THE_STEP * abs(math.log(step)), _MOST_LEFT)


def _is_at_old_level(step: VerdictRecord, ratio: float | None, now: Assessment) -> bool:
    level = {"improved": now.verdict.value, "unchanged": now.precedent.level}.get(
        now.verdict.outcome
    )
    if level is None or step.value is None or now.environment:
        return False
    old = step.value / ratio if ratio else 0.0
    if old == step.value:  # It fell to zero, which does not tell from where.
        return now.verdict.outcome == "improved"
    if min(level, old, step.value) > 0:
        return is_small(ratio, [level / old])
    return (level - old) / (step.value - old) < _LEFT_OF_THE_STEP
