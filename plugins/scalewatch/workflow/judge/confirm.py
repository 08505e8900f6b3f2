"""Measuring the suspects again, interleaved with their last good commit, until decided."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace

from scalewatch.analysis.paired import COMPARISON_LOOKS, FEWEST_PAIRS, LOOKS, quick_looks
from scalewatch.analysis.sequential import SCREENING_LAUNCHES
from scalewatch.analysis.verdicts import MIN_HISTORY
from scalewatch.clusters.submission import Job
from scalewatch.model import wording
from scalewatch.model.names import digest
from scalewatch.model.records import Measurement
from scalewatch.model.series import Case
from scalewatch.results.environments import differences_since
from scalewatch.results.metrics import policy_of
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.turns import (
    Answers,
    LaunchRequest,
    all_rows,
    answer,
    beside,
    requests_for,
    until_decided,
)
from scalewatch.workflow.judge.assessments import (
    Assessment,
    Difference,
    Drift,
    load_detected,
    save_confirmed,
)
from scalewatch.workflow.judge.decisions import add_launches, decide, launches_by_series, screened
from scalewatch.workflow.judge.detect import measured
from scalewatch.workflow.judge.lasting import resolve
from scalewatch.workflow.judge.relaunch import relaunch
from scalewatch.workflow.runs.plan import PlannedJob, planned_job
from scalewatch.workflow.runs.run import Run


def confirm(run: Run, key: str) -> Work:
    """Takes a job's suspects through the stages, each of which clears some at the least cost."""
    job = planned_job(run, key)
    first_look = measured(StudyResults(Store(run.rows_home), run.study), run) if run.base else []
    assessments = yield from relaunch(run, job, load_detected(run))
    assessments = yield from _screen(run, job, assessments)
    settled = yield from settle(run, job, assessments, first_look)
    # A slowdown that slipped through looks just like a change of environment.
    doubted = {each.verdict.series for each in settled if _is_unexplained(run, each)}
    again = [
        replace(each.with_verdict(base=each.precedent.older), suspicion=Drift())
        if each.verdict.series in doubted
        else each.settled()
        for each in assessments
    ]
    second_opinions = yield from settle(run, job, again, [])
    settled += [each for each in second_opinions if each.verdict.outcome == "regressed"]
    here = [each for each in assessments if each.verdict.placement == job.placement]
    save_confirmed(run, key, [*here, *settled])
    with suppress(BudgetReachedError):  # A later run takes up what is left.
        yield from resolve(run, [doubt for each in here for doubt in each.doubts])


def _screen(
    run: Run, job: PlannedJob, assessments: Sequence[Assessment]
) -> Generator[Job, None, list[Assessment]]:
    """Launches the likely flukes again without the old commit, which clears most of them."""
    likely = {
        each.verdict.series: each.case
        for each in assessments
        if each.progress == "to screen" and each.verdict.placement == job.placement
    }
    alone = beside(None, run.commit, job.placement)
    requests = requests_for(
        run,
        alone,
        likely.values(),
        SCREENING_LAUNCHES,
        "confirm",
        "its launch may have been a fluke",
    )
    rows: list[Measurement] = []
    with suppress(BudgetReachedError):  # The pairs meet the budget too, and say so.
        rows = all_rows((yield from answer(run, "screen", requests)))
    found = launches_by_series(rows)
    return [
        screened(run.study, each, found[each.verdict.anywhere])
        if each.verdict.series in likely
        else each
        for each in assessments
    ]


def _is_unexplained(run: Run, assessment: Assessment) -> bool:
    moved, precedent = assessment.environment, assessment.precedent
    if not (precedent.older and moved and moved.outcome == "regressed"):
        return False
    timeline = StudyResults(Store(run.rows_home), run.study).timeline
    differences = differences_since(timeline, assessment.verdict, precedent.good_run)
    return not differences.explain_a_change


def settle(
    run: Run,
    job: PlannedJob,
    assessments: Sequence[Assessment],
    first_look: Sequence[Measurement],
    looked: int = COMPARISON_LOOKS[0],
) -> Generator[Job, None, list[Assessment]]:
    """Decides a job's suspects. A comparison brings the rows of the `looked` first pairs."""
    settling = _Settling(run, job, assessments, first_look, looked)
    placements = {each.verdict.placement for each in assessments if each.is_suspect}
    subjects = sorted({(each.verdict.case, each.verdict.base or "") for each in settling.pending})
    try:
        yield from until_decided(run, digest(subjects), settling, share=1 / max(1, len(placements)))
    except BudgetReachedError as stop:
        stopped = [
            each.with_verdict(note=str(stop)) for each in settling.pending if each.is_suspect
        ]
        return settling.settled + stopped
    return settling.settled + settling.pending


class _Settling:
    """Asks for ever more pairs of the cases that have a suspect, and decides after each look."""

    def __init__(
        self,
        run: Run,
        job: PlannedJob,
        assessments: Sequence[Assessment],
        first_look: Sequence[Measurement],
        looked: int,
    ) -> None:
        self._run, self._placement = run, job.placement
        self._series_count = sum(policy_of(run.study, each.verdict).alert for each in assessments)
        self.pending = _of_suspect_cases(run, job, assessments)
        self.settled: list[Assessment] = []
        self._found, self._pairs = launches_by_series(first_look), 0
        self._looks = [looked, *COMPARISON_LOOKS[1:]] if run.base else _looks_for(self.pending)
        if run.traits.starts_small:
            backdrops = (each.precedent.backdrop or () for each in self.pending)
            has_history = any(len(each) >= MIN_HISTORY for each in backdrops)
            # A job for one more pair is worth a wait in a queue only if it can confirm a change.
            is_worth_it = has_history or run.study.cluster_of(job.placement.variant).is_this_machine
            self._looks = quick_looks(self._series_count, with_third_pair=is_worth_it)
        if first_look:
            self._look()

    def requests(self) -> list[LaunchRequest]:
        if not self._looks:
            return []
        run, cases = self._run, defaultdict(list)
        for each in self.pending:
            if each.is_suspect:
                base = each.verdict.base if each.is_paired else None
                cases[beside(base, run.commit, self._placement)].append(each.case)
        times, purpose = self._looks[0] - self._pairs, run.traits.purpose if run.base else "confirm"
        return [
            request
            for sides, own in cases.items()
            for request in requests_for(run, sides, own, times, purpose, self._reason())
        ]

    def _reason(self) -> str:
        lead = max((each for each in self.pending if each.is_suspect), key=_weight)
        verdict = lead.verdict
        size = f"{verdict.metric} of {verdict.case_label} is {wording.change(verdict.ratio)}"
        if self._pairs:
            after = f"after {self._pairs} {'pairs' if lead.is_paired else 'launches'}"
            return (
                f"{size} {after}, which is not sure yet" if verdict.ratio else f"not sure {after}"
            )
        if isinstance(lead.suspicion, Difference) or not verdict.ratio:
            return "there is too little history to judge by"
        return f"{size} against its history"

    def hear(self, answers: Answers) -> None:
        add_launches(self._found, all_rows(answers))
        self._look()

    def _look(self) -> None:
        self._pairs, found = self._looks.pop(0), self._found
        decided = [
            decide(self._run.study, each, found[each.verdict.anywhere], self._series_count)
            for each in self.pending
        ]
        going_on = {each.verdict.case for each in decided if each.is_suspect}
        self.pending = []
        for each in decided:
            is_open = each.verdict.outcome == "inconclusive" and not each.verdict.new_level
            goes_on = each.is_suspect or (is_open and each.verdict.case in going_on)
            (self.pending if goes_on else self.settled).append(each)


def _looks_for(pending: Sequence[Assessment]) -> list[int]:
    # Without a history nothing is under suspicion: the first look only seeks a sign of change.
    histories = (each.precedent.history for each in pending if each.is_suspect)
    has_history = any(len(history) >= MIN_HISTORY for history in histories)
    return [*LOOKS] if has_history else [FEWEST_PAIRS, *LOOKS]


def _of_suspect_cases(
    run: Run, job: PlannedJob, assessments: Sequence[Assessment]
) -> list[Assessment]:
    """Returns every series of the cases that have a suspect, each against that one's base."""
    here = [a for a in assessments if a.verdict.placement == job.placement and not a.failed]
    suspects = sorted((each for each in here if each.is_suspect), key=_weight)
    leading = {_launch_key(run, each.case): each for each in suspects}
    return [
        _led_by(lead, each) for each in here if (lead := leading.get(_launch_key(run, each.case)))
    ]


def _led_by(lead: Assessment, follower: Assessment) -> Assessment:
    """Puts the lead's question to a series that shares its launches."""
    if follower.so_far and follower.verdict.base == lead.verdict.base:
        return follower
    suspicion = Drift() if isinstance(lead.suspicion, Drift) else lead.suspicion
    return replace(follower.with_verdict(base=lead.verdict.base), suspicion=suspicion)


def _weight(suspect: Assessment) -> tuple[bool, float]:
    return suspect.is_paired, abs((suspect.verdict.ratio or 0) - 1)


def _launch_key(run: Run, case: Case) -> str:
    return case.benchmark if run.study.benchmark(case.benchmark).share_launch else case.to_json()
