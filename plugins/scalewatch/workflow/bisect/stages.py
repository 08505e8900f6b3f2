"""Finds the commits that made a series worse, or the one that broke a case or the build."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import BaseModel

from scalewatch.analysis.bisection import Range
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import InputError
from scalewatch.model.placement import counted
from scalewatch.model.records import BisectionRecord, Finding, FindingKind, VerdictRecord
from scalewatch.model.wording import short
from scalewatch.probe.files import write_atomically
from scalewatch.results.findings import ALERTS
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.bisect.breakage import Breakage, is_broken
from scalewatch.workflow.bisect.kind import BisectRequest
from scalewatch.workflow.bisect.slowdowns import Blame, Searches, Slowdown, slowdowns_of
from scalewatch.workflow.bisect.target import cheapest, compare_ends, each_cheapest, likely_jobs
from scalewatch.workflow.jobs.budget import BudgetReachedError
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.trails import NothingLaunchedError
from scalewatch.workflow.runs.plan import PlannedJob, plan
from scalewatch.workflow.runs.run import Run

_STOPS = (BudgetReachedError, NothingLaunchedError)


class _Start(BaseModel):
    """What the store knew of the range when the bisection was opened."""

    slowdowns: list[Slowdown] = []
    breakage: Breakage | None = None
    jobs: list[PlannedJob] = []
    """Where to look for either, if neither is known."""


class Bisection(BaseModel):
    target: VerdictRecord | None = None
    """What was followed first. None means that the two ends do not differ."""
    kind: FindingKind = "regression"
    culprits: list[str] = []
    shares: list[float] = []
    good: str | None = None
    steps: int = 0
    """Commits measured, the comparison of the two ends counting as one."""
    note: str = ""

    @classmethod
    def of(cls, run: Run) -> "Bisection":
        return cls.model_validate_json(run.files.bisection.read_bytes())


def keep_start(run: Run) -> None:
    """Refuses two commits that are no range, and notes what the store knows of one that is."""
    commits = _commits(run)
    if not run.files.bisection_start.exists():
        results, finding = StudyResults(Store(run.home), run.study), BisectRequest.of(run).finding
        start = _known_start(results, run, commits, finding) or _Start(jobs=likely_jobs(run))
        write_atomically(run.files.bisection_start, start.model_dump_json())


def _known_start(
    results: StudyResults, run: Run, commits: Sequence[str], finding: str | None
) -> _Start | None:
    """Looks for what earlier runs confirmed between the same two commits."""
    planned = {
        (job.placement, case.benchmark, run.study.benchmark(case.benchmark).version)
        for job in plan(run)
        for case in job.cases
    }
    stored: dict[str, list[VerdictRecord]] = {kind: [] for kind in ALERTS}
    for each in results.findings:
        if each.kind in ALERTS and finding in (None, each.id):
            stored[each.kind] += [
                verdict
                for verdict in results.verdicts_of(each.id)
                if (verdict.base, verdict.commit) == (run.base, run.commit)
                if (verdict.placement, verdict.suite_key[0], verdict.version) in planned
            ]
    if slowdowns := slowdowns_of(results, run, commits, each_cheapest(stored["regression"])):
        return _Start(slowdowns=slowdowns)
    for kind in ("failure", "build_failure"):
        if failed := cheapest(stored[kind]):
            return _Start(breakage=Breakage.of(results, failed, build=kind == "build_failure"))
    return None


def bisect(run: Run) -> Work:
    start = _Start.model_validate_json(run.files.bisection_start.read_bytes())
    commits, state = _commits(run), Bisection()
    if not (start.slowdowns or start.breakage):
        state.steps += 1
        try:
            start = yield from _look_at_the_ends(
                run, start.jobs or likely_jobs(run), commits, state
            )
        except _STOPS as stop:
            state.note = str(stop)
    if start.breakage:
        yield from _find_breakage(run, start.breakage, commits, state)
    elif start.slowdowns:
        yield from _find_slowdowns(run, start.slowdowns, commits, state)
    Store(run.home).append(run.study.name, f"{run.id}-{run.generation}-end", [_record(run, state)])
    write_atomically(run.files.bisection, state.model_dump_json())


def _look_at_the_ends(
    run: Run, jobs: Sequence[PlannedJob], commits: Sequence[str], state: Bisection
) -> Generator[Job, None, _Start]:
    # A restarted stage must not take the search's own launches for those of the two ends.
    kept = run.files.bisection_ends(run.generation)
    if kept.exists():
        return _Start.model_validate_json(kept.read_bytes())
    found = yield from compare_ends(run, jobs)
    if isinstance(found, Breakage):
        start = _Start(breakage=found)
    elif regressed := each_cheapest(each for each in found if each.outcome == "regressed"):
        results = StudyResults(Store(run.home), run.study)
        start = _Start(slowdowns=slowdowns_of(results, run, commits, regressed))
    else:
        state.note = next((each.note for each in found if each.note), "")
        return _Start()
    write_atomically(kept, start.model_dump_json())
    return start


def _find_slowdowns(
    run: Run, slowdowns: Sequence[Slowdown], commits: Sequence[str], state: Bisection
) -> Work:
    searches, stopped = Searches(run, commits, slowdowns), ""
    try:
        yield from searches.run()
    except _STOPS as stop:
        stopped = str(stop)
    state.steps += searches.commits_tried
    _conclude(run, state, searches.verdicts, lambda about: searches.blame(stopped, about))


def _find_breakage(run: Run, breakage: Breakage, commits: Sequence[str], state: Bisection) -> Work:
    span, note, verdict = Range(0, len(commits) - 1), "", breakage.verdict
    try:
        while (at := span.next_to_try()) is not None:
            span.note(at, (yield from is_broken(run, breakage, commits[at])))
            state.steps += 1
        if span.bad - span.good > 1:
            note = "the commits between could not be built or measured"
    except _STOPS as stop:
        note = str(stop)
    blame = Blame(list(commits[span.good + 1 : span.bad + 1]), [], commits[span.good], note)
    state.kind = "build_failure" if breakage.of_the_build else "failure"
    subjects = None, (None, None), (verdict.benchmark, verdict.metric)
    _conclude(run, state, [verdict], lambda about: blame if about in subjects else None)


def _record(run: Run, state: Bisection) -> BisectionRecord:
    target = state.target
    return BisectionRecord(
        study=run.study.name,
        run_id=run.id,
        culprits=tuple(state.culprits),
        shares=tuple(state.shares),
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
            f"the good commit {short(run.base)} must be an ancestor of the bad one, "
            f"{short(run.commit)}"
        )
    return [run.base, *between]


def _conclude(
    run: Run,
    state: Bisection,
    followed: Sequence[VerdictRecord],
    blame_of: Callable[[tuple[str | None, str | None] | None], Blame | None],
) -> None:
    """Fills in the outcome, and narrows the findings. `blame_of` takes a benchmark and metric."""
    overall = blame_of(None)
    assert overall
    state.target, state.note, state.good = followed[0], overall.note, overall.good
    state.culprits, state.shares = overall.culprits, overall.shares
    store, study = Store(run.home), run.study.name
    with store.lock(study):
        narrowed = [
            _narrowed(each, blame, followed)
            for each in StudyResults(store, run.study).findings
            if each.kind == state.kind and (blame := blame_of((each.benchmark, each.metric)))
            if set(blame.culprits) <= set(each.culprits)
        ]
        store.append(study, f"{run.id}-{run.generation}", narrowed)


def _narrowed(finding: Finding, blame: Blame, followed: Sequence[VerdictRecord]) -> Finding:
    own = [v for v in followed if (v.benchmark, v.metric) == (finding.benchmark, finding.metric)]
    account = ""
    if finding.kind == "regression":
        account = f"Bisection followed {own[0].case_label} on {own[0].placement.label}"
        account += f", and {counted(len(own) - 1, 'further case')}" if own[1:] else ""
        account += f"; {blame.note}." if blame.note else "."
    narrowed = replace(
        finding,
        culprits=tuple(blame.culprits),
        shares=tuple(blame.shares),
        good_commit=blame.good,
        detail=f"{finding.detail}\n{account}".strip(),
        recorded_at=datetime.now(UTC),
    )
    return replace(narrowed, gradual=finding.gradual and not narrowed.named)
