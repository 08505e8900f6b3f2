"""The stages that explain: a run's culprits, or whatever else it compares."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.records import Explanation
from scalewatch.model.series import Case
from scalewatch.store.store import Store
from scalewatch.workflow.explain.culprits import Culprit, add_to_finding, culprits_to_explain
from scalewatch.workflow.explain.profiled import profile
from scalewatch.workflow.explain.rows import is_in_doubt, rows_of
from scalewatch.workflow.jobs.budget import stopping_at_the_budget
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.turns import Setting
from scalewatch.workflow.runs.plan import PlannedJob, plan
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.tell import notify, publish

log = logging.getLogger(__name__)

ToProfile = tuple[Setting, Setting, Sequence[Case]]


def check_sides(run: Run) -> None:
    """Refuses node counts that have no case in common."""
    comparisons_of(run)


def explain(run: Run) -> Work:
    """Explains each planned case of a run: against its base, or else at its larger node count."""
    comparisons = comparisons_of(run)
    run.files.stopped.unlink(missing_ok=True)  # A cleared task may find that the week has room.
    with stopping_at_the_budget(run):
        for done, comparison in enumerate(comparisons):
            yield from _explain(run, comparison, share=1 / (len(comparisons) - done))
    record(run)


def explain_culprits(run: Run) -> Work:
    """Explains the slowdowns whose culprit the run has found, and adds that to their findings.

    It never raises for a profile that fails, since the finding stands without it.
    """
    for culprit in culprits_to_explain(run):
        verdict = culprit.verdict
        old, new = (Setting(each, verdict.placement) for each in (culprit.good, culprit.bad))
        try:
            yield from _explain(run, (old, new, [Case.from_json(verdict.case or "")]), culprit)
        except (ScalewatchError, OSError) as error:
            log.warning("%s is not explained: %s", verdict.case_label, error)


def explain_and_tell(run: Run, scope: str) -> Work:
    """Explains the run's culprits, or with the scope `all` each case, and updates its messages."""
    yield from explain(run) if scope == "all" and run.base else explain_culprits(run)
    if explanations_of(run):
        for tell in (notify, publish):
            try:
                tell(run)
            except ScalewatchError as error:  # The run's own tasks report that, and try again.
                log.warning("%s", error)


def explanations_of(run: Run) -> list[Explanation]:
    stored = Store(run.home).records(Explanation, run.study.name, run_id=run.id)
    return list({(each.anywhere, each.finding): each for each in stored}.values())


def comparisons_of(run: Run) -> list[ToProfile]:
    jobs = plan(run)
    if run.base_variant:
        return [
            _against(run, j, Setting(run.commit, j.placement.under(run.base_variant))) for j in jobs
        ]
    if run.base:
        return [_against(run, job, Setting(run.base, job.placement)) for job in jobs]
    fewest = {job.placement: job for job in jobs if job.placement.nodes == min(run.nodes)}
    comparisons = []
    for job in jobs:
        smaller = fewest.get(replace(job.placement, nodes=min(run.nodes)))
        if smaller and smaller is not job:
            shared = PlannedJob(job.placement, tuple(c for c in job.cases if c in smaller.cases))
            comparisons += [_against(run, shared, Setting(run.commit, smaller.placement))]
    if not any(cases for _, _, cases in comparisons):
        counts = " and ".join(map(str, sorted(run.nodes)))
        raise InputError(f"study {run.study.name} has no case that runs on both {counts} nodes")
    return [each for each in comparisons if each[2]]


def _against(run: Run, job: PlannedJob, old: Setting) -> ToProfile:
    return old, Setting(run.commit, job.placement), job.cases


def _explain(
    run: Run, comparison: ToProfile, culprit: Culprit | None = None, share: float = 1.0
) -> Work:
    old, new, cases = comparison
    store, study = Store(run.home), run.study.name
    profiled = yield from profile(run, old, new, cases, share, partial(is_in_doubt, run, old, new))
    if culprit:  # A script's launch measures all its functions, not only the one in question.
        profiled = [c for c in profiled if c.row.benchmark == culprit.verdict.benchmark] or profiled
    for case in profiled:
        explanation, stacks = rows_of(run, old, new, case, culprit.finding if culprit else None)
        store.append(study, explanation.id, stacks)
        store.append(study, explanation.id, [explanation])
        if explanation.finding and explanation.ratio is not None:
            add_to_finding(run, explanation)
