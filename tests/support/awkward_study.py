"""A small study that is easy to misread."""

import random
from dataclasses import replace

from scalewatch.model.records import BisectionRecord, Discard, Explanation, VerdictRecord
from support.report_studies import COMMITS, branch, finding, run
from support.rows import day, measurement

DIP, TOLERATED, FAILURE, DROPPED_AT, YOUNG_CULPRIT, DISCARDED = range(16, 22), 26, 25, 9, 27, 23
STUDY = {
    "names": ("dips", "tolerant", "flaky", "young"),
    "metrics": {"energy": {"tolerance": 0.25}},
}
TRACEBACK = 'Traceback:\n  File "bench.py", line 3\n    solve()\nValueError: rank 1 has no rows'


def awkward_study():
    noise, rows = random.Random(0), branch()
    for number, commit in enumerate(COMMITS):
        rows.append(run(number, commit, **STUDY))
        rows += _launches(number, lambda: noise.lognormvariate(0, 0.003))
    return [*rows, *_young_regression(), *_discarded_bisection(), *_explanation()]


def _launches(number, noise):
    def row(name, value, **columns):
        where = {"run_id": f"run-{number}", "launch_id": f"{name}-{number}"}
        value = value and value * noise()
        return measurement(
            COMMITS[number], value, benchmark=name, measured_at=day(number), **where | columns
        )

    yield row("dips", 0.3 if number == len(COMMITS) - 1 else 0.5 if number in DIP else 1)
    yield row("tolerant", 1)
    yield row("tolerant", 118 if number >= TOLERATED else 100, metric="energy", unit="J")
    for nodes, error in ((1, TRACEBACK), (2, "MemoryError")):
        flaky = row("flaky", 1 / nodes, nodes=nodes, ranks=nodes)
        fails = number in (FAILURE, len(COMMITS) - 1)
        yield replace(flaky, value=None, status="failed", error=error) if fails else flaky
    if number <= DROPPED_AT:
        yield row("dropped", 1)
    if number >= YOUNG_CULPRIT - 1:
        yield row("young", 1.4 if number >= YOUNG_CULPRIT else 1)


def _young_regression():
    commit, run_id = COMMITS[YOUNG_CULPRIT], f"run-{YOUNG_CULPRIT}"
    where = {"run_id": run_id, "commit": commit, "ratio": 1.4}
    yield finding("regression", "open", benchmark="young", culprits=(commit,), **where)
    yield VerdictRecord(
        **measurement(benchmark="young").key(),
        **where,
        base=COMMITS[YOUNG_CULPRIT - 1],
        outcome="regressed",
        value=1.4,
        unit="s",
        better="lower",
        launches=6,
        finding="regression",
        recorded_at=day(YOUNG_CULPRIT),
    )


def _discarded_bisection():
    commit = COMMITS[DISCARDED]
    yield run(40, COMMITS[DISCARDED + 1], kind="bisect", started_at=day(DISCARDED + 1.5), **STUDY)
    yield measurement(commit, 2, run_id="run-40", launch_id="noisy", purpose="bisect")
    yield BisectionRecord(study="", run_id="run-40", culprits=(commit,), benchmark="dips", ratio=2)
    reason = "the fans failed"
    yield Discard(
        study="", id="d1", reason=reason, choice="", launches=("noisy",), recorded_at=day(29)
    )


def _explanation():
    yield run(41, COMMITS[-2], kind="explain", started_at=day(28.5), **STUDY)
    yield Explanation(
        **measurement(benchmark="young").key(),
        id="e1",
        run_id="run-41",
        commit=COMMITS[-2],
        base=COMMITS[-3],
        base_placement="",
        summary="It is as fast as before.",
        recorded_at=day(28.5),
    )
