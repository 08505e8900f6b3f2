"""Chooses what a bisection follows: each regressed case at its cheapest placement, or a fault."""

import statistics
from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import replace

import pyarrow.compute as pc

from scalewatch.analysis.verdicts import DEFAULT_TOLERANCE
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
from scalewatch.workflow.judge.confirm import settle
from scalewatch.workflow.judge.detect import assess
from scalewatch.workflow.runs.plan import PlannedJob, plan, with_companions
from scalewatch.workflow.runs.run import Run

_PAIRS = 5
"""Of the first look at the two ends."""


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
    run: Run, jobs: Iterable[PlannedJob]
) -> Generator[Job, None, Breakage | list[VerdictRecord]]:
    """Compares the two ends, job by job, until one shows a new fault or a regression.

    Returns the fault, or else the verdicts.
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
        further_pairs = requests_for(run, ends, cases, _PAIRS - 1, "bisect")
        rows += all_rows((yield from answer(run, f"ends-{number}", further_pairs)))
        assessments = assess(results, run, rows)
        settled = yield from settle(run, job, assessments, rows, _PAIRS)
        verdicts += [each.verdict for each in assessments if each.failed]
        verdicts += [each.verdict for each in settled if policy_of(run.study, each.verdict).alert]
        if any(each.outcome == "regressed" for each in verdicts):
            break
    return verdicts


def _median(rows: list[Measurement]) -> float:
    return statistics.median(row.value or 0 for row in rows)
