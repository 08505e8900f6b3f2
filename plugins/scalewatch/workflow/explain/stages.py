"""The stages that explain: a run's culprits, or whatever else it compares."""

import logging
from dataclasses import replace
from typing import Any

from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.records import Explanation
from scalewatch.model.series import Case
from scalewatch.store.store import Store
from scalewatch.workflow.explain.culprits import Culprit, add_to_finding, culprits_to_explain
from scalewatch.workflow.explain.kind import ExplainRequest
from scalewatch.workflow.explain.profiled import Question, profile
from scalewatch.workflow.explain.rows import Explainer
from scalewatch.workflow.jobs.budget import stopping_at_the_budget
from scalewatch.workflow.jobs.orders import Work
from scalewatch.workflow.jobs.recording import record
from scalewatch.workflow.jobs.turns import Setting
from scalewatch.workflow.runs.plan import PlannedJob, plan
from scalewatch.workflow.runs.run import Run
from scalewatch.workflow.tell import notify, publish

log = logging.getLogger(__name__)

# A culprit whose verdict shows less than this factor is unlikely to prove a large change.
_MAYBE_LARGE = 1.5


def check_sides(run: Run) -> None:
    """Refuses counts of nodes or threads that have no case in common."""
    comparisons_of(run)


def explain(run: Run) -> Work:
    """Explains each planned case of a run: against its base, or else at its larger placement."""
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
        metric, ratio = "memory" if verdict.metric == "memory" else "time", verdict.ratio or 1
        cases = [Case.from_json(verdict.case or "")]
        may_be_large = max(ratio, 1 / ratio) > _MAYBE_LARGE
        try:
            yield from _explain(run, Question(old, new, cases, metric, may_be_large), culprit)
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
    stored = Store(run.rows_home).records(Explanation, run.study.name, run_id=run.id)
    return list({(each.anywhere, each.finding): each for each in stored}.values())


def comparisons_of(run: Run) -> list[Question]:
    asked = ExplainRequest.model_validate(
        {name: run.request[name] for name in ("threads", "metric") if name in run.request}
    )
    jobs = [job for job in plan(run) if job.placement.threads in asked.threads or not asked.threads]
    if not jobs and asked.threads:
        counts = " or ".join(map(str, sorted(asked.threads)))
        raise InputError(f"study {run.study.name} has no case on {counts} threads; see its matrix")

    def against(job: PlannedJob, old: Setting) -> Question:
        return Question(old, Setting(run.commit, job.placement), job.cases, asked.metric)

    if run.base_variant:
        return [against(j, Setting(run.commit, j.placement.under(run.base_variant))) for j in jobs]
    if run.base:
        return [against(job, Setting(run.base, job.placement)) for job in jobs]
    axes = {
        name: sorted(set(counts))
        for name, counts in (("nodes", run.nodes), ("threads", asked.threads))
    }
    axes = {name: counts for name, counts in axes.items() if counts[1:]}
    least: dict[str, Any] = {name: counts[0] for name, counts in axes.items()}
    planned = {job.placement: job for job in jobs}
    comparisons = []
    for job in jobs:
        smaller = planned.get(replace(job.placement, **least))
        if smaller and smaller is not job:
            shared = PlannedJob(job.placement, tuple(c for c in job.cases if c in smaller.cases))
            comparisons += [against(shared, Setting(run.commit, smaller.placement))]
    if not any(each.cases for each in comparisons):
        both = ", and on ".join(f"{' and '.join(map(str, axes[name]))} {name}" for name in axes)
        raise InputError(f"study {run.study.name} has no case that runs on both {both}")
    return [each for each in comparisons if each.cases]


def _explain(
    run: Run, question: Question, culprit: Culprit | None = None, share: float = 1.0
) -> Work:
    store, study, explainer = Store(run.rows_home), run.study.name, Explainer(run, question)
    profiled = yield from profile(
        run, question, share, explainer.is_in_doubt, explainer.is_worth_counting
    )
    if culprit:  # A script's launch measures all its functions, not only the one in question.
        profiled = [c for c in profiled if c.row.benchmark == culprit.verdict.benchmark] or profiled
    for case in profiled:
        explanation, stacks = explainer.rows_of(case, culprit.finding if culprit else None)
        store.append(study, explanation.id, stacks)
        store.append(study, explanation.id, [explanation])
        if explanation.finding and explanation.ratio is not None:
            add_to_finding(run, explanation)
