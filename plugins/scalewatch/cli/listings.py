"""What `status` and `findings` print."""

from collections.abc import Iterator, Sequence

from scalewatch.model.placement import counted
from scalewatch.model.records import Finding
from scalewatch.model.wording import short
from scalewatch.results.finding_words import blame_lines, headline
from scalewatch.results.study import StudyResults
from scalewatch.workflow.see.status import HomeStatus, UnfinishedRun


def status_lines(status: HomeStatus) -> Iterator[str]:
    for run in status.runs:
        yield from _run_lines(run)
    if not status.runs:
        yield "No run is under way."
    for each in status.studies:
        spent = _spent(each.node_hours_this_week, each.per_week)
        findings = counted(each.open_findings, "open finding")
        yield f"{each.study}: {spent} in the last 7 days, {findings}"


def _run_lines(run: UnfinishedRun) -> Iterator[str]:
    at = f" at {short(run.commit)}" if run.commit else ""
    yield f"{run.study}: {run.run_id}{at}, since {run.started_at:%Y-%m-%d %H:%M} UTC"
    for job in run.jobs:
        known_as = f" (job {job.scheduler_id})" if job.scheduler_id else ""
        reason = f" ({job.reason})" if job.reason else ""
        yield f"  {job.title}{known_as}: {job.state}{reason}, {job.progress}"
    if not run.jobs:
        yield "  No job is active: it is between two stages, or was interrupted and can be resumed."
    if run.not_started:
        yield f"  Not started: {'; '.join(run.not_started)}"
    if run.backfill:
        yield f"  Backfill: {run.backfill}"
    yield f"  {counted(run.jobs_ended, 'job')} ended, for {_spent(run.node_hours, run.per_run)}"
    yield ""


def _spent(node_hours: float, cap: float | None) -> str:
    return f"{node_hours:.3g}{f' of {cap:g}' if cap else ''} node-hours"


def finding_lines(results: StudyResults, findings: Sequence[Finding]) -> Iterator[str]:
    if not findings:
        yield f"Study {results.name} has no open finding" + (
            "." if results.runs else ", and no run."
        )
    for each in findings:
        yield f"{each.id}  {headline(each)}"
        where = blame_lines(each, lambda commit: f"{short(commit)} {results.subject(commit)}")
        for line in [*where, f"on {'; '.join(each.placements)}", each.explanation, each.reason]:
            if line:
                yield f"{'':{len(each.id)}}  {line}"
