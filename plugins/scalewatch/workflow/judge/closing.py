"""Says which of the branch's findings a commit closes, and which it still has."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow.compute as pc

from scalewatch.analysis.relative import worse_sign
from scalewatch.model import wording
from scalewatch.model.records import Finding, VerdictRecord
from scalewatch.results.finding_words import headline
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.judge.recovery import Recoveries, is_small
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class Answer:
    closes: bool | None
    """None where the comparison cannot tell."""
    text: str
    left: float | None = None
    """The ratio to the level before the finding."""


@dataclass(frozen=True)
class Closing:
    finding: Finding
    answer: Answer
    verdicts: Sequence[VerdictRecord]
    """Those of the comparison that it rests on."""

    @property
    def line(self) -> str:
        verb = {True: "Closes", False: "Does not close", None: "May not close"}[self.answer.closes]
        return f"{verb} {self.finding.id} ({headline(self.finding)}): {self.answer.text}."

    @property
    def json(self) -> dict[str, object]:
        return {"id": self.finding.id, **vars(self.answer)}


def closings(run: Run, verdicts: Sequence[VerdictRecord]) -> Iterator[Closing]:
    """Answers for each open finding that the run's commit descends from, and that it measured."""
    history = StudyResults(Store(run.home), run.study)
    now = {each.anywhere: each for each in verdicts}
    for finding in history.open_findings:
        if finding.kind == "environment" or not _descends(run, run.commit, finding.commit):
            continue
        steps = [v for v in history.verdicts_of(finding.id) if v.variant in run.study.variant_names]
        pairs = [(step, now[step.anywhere]) for step in steps if step.anywhere in now]
        if not pairs:
            continue
        answers = [
            _of_regression(history, run, finding, step, verdict)
            if finding.kind == "regression"
            else Answer(False, "it still fails")
            if verdict.value is None
            else Answer(True, "it builds again" if finding.benchmark is None else "it passes again")
            for step, verdict in pairs
        ]
        worst = max(answers, key=_gravity)
        if worst.closes and len(pairs) < len(steps):
            text = f"{worst.text}, but only {len(pairs)} of its {len(steps)} series were measured"
            worst = Answer(None, text, worst.left)
        yield Closing(finding, worst, [verdict for _, verdict in pairs])


def still_standing(run: Run) -> list[str]:
    """Words the earlier regressions that a commit has, in what was judged against its history."""
    history = StudyResults(Store(run.home), run.study)
    own = [] if run.base else history.verdicts(pc.field("run_id") == run.id)
    now = {each.anywhere: each for each in own}

    def is_left(step: VerdictRecord) -> bool:
        """A release off the branch closes no finding, but may have a cure of its own."""
        if not (verdict := now.get(step.anywhere)):
            return False
        return verdict.outcome != "improved" or not is_small(
            step.ratio, [step.ratio, verdict.ratio]
        )

    return [
        f"Still has {finding.id} ({headline(finding)}). Mend it, or keep it by `scalewatch accept`"
        for finding in history.branch_findings
        if finding.kind == "regression" and any(map(is_left, history.verdicts_of(finding.id)))
        if _is_in_the_commit(history, run, finding)
    ]


def _is_in_the_commit(history: StudyResults, run: Run, finding: Finding) -> bool:
    causes = finding.culprits or (finding.commit,)
    has_cause = any(_descends(run, run.commit, each) for each in causes)
    if finding.state == "recovered":
        return has_cause and not _descends(run, run.commit, finding.closed_by)
    # Without commits, or after a force-push, nothing shows that the commit came before it.
    is_placed = finding.commit and history.timeline.ancestry.is_on_branch(finding.commit)
    return finding.state == "open" and (has_cause or not is_placed)


def _gravity(answer: Answer) -> tuple[int, float]:
    return [True, None, False].index(answer.closes), abs(math.log(answer.left or 1))


def _descends(run: Run, commit: str | None, ancestor: str | None) -> bool:
    return bool(commit and ancestor and run.mirror.descends(commit, ancestor))


def _of_regression(
    history: StudyResults, run: Run, finding: Finding, step: VerdictRecord, now: VerdictRecord
) -> Answer:
    """Chains paired ratios: from before the finding to the run's base, and from there on."""
    good = wording.short(step.base or "")
    if not (step.ratio and step.value and now.ratio and now.value and now.low and now.high):
        return Answer(None, now.note or "there is no ratio to go by")
    if min(step.ratio, now.ratio, now.low) <= 0:
        return Answer(None, "there is no ratio to go by")
    at_base = 1.0
    if _descends(run, run.base, step.commit):
        recoveries = Recoveries(history, run, [])
        at_base = recoveries.level_after(step, lambda commit: _descends(run, run.base, commit))
    # Commits that no run has judged may have moved it too, which shows in the base's own level.
    surprise = (now.value / now.ratio) / (step.value / step.ratio * at_base) if at_base > 0 else 0
    is_as_known = surprise > 0 and abs(math.log(surprise)) < abs(math.log(step.ratio)) / 3
    if run.base not in (step.base, step.commit) and not is_as_known:
        command = shlex.join(["scalewatch", "compare", run.study_path, good])
        command += f" {wording.ref(run.commit or '')}"
        return Answer(None, f"the base is not at the level that the history has; try {command}")
    left, low, high = (at_base * each for each in (now.ratio, now.low, now.high))
    culprits = finding.named or finding.culprits
    level = f"before {wording.short(culprits[0])}" if len(culprits) == 1 else f"of {good}"
    closes = is_small(step.ratio, [left])
    if now.outcome == "inconclusive" and is_small(step.ratio, [low]) != is_small(
        step.ratio, [high]
    ):
        size = wording.size(left, low, high)
        return Answer(None, f"it is {size} from the level {level}, which is too unsure", left)
    if not closes:
        return Answer(False, f"{wording.change(left)} is left over the level {level}", left)
    is_short = min(worse_sign(now.better) * math.log(each) for each in (low, high)) > 0.02
    rest = f", but for {wording.change(left)}" if is_short else ""
    return Answer(True, f"back at the level {level}{rest}", left)
