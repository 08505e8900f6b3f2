"""Finds the commit that made a series worse."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import BaseModel

from scalewatch.analysis.bisection import Range, has_the_change
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import InputError
from scalewatch.model.exit_codes import CASE_FAILED, REGRESSION
from scalewatch.model.home import Home
from scalewatch.model.records import BisectionRecord, Finding, Measurement, VerdictRecord
from scalewatch.model.series import Case
from scalewatch.probe.files import write_atomically
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.file import StudyFile
from scalewatch.workflow.bisect.target import cheapest, find_regression, likely_jobs
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.launches import launch
from scalewatch.workflow.jobs.orders import Steps
from scalewatch.workflow.judge.decisions import launches_by_series
from scalewatch.workflow.runs.plan import (
    PlannedJob,
    interleave,
    launches_of,
    placement_key,
    planned_job,
    with_companions,
)
from scalewatch.workflow.runs.run import Run, open_run

_LOOKS = (4, 8, 12)
"""Pairs in each further job of one step, for as long as the pairs disagree."""


class _GoodEndLostError(Exception):
    """Ends a bisection whose good commit cannot be measured."""


class Bisection(BaseModel):
    target: VerdictRecord | None = None
    """The regression being followed. At the end, None means that the two ends do not differ."""
    jobs: list[PlannedJob] = []
    """Where to look for one, if it is not known."""
    culprits: list[str] = []
    good: str | None = None
    steps: int = 0
    """Commits measured, the comparison of the two ends counting as one."""
    note: str = ""

    @property
    def exit_code(self) -> int:
        return REGRESSION if self.target else CASE_FAILED if self.note else 0

    @classmethod
    def of(cls, run: Run) -> "Bisection":
        return cls.model_validate_json(run.files.bisection.read_bytes())


def open_bisection(
    home: Home,
    study_file: StudyFile,
    run_id: str,
    *,
    finding: str | None = None,
    good: str | None = None,
    bad: str | None = None,
    benchmarks: Sequence[str] = (),
) -> Run:
    """Opens the bisection of a finding, or of two refs."""
    results = StudyResults(Store(home), study_file.study)
    if finding:
        known = {each.id: each for each in results.findings}
        if finding not in known or known[finding].kind != "regression":
            raise InputError(f'study {study_file.study.name} has no regression "{finding}"')
        good, bad = known[finding].good_commit, known[finding].commit
    if not good or not bad:
        raise InputError("a bisection needs a finding, or a good and a bad commit")
    run = open_run(
        home, study_file, run_id, kind="bisect", commit=bad, base=good, benchmarks=benchmarks
    )
    _commits(run)
    if not run.files.bisection_start.exists():
        target = cheapest(results.verdicts_of(finding)) if finding else None
        start = Bisection(target=target, jobs=[] if target else likely_jobs(run))
        write_atomically(run.files.bisection_start, start.model_dump_json())
    return run


def bisect(run: Run) -> Steps:
    state = Bisection.model_validate_json(run.files.bisection_start.read_bytes())
    commits = _commits(run)
    span = Range(0, len(commits) - 1)
    try:
        if state.target is None:
            state.steps += 1
            verdicts = yield from find_regression(run, state.jobs)
            state.target = cheapest(each for each in verdicts if each.outcome == "regressed")
            state.note = "" if state.target else next((v.note for v in verdicts if v.note), "")
        while state.target and (at := span.next_to_try()) is not None:
            span.note(at, (yield from _is_bad(run, state.target, commits[at])))
            state.steps += 1
        if state.target and span.bad - span.good > 1:
            state.note = "the commits between could not be built or measured"
    except (BudgetReachedError, _GoodEndLostError) as stop:
        state.note = str(stop)
    if state.target:
        state.good, state.culprits = commits[span.good], commits[span.good + 1 : span.bad + 1]
        _narrow_findings(run, state.target, state)
    Store(run.home).append(run.study.name, f"{run.id}-{run.generation}-end", [_record(run, state)])
    write_atomically(run.files.bisection, state.model_dump_json())


def _record(run: Run, state: Bisection) -> BisectionRecord:
    target = state.target
    return BisectionRecord(
        study=run.study.name,
        run_id=run.id,
        culprits=tuple(state.culprits),
        good_commit=state.good,
        benchmark=target.benchmark if target else None,
        metric=target.metric if target else None,
        ratio=target.ratio if target else None,
        note=state.note,
    )


def _commits(run: Run) -> list[str]:
    """Lists the range's commits, from the good one to the bad one."""
    assert run.base and run.commit
    between = [each.commit for each in run.mirror.first_parents(run.commit, run.base)]
    if not between or run.mirror.merge_base(run.base, run.commit) != run.base:
        raise InputError(
            f"the good commit {run.base[:8]} must be an ancestor of the bad one, {run.commit[:8]}"
        )
    return [run.base, *between]


def _is_bad(run: Run, target: VerdictRecord, commit: str) -> Generator[Job, None, bool | None]:
    """Measures whether a commit has the regression. Returns None if it cannot be measured."""
    assert run.base and target.value is not None
    case = Case.from_json(target.case or "")
    job = PlannedJob(target.placement, (case,))
    if run.study.benchmark(case.benchmark).share_launch:
        job = planned_job(run, placement_key(target.placement))
    new = launches_of(run.study, commit, with_companions(run.study, job, [case]))
    size = target.value - (target.value / target.ratio if target.ratio else 0)
    rows: list[Measurement] = []
    for look, pairs in enumerate(_LOOKS):
        launches = interleave(new, run.base, pairs)
        rows += yield from launch(run, f"{commit}-{look}", job.placement, launches, "bisect")
        values = launches_by_series(rows)[target.anywhere].pairs()
        if all(value is None for value in values.old):
            raise _GoodEndLostError("the good commit could not be measured")
        is_bad, is_clear = has_the_change(values.old, values.new, target.ratio, size or -1)
        if is_clear:
            break
    return is_bad


def _narrow_findings(run: Run, target: VerdictRecord, state: Bisection) -> None:
    store, study = Store(run.home), run.study.name

    account = f"Bisection followed {target.case_label} on {target.placement.label}"
    account += f"; {state.note}." if state.note else "."

    def is_about_it(finding: Finding) -> bool:
        same = (finding.benchmark, finding.metric) == (target.benchmark, target.metric)
        return (
            same and finding.kind == "regression" and set(state.culprits) <= set(finding.culprits)
        )

    with store.lock(study):
        narrowed = [
            replace(
                each,
                culprits=tuple(state.culprits),
                good_commit=state.good,
                detail=f"{each.detail}\n{account}".strip(),
                recorded_at=datetime.now(UTC),
            )
            for each in StudyResults(store, run.study).findings
            if is_about_it(each)
        ]
        store.append(study, f"{run.id}-{run.generation}", narrowed)
