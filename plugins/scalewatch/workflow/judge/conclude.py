"""Storing a run's verdicts, and opening and closing findings."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pyarrow.compute as pc

from scalewatch.analysis.paired import Comparison
from scalewatch.model.names import digest
from scalewatch.model.records import ChangeCheck, Finding, VerdictRecord
from scalewatch.model.series import Series
from scalewatch.results.environments import has_other_packages
from scalewatch.results.flaky import flaky_cases
from scalewatch.results.metrics import policy_of
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.judge.assessments import Assessment, Drift, load_final
from scalewatch.workflow.judge.coincidence import environment_beside
from scalewatch.workflow.judge.findings import Found, find
from scalewatch.workflow.judge.lasting import check_of
from scalewatch.workflow.judge.overlaps import grown, what_is_new
from scalewatch.workflow.judge.recovery import Recoveries
from scalewatch.workflow.judge.slow_nodes import SlowNodes
from scalewatch.workflow.runs.run import Run


def conclude(run: Run) -> list[str]:
    """Stores the run's verdicts and findings. Returns the ids of the findings to bisect."""
    store, study = Store(run.rows_home), run.study.name
    with store.lock(study):
        conclusion = _Conclusion(StudyResults(store, run.study), run)
        if name := conclusion.name():
            store.append(study, name, conclusion.finding_rows())
            store.append(study, name, conclusion.gradual_checks())
            store.append(study, name, conclusion.verdict_rows(name))
    store.compact()
    return [
        each.id for each in conclusion.new if each.state == "open" and _can_be_narrowed(run, each)
    ]


def _can_be_narrowed(run: Run, finding: Finding) -> bool:
    """Tells whether it has several suspects: commits, or what a single one brings in."""
    if len(finding.culprits) > 1 or has_other_packages(run.study, finding):
        return True
    good = finding.good_commit
    return bool(good and finding.culprits and run.mirror.insides.has_any(good, finding.culprits[0]))


class _Conclusion:
    """What a run's assessments add to the findings that other runs have made."""

    def __init__(self, results: StudyResults, run: Run) -> None:
        self._results, self._run = results, run
        self._is_on_branch = results.is_on_branch(run.traits.stored_as, run.commit)
        final = load_final(run)
        self._nodes = SlowNodes(results, run, final)
        self._assessments = [_with_environment_ratio(self._nodes.excuse(each)) for each in final]
        self._verdicts = {each.verdict.series: each.verdict for each in self._assessments}
        known = results.branch_findings if self._is_on_branch else []
        earlier = [each for each in known if each.run_id != run.id]
        recoveries = Recoveries(results, run, self._assessments)
        self._recovered = [f for f in earlier if f.state == "open" and recoveries.has_recovered(f)]
        self._earlier = [self._closed(f) if f in self._recovered else f for f in earlier]
        self._updated: list[Finding] = []
        self.new = self._nodes.findings()

        self._verdicts |= self._still_regressed()
        judged = (each for each in self._assessments if policy_of(run.study, each.verdict).alert)
        beside = list(filter(None, (environment_beside(results, each) for each in judged)))
        for found in find(results, run, [*self._assessments, *beside]):
            if not self._is_the_recovery(found):
                finding = self._file(found)
                for verdict in (each.verdict for each in found.assessments if each not in beside):
                    self._verdicts[verdict.series] = replace(verdict, finding=finding.id)
        for each in map(_with_environment_ratio, beside):  # Its verdict stays the commit's.
            series, moved = each.verdict.series, each.verdict.environment_ratio
            self._verdicts[series] = replace(self._verdicts[series], environment_ratio=moved)

    def name(self) -> str | None:
        """Names what the run now concludes. Returns None if it is what the run concluded last."""
        figures = [(a.verdict.value, a.verdict.outcome, a.cause) for a in self._assessments]
        said = digest(self._run.id, figures)
        own = pc.field("run_id") == self._run.id
        stored = self._results.verdict_table(own, ["conclusion"])["conclusion"]
        last_said, _, count = (stored[-1].as_py() if len(stored) else "").partition("-")
        return None if last_said == said else f"{said}-{int(count or 0) + 1}"

    def finding_rows(self) -> list[Finding]:
        found_again = {each.id for each in self.new}
        withdrawn = [  # The run found them before it was cleared and measured afresh.
            each
            for each in self._results.open_findings
            if each.run_id == self._run.id and each.id not in found_again
        ]
        return [*self._updated, *map(self._closed, [*self._recovered, *withdrawn]), *self.new]

    def gradual_checks(self) -> list[ChangeCheck]:
        """Notes which series were held against their accepted level, so that it is done once."""
        held = [each.verdict for each in self._assessments if isinstance(each.suspicion, Drift)]
        return [
            replace(check_of(self._run, v, v.base, v.commit, _comparison(v)), gradual=True)
            for v in held
            if self._is_on_branch and v.low and not v.new_level
        ]

    def verdict_rows(self, name: str) -> list[VerdictRecord]:
        """Returns the verdicts as they are stored. Only those on the branch move a baseline."""
        return [
            replace(each, conclusion=name, new_level=each.new_level and self._is_on_branch)
            for each in self._with_failure_rates(self._verdicts.values())
        ]

    def _file(self, found: Found) -> Finding:
        """Returns the finding under which these series are told, which is an earlier one or new."""
        if total := grown(found.finding, self._earlier, partial(self._has_the_lead, found)):
            self._updated.append(total)
            return total
        own = self._nodes.with_suspicion(found.finding, found.assessments)
        finding = what_is_new(own, self._earlier)
        if finding.run_id == self._run.id:
            self.new.append(finding)
        elif not set(own.variants) <= set(finding.variants):
            self._updated.append(replace(finding, variants=own.variants, spares_others=False))
        return finding

    def _has_the_lead(self, found: Found, other: Finding) -> bool:
        """Tells whether the series that gave the other finding its size was measured again."""
        leading = {each.series for each in self._results.verdicts_of(other.id)[:1]}
        return any(each.verdict.series in leading for each in found.assessments)

    def _is_the_recovery(self, found: Found) -> bool:
        """Tells whether a change for the better only undoes the findings that have recovered."""
        mended = {v.series for each in self._recovered for v in self._results.verdicts_of(each.id)}
        moves = (each.environment or each.verdict for each in found.assessments)
        is_better = all(move.outcome == "improved" for move in moves)
        return is_better and all(each.verdict.series in mended for each in found.assessments)

    def _still_regressed(self) -> dict[Series, VerdictRecord]:
        """Carries a regression over to a later run of the same commit, which must not clear it."""
        confirmed = (
            verdict
            for finding in self._earlier
            if finding.kind == "regression" and finding.state == "open"
            for verdict in self._results.verdicts_of(finding.id)
            if verdict.commit and verdict.commit == self._run.commit
        )
        return {
            now.series: replace(
                now,
                outcome="regressed",
                finding=first.finding,
                base=first.base,
                ratio=first.ratio,
                low=first.low,
                high=first.high,
                note=f"as confirmed by run {first.run_id}",
            )
            for first in confirmed
            if (now := self._verdicts.get(first.series))
            if now.outcome == "unchanged" and not now.new_level
        }

    def _with_failure_rates(self, verdicts: Iterable[VerdictRecord]) -> list[VerdictRecord]:
        cases = flaky_cases(self._results.timeline)
        flaky = {case: each for case, each in cases.items() if self._run.id in each.runs}
        return [
            replace(each, failure_rate=found.rate, note=each.note or f"flaky: {found.text}")
            if (found := flaky.get(each.anywhere)) and each.value is not None
            else each
            for each in verdicts
        ]

    def _closed(self, finding: Finding) -> Finding:
        return replace(
            finding,
            state="recovered",
            closed_by=self._run.commit,
            closed_in=self._run.id,
            recorded_at=datetime.now(UTC),
        )


def _with_environment_ratio(assessment: Assessment) -> Assessment:
    moved = assessment.environment
    return assessment.with_verdict(environment_ratio=moved.ratio) if moved else assessment


def _comparison(verdict: VerdictRecord) -> Comparison:
    return Comparison(verdict.outcome, verdict.ratio, verdict.low, verdict.high)
