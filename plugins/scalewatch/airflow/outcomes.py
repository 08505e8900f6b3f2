"""What a run's task logs say about its plan and its result."""

from scalewatch.model.placement import counted
from scalewatch.model.wording import short
from scalewatch.workflow.runs.run import Run


def backfill_plan(run: Run) -> str:
    from scalewatch.workflow.backfill.steps import Backfill

    planned = Backfill.of(run)
    lines = [
        f"{short(job.commits[0])} to {short(job.commits[-1])} on {job.placement.label}"
        for job in planned.jobs
    ]
    size = f"{counted(len(planned.commits), 'commit')}, {counted(len(planned.jobs), 'job')}"
    guess = ", by a guess" if planned.guessed else ""
    return "\n".join(
        [*lines, f"{size}, about {planned.node_hours:.2g} node-hours{guess}", planned.outlook]
    )


def outcome(run: Run) -> str:
    from scalewatch.notify.message import run_markdown
    from scalewatch.store.store import Store
    from scalewatch.workflow.backfill.account import account_of
    from scalewatch.workflow.backfill.ends import ends_of
    from scalewatch.workflow.explain.steps import explanations_of
    from scalewatch.workflow.jobs.budget import why_stopped

    if run.trial:
        return _trial(run)
    if run.kind == "bisect":
        return _bisection(run)
    if run.kind == "explain":
        sentences = [each.summary for each in explanations_of(run)]
        return "\n".join(filter(None, [*sentences, why_stopped(run)]))
    if run.base_variant:
        return _variants(run)
    if run.kind == "tune":
        return _tuning(run)
    if run.kind == "backfill":
        closing = why_stopped(run) or "The backfill is complete"
        return "\n".join([*map(str, ends_of(run)), *account_of(run), closing])
    return run_markdown(Store(run.home), run.study, run.id)


def problems(run: Run) -> list[str]:
    """Lists what `bisect` and `explain` exit with 3 for. Other runs' failures are in their rows."""
    from scalewatch.model.exit_codes import CASE_FAILED
    from scalewatch.workflow.bisect.steps import Bisection
    from scalewatch.workflow.explain.steps import explanations_of

    if run.kind == "explain":
        return [each.summary for each in explanations_of(run) if each.ratio is None]
    found = Bisection.of(run) if run.kind == "bisect" else None
    return [found.note] if found and found.exit_code == CASE_FAILED else []


def _trial(run: Run) -> str:
    from scalewatch.workflow.measure.trial import CLOSING_WORDS, figures_of

    lines = [f"{case} on {at}: {metric} {value}" for case, at, metric, value in figures_of(run)]
    return "\n".join([*lines, CLOSING_WORDS])


def _bisection(run: Run) -> str:
    from scalewatch.workflow.bisect.account import account_of
    from scalewatch.workflow.bisect.steps import Bisection

    return "\n".join(line for line, _ in account_of(run, Bisection.of(run)))


def _variants(run: Run) -> str:
    from scalewatch.model import wording
    from scalewatch.results.study import StudyResults
    from scalewatch.store.store import Store
    from scalewatch.workflow.variants.account import method

    ended = StudyResults(Store(run.home), run.study).of_run(run.id)
    lines = [
        f"{each.case_label} on {each.placement.label}: {each.metric} "
        f"{wording.size(each.ratio, each.low, each.high)}, {each.outcome}"
        for each in ended.verdicts
    ]
    return "\n".join([*method(run, ended), *lines])


def _tuning(run: Run) -> str:
    from scalewatch.model.records import TuneAnswer
    from scalewatch.store.store import Store

    answers = Store(run.home).records(TuneAnswer, run.study.name, run_id=run.id)
    return "\n".join(f"{each.answer}: {each.params or each.note}" for each in answers)
