"""Chooses what a bisection follows: each regressed case at its cheapest placement, or a fault."""

import statistics
from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import replace

import pyarrow.compute as pc

from scalewatch.analysis.relative import finite, middle, ratio_of, size_of
from scalewatch.analysis.verdicts import DEFAULT_TOLERANCE, tolerance_or_default
from scalewatch.clusters.submission import Job
from scalewatch.model.placement import Placement
from scalewatch.model.records import Measurement, VerdictRecord
from scalewatch.model.series import Case, Series
from scalewatch.results.causes import OF_THE_CODE
from scalewatch.results.metrics import policy_of
from scalewatch.results.study import StudyResults
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.workflow.bisect.breakage import Breakage, is_broken
from scalewatch.workflow.jobs.turns import all_rows, answer, beside, requests_for
from scalewatch.workflow.judge.assessments import Assessment
from scalewatch.workflow.judge.confirm import settle
from scalewatch.workflow.judge.decisions import launches_by_series
from scalewatch.workflow.judge.detect import assess
from scalewatch.workflow.runs.plan import PlannedJob, plan, with_companions
from scalewatch.workflow.runs.run import Run

_PAIRS = 5
"""Of the first look at the two ends."""
UNCONFIRMED = "two pairs suggest it"
_GLARING = 1.7
"""A ratio between all launches of the two ends, from which a search starts after two pairs."""
_SIDE_EFFECT = 0.1
"""How far a glaring case's other metrics may move without getting a search of their own."""


def cheapest(verdicts: Iterable[VerdictRecord]) -> VerdictRecord | None:
    """Picks the case that moved most, where it is cheapest. Time goes before the rest."""

    def size(verdict: VerdictRecord) -> tuple[bool, float]:
        return verdict.metric == "time", 1 if verdict.ratio is None else abs(verdict.ratio - 1)

    by_size = sorted(verdicts, key=size, reverse=True)
    same = [v for v in by_size if (v.case, v.metric) == (by_size[0].case, by_size[0].metric)]
    return min(same, key=_cost, default=None)


def each_cheapest(verdicts: Iterable[VerdictRecord]) -> list[VerdictRecord]:
    """Picks one series for each case and metric, the one that moved most first."""
    left, picked = list(verdicts), []
    while lead := cheapest(left):
        picked.append(lead)
        left = [each for each in left if (each.case, each.metric) != (lead.case, lead.metric)]
    return picked


def _cost(verdict: VerdictRecord) -> tuple[int, int, float]:
    """Orders by the size of the placement, and its variants by how long a call takes."""
    return verdict.nodes, verdict.ranks, (verdict.value or 0) if verdict.metric == "time" else 0


def likely_jobs(run: Run) -> list[PlannedJob]:
    """Lists jobs for the cases that the store already shows to be worse, and then the plan."""
    timeline = Timeline(Store(run.home), run.study)
    timed = (pc.field("metric") == "time") & (pc.field("status") == "ok")
    ends: dict[Series, tuple[list[Measurement], list[Measurement]]] = defaultdict(lambda: ([], []))
    for row in timeline.records(timed & pc.field("commit").isin([run.base, run.commit])):
        if row.case and row.run_id != run.id:
            ends[row.series][row.commit == run.commit].append(row)
    rises = {
        (series.placement, new[0].case or ""): _median(new) / _median(old) - 1
        for series, (old, new) in ends.items()
        if old and new and _median(old) > 0
    }
    least = max(DEFAULT_TOLERANCE, max(rises.values(), default=0) / 2)
    jobs = []
    for job in plan(run):
        worse = [
            Case.from_json(case)
            for (placement, case), rise in rises.items()
            if placement == job.placement and rise > least
        ]
        planned = [case for case in worse if replace(case, selector=None) in job.cases]
        if planned:
            jobs.append(PlannedJob(job.placement, tuple(with_companions(run.study, job, planned))))
    seconds: dict[Placement, float] = defaultdict(float)
    for series, (_, new) in ends.items():
        seconds[series.placement] += _median(new) if new else 0
    # Of one placement's variants, the quickest goes first.
    jobs.sort(key=lambda job: (job.placement.under(""), seconds[job.placement]))
    return jobs + [job for job in plan(run) if job not in jobs]


def compare_ends(
    run: Run, jobs: Iterable[PlannedJob], *, hasty: bool
) -> Generator[Job, None, Breakage | list[VerdictRecord]]:
    """Compares the two ends, job by job, until one shows a new fault or a regression.

    Returns the fault, or else the verdicts. If it is `hasty`, a glaring change gets one that is
    noted as `UNCONFIRMED`, and it is left to the search to confirm it.
    """
    assert run.base and run.commit
    verdicts = []
    for number, job in enumerate(jobs):
        # One pair goes first, so that a time-out is paid once.
        ends = beside(run.base, run.commit, job.placement)
        first_pair = requests_for(run, ends, job.cases, 1, "bisect")
        rows = all_rows((yield from answer(run, f"end-{number}", first_pair)))
        results = StudyResults(Store(run.home), run.study)
        for each in assess(results, run, rows):
            if each.failed and each.cause in OF_THE_CODE and each.verdict.base:
                breakage = Breakage.of(results, each.verdict, build=each.cause == "build")
                seen = [row for row in rows if not row.reference]
                if (yield from is_broken(run, breakage, run.commit, seen)):
                    return breakage
        lost = {row.case for row in rows if row.status == "timeout" or row.cause == "build"}
        cases = [case for case in job.cases if case.to_json() not in lost]
        pairs = 1
        if hasty and _glaring(run, assess(results, run, rows), rows):
            second_pair = requests_for(run, ends, cases, 1, "bisect")
            rows += all_rows((yield from answer(run, f"second-{number}", second_pair)))
            if glaring := _glaring(run, assess(results, run, rows), rows):
                return glaring
            pairs += 1
        further_pairs = requests_for(run, ends, cases, _PAIRS - pairs, "bisect")
        rows += all_rows((yield from answer(run, f"ends-{number}", further_pairs)))
        assessments = assess(results, run, rows)
        settled = yield from settle(run, job, assessments, rows, _PAIRS)
        verdicts += [each.verdict for each in assessments if each.failed]
        verdicts += [each.verdict for each in settled if policy_of(run.study, each.verdict).alert]
        if any(each.outcome == "regressed" for each in verdicts):
            break
    return verdicts


def _glaring(
    run: Run, assessments: Iterable[Assessment], rows: list[Measurement]
) -> list[VerdictRecord]:
    """Returns the series that are far worse, unless more pairs might show any other to differ."""
    launches, glaring, others = launches_by_series(rows), [], []
    for verdict in (a.verdict for a in assessments if policy_of(run.study, a.verdict).alert):
        old, new = (finite(side) for side in launches[verdict.anywhere].pairs())
        if not len(old) == len(new) > 0:
            return []
        sized = replace(verdict, ratio=ratio_of(middle(new), middle(old)))
        less, more = (old, new) if verdict.better == "lower" else (new, old)
        if less.min() > 0 and more.min() > _GLARING * less.max():
            glaring.append(replace(sized, outcome="regressed", note=UNCONFIRMED))
        else:
            others.append(sized)
    for each in others:
        allowed = tolerance_or_default(policy_of(run.study, each).tolerance)
        allowed = max(allowed, _SIDE_EFFECT * any(each.case == g.case for g in glaring))
        if size_of(each.ratio) > allowed:
            return []
    return glaring


def _median(rows: list[Measurement]) -> float:
    return statistics.median(row.value or 0 for row in rows)
