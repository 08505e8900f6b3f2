"""Finds the commits that made a series worse, or the one that broke a case or the build."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from pydantic import BaseModel

from scalewatch.analysis.culprits import Step
from scalewatch.clusters.submission import Job
from scalewatch.model.errors import InputError
from scalewatch.model.placement import counted
from scalewatch.model.records import BisectionRecord, Finding, FindingKind, VerdictRecord
from scalewatch.model.revision import Versions
from scalewatch.model.within import Within, within_as_json
from scalewatch.model.wording import short
from scalewatch.probe.asv_names import is_among, is_asv_name
from scalewatch.probe.files import write_atomically
from scalewatch.results.environments import (
    installed_for,
    is_about_packages,
    packages_around_failure,
)
from scalewatch.results.findings import ALERTS
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.bisect.breakage import Breakage, fault_locator, locate_fault
from scalewatch.workflow.bisect.descent import Descent, ways_into
from scalewatch.workflow.bisect.kind import BisectRequest
from scalewatch.workflow.bisect.package_ways import ways_between_versions
from scalewatch.workflow.bisect.slowdowns import Blame, Searches, Slowdown, locator, slowdowns_of
from scalewatch.workflow.bisect.target import (
    UNCONFIRMED,
    cheapest,
    compare_ends,
    each_cheapest,
    likely_jobs,
)
from scalewatch.workflow.jobs.build import build_commits
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.packages import Chooser
from scalewatch.workflow.jobs.trails import STOPS
from scalewatch.workflow.runs.plan import PlannedJob, plan
from scalewatch.workflow.runs.run import Run

_Subject = tuple[str | None, str | None]
"""A benchmark and a metric."""


class _Update(BaseModel):
    """A change for the worse from one run's packages to another's, under the same commit."""

    finding: str
    verdict: VerdictRecord
    old: Versions
    new: Versions
    breakage: Breakage | None = None
    """Where the case fails, and is not merely worse."""


class _Start(BaseModel):
    """What the store knew of the range when the bisection was opened."""

    slowdowns: list[Slowdown] = []
    breakage: Breakage | None = None
    update: _Update | None = None
    jobs: list[PlannedJob] = []
    """Where to look, if none of those is known."""


class Bisection(BaseModel):
    target: VerdictRecord | None = None
    """What was followed first. None means that the two ends do not differ."""
    kind: FindingKind = "regression"
    culprits: list[str] = []
    shares: list[float] = []
    sizes: list[Step] = []
    """Each named culprit's own change."""
    within: list[Within] = []
    good: str | None = None
    steps: int = 0
    """Commits measured, the comparison of the two ends counting as one."""
    note: str = ""

    @classmethod
    def of(cls, run: Run) -> "Bisection":
        return cls.model_validate_json(run.files.bisection.read_bytes())


def keep_start(run: Run) -> None:
    """Refuses two commits that are no range, and notes what the store knows of one that is."""
    if run.files.bisection_start.exists():
        return
    results, finding = StudyResults(Store(run.home), run.study), BisectRequest.of(run).finding
    start = _known_update(results, run, finding) if run.base == run.commit else None
    start = start or _known_start(results, run, _commits(run), finding)
    if start and not start.update:
        # The finding may be due to versions that only its own commit allows.
        known = [each.verdict for each in (*start.slowdowns, start.breakage) if each]
        for verdict in (each for each in known if run.study.installs_packages(each.variant)):
            versions = installed_for(results.timeline, verdict, verdict.run_id)
            versions = versions or packages_around_failure(results.timeline, verdict)[1]
            Chooser(run, verdict.variant).keep_to(versions)
    start = start or _Start(jobs=likely_jobs(run))
    write_atomically(run.files.bisection_start, start.model_dump_json())


def _known_update(results: StudyResults, run: Run, finding: str | None) -> _Start | None:
    """Looks for the latest finding at the commit that newer packages may explain."""
    planned = {(job.placement, case.benchmark) for job in plan(run) for case in job.cases}
    for each in reversed(results.findings):
        is_asked = each.id == finding if finding else each.state != "noted"
        if is_asked and each.commit == run.commit and is_about_packages(run.study, each):
            moved = [
                replace(verdict, ratio=verdict.environment_ratio)
                for verdict in results.verdicts_of(each.id)
                if (verdict.placement, verdict.suite) in planned
                if run.study.installs_packages(verdict.variant)
            ]
            if lead := cheapest(moved):
                return _Start(update=_update_of(results, each, lead))
    return None


def _update_of(results: StudyResults, finding: Finding, lead: VerdictRecord) -> _Update:
    breakage = None
    if finding.kind == "failure":
        old, new = packages_around_failure(results.timeline, lead)
        breakage = Breakage.of(results, lead, build=False)
    else:
        old, new = (installed_for(results.timeline, lead, r) for r in (finding.onset, lead.run_id))
    return _Update(finding=finding.id, verdict=lead, old=old, new=new, breakage=breakage)


def _known_start(
    results: StudyResults, run: Run, commits: Sequence[str], finding: str | None
) -> _Start | None:
    """Looks for what earlier runs confirmed between the same two commits."""
    planned = {(job.placement, case.benchmark) for job in plan(run) for case in job.cases}
    asv_cases = run.study.asv_cases(run.benchmarks)
    stored: dict[str, list[VerdictRecord]] = {kind: [] for kind in ALERTS}
    for each in results.findings:
        if each.kind in ALERTS and finding in (None, each.id):
            stored[each.kind] += [
                verdict
                for verdict in results.verdicts_of(each.id)
                if (verdict.base, verdict.commit) == (run.base, run.commit)
                if (verdict.placement, verdict.suite) in planned
                if run.study.benchmark(verdict.suite).has_version(verdict.version)
                if not is_asv_name(verdict.benchmark) or is_among(verdict.benchmark, asv_cases)
            ]
    if slowdowns := slowdowns_of(results, run, commits, each_cheapest(stored["regression"])):
        return _Start(slowdowns=slowdowns)
    for kind in ("failure", "build_failure"):
        if failed := cheapest(stored[kind]):
            return _Start(breakage=Breakage.of(results, failed, build=kind == "build_failure"))
    return None


def bisect(run: Run) -> Work:
    start, state = _Start.model_validate_json(run.files.bisection_start.read_bytes()), Bisection()
    if start.update:
        yield from _find_package(run, start.update, state)
    elif start.slowdowns or start.breakage:
        yield from _search(run, start, state)
    else:
        state.steps += 1
        for hasty in (len(_commits(run)) > 2, False):
            try:
                found = yield from _look_at_the_ends(
                    run, start.jobs or likely_jobs(run), state, hasty=hasty
                )
            except STOPS as stop:
                state.note = str(stop)
                break
            if (yield from _search(run, found, state)):
                break
    Store(run.home).append(run.study.name, f"{run.id}-{run.generation}-end", [_record(run, state)])
    write_atomically(run.files.bisection, state.model_dump_json())


def _look_at_the_ends(
    run: Run, jobs: Sequence[PlannedJob], state: Bisection, *, hasty: bool
) -> Generator[Job, None, _Start]:
    # A restarted stage must not take the search's own launches for those of the two ends.
    kept = run.files.bisection_ends(run.generation)
    kept = kept.with_stem(f"{kept.stem}-hasty") if hasty else kept
    if kept.exists():
        return _Start.model_validate_json(kept.read_bytes())
    found = yield from compare_ends(run, jobs, hasty=hasty)
    if isinstance(found, Breakage):
        start = _Start(breakage=found)
    elif changed := _to_follow(found):
        results, is_fresh = StudyResults(Store(run.home), run.study), changed[0].note == UNCONFIRMED
        start = _Start(
            slowdowns=slowdowns_of(results, run, _commits(run), changed, is_fresh=is_fresh)
        )
    else:
        state.note = next((each.note for each in found if each.note), "")
        return _Start()
    write_atomically(kept, start.model_dump_json())
    return start


def _to_follow(verdicts: Sequence[VerdictRecord]) -> list[VerdictRecord]:
    """Picks the regressions, or else the changes for the better."""
    worse, better = ([v for v in verdicts if v.outcome == o] for o in ("regressed", "improved"))
    return each_cheapest(worse or better)


def _search(run: Run, start: _Start, state: Bisection) -> Generator[Job, None, bool]:
    """Returns False where the ends only seemed to differ, and must be compared in earnest."""
    commits = _commits(run)
    if start.breakage:
        yield from _find_breakage(run, start.breakage, commits, state)
    elif start.slowdowns:
        searches, stopped = Searches(run, commits, start.slowdowns), ""
        try:
            yield from searches.run()
        except STOPS as stop:
            stopped = str(stop)
        state.steps += searches.commits_tried
        if start.slowdowns[0].known.is_fresh and not (stopped or searches.has_confirmed_a_step):
            return False
        yield from _enter_slowdowns(run, searches, stopped, state)
    return True


def _enter_slowdowns(run: Run, searches: Searches, stopped: str, state: Bisection) -> Work:
    commits, blame = _commits(run), searches.blame(stopped)
    assert blame
    state.kind = "improvement" if searches.verdicts[0].outcome == "improved" else "regression"
    subjects: dict[str, _Subject] = {}
    descent = Descent(run)
    for culprit in blame.culprits if not stopped else ():
        if (lead := searches.lead_at(culprit)) and not descent.stopped:
            verdict, step, search = lead
            subjects[culprit] = verdict.benchmark, verdict.metric
            ways = ways_into(run, verdict.variant, commits[step.span[0]], culprit)
            yield from descent.enter(ways, locator(run, verdict, search), step.ratio, culprit)
    _conclude(run, state, searches.verdicts, partial(searches.blame, stopped), descent, subjects)


def _find_breakage(run: Run, breakage: Breakage, commits: Sequence[str], state: Bisection) -> Work:
    located, verdict = (yield from locate_fault(run, breakage, commits)), breakage.verdict
    (good, bad), descent = located.steps[0].span, Descent(run)
    state.steps += located.tried
    gaps = "the commits between could not be built or measured" if bad - good > 1 else ""
    blame = Blame(list(commits[good + 1 : bad + 1]), [], commits[good], located.stopped or gaps)
    if not blame.note:
        ways = ways_into(run, verdict.variant, commits[good], commits[bad])
        yield from descent.enter(ways, fault_locator(run, breakage), None, commits[bad])
    state.kind = "build_failure" if breakage.of_the_build else "failure"
    subject = (None, None) if breakage.of_the_build else (verdict.benchmark, verdict.metric)
    known = None, (None, None), (verdict.benchmark, verdict.metric)
    _conclude(
        run,
        state,
        [verdict],
        lambda about: blame if about in known else None,
        descent,
        {commits[bad]: subject},
    )


def _find_package(run: Run, update: _Update, state: Bisection) -> Work:
    assert run.commit
    verdict, descent = update.verdict, Descent(run)
    # Choosing needs the cluster's Python, which the first build of a run may have to ask for.
    yield from build_commits(run, [run.commit], verdict.variant)
    ways = ways_between_versions(Chooser(run, verdict.variant), run.commit, update.old, update.new)
    locate = fault_locator(run, update.breakage) if update.breakage else locator(run, verdict)
    yield from descent.enter(ways, locate, verdict.ratio, None)
    state.kind, state.target, state.within = "environment", verdict, descent.found
    state.steps, state.note = descent.tried, descent.stopped
    store, study = Store(run.home), run.study.name
    with store.lock(study):
        if descent.found and (finding := StudyResults(store, run.study).finding(update.finding)):
            told = replace(
                finding, within=within_as_json(descent.found), recorded_at=datetime.now(UTC)
            )
            store.append(study, f"{run.id}-{run.generation}", [told])


def _record(run: Run, state: Bisection) -> BisectionRecord:
    target, sizes = state.target, _ratios(state.sizes)
    return BisectionRecord(
        study=run.study.name,
        run_id=run.id,
        culprits=tuple(state.culprits),
        shares=tuple(state.shares),
        good_commit=state.good,
        benchmark=target.benchmark if target else None,
        metric=target.metric if target else None,
        ratio=sizes[0] if len(sizes) == 1 else target.ratio if target else None,
        sizes=sizes,
        within=within_as_json(state.within),
        improved=state.kind == "improvement",
        note=state.note,
    )


def _ratios(steps: Sequence[Step]) -> tuple[float, ...]:
    return tuple(each.ratio for each in steps if each.ratio)


def _commits(run: Run) -> list[str]:
    """Lists the range's commits, from the good one to the bad one."""
    assert run.base and run.commit
    if run.base == run.commit or run.mirror.merge_base(run.base, run.commit) != run.base:
        raise InputError(
            f"the good commit {short(run.base)} must be an ancestor of the bad one, "
            f"{short(run.commit)}"
        )
    return run.mirror.insides.line(run.base, run.commit)


def _conclude(
    run: Run,
    state: Bisection,
    followed: Sequence[VerdictRecord],
    blame_of: Callable[[_Subject | None], Blame | None],
    descent: Descent,
    subjects: Mapping[str, _Subject],
) -> None:
    """Fills in the outcome, and narrows the findings.

    `subjects` says what was followed into each culprit. Another case's cause may lie elsewhere.
    """

    def within(finding: Finding) -> list[Within]:
        subject = finding.benchmark, finding.metric
        return [each for each in descent.found if subjects[each.culprit or ""] == subject]

    overall = blame_of(None)
    assert overall
    state.target, state.note, state.good = (
        followed[0],
        overall.note or descent.stopped,
        overall.good,
    )
    state.culprits, state.shares = overall.culprits, overall.shares
    state.sizes, state.within = overall.sizes, descent.found
    state.steps += descent.tried
    store, study = Store(run.home), run.study.name
    with store.lock(study):
        narrowed = [
            replace(_narrowed(each, blame, followed), within=within_as_json(within(each)))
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
        sizes=_ratios(blame.sizes),
        good_commit=blame.good,
        detail=f"{finding.detail}\n{account}".strip(),
        recorded_at=datetime.now(UTC),
    )
    return replace(narrowed, gradual=finding.gradual and not narrowed.named)
