"""The kinds of run by name, and what the rest of the workflow may ask of one."""

from dataclasses import dataclass

from scalewatch.model.records import Purpose, RunKind

KINDS = {
    "history": "scalewatch.workflow.judge.kind.HISTORY",
    "pull_request": "scalewatch.workflow.judge.kind.PULL_REQUEST",
    "compare": "scalewatch.workflow.judge.kind.COMPARE",
    "trial": "scalewatch.workflow.measure.kind.TRIAL",
    "measure": "scalewatch.workflow.measure.kind.MEASURE_ONLY",
    "variants": "scalewatch.workflow.variants.kind.VARIANTS",
    "backfill": "scalewatch.workflow.backfill.kind.BACKFILL",
    "past_date": "scalewatch.workflow.backfill.kind.PAST_DATE",
    "bisect": "scalewatch.workflow.bisect.kind.BISECT",
    "explain": "scalewatch.workflow.explain.kind.EXPLAIN",
    "size": "scalewatch.workflow.size.kind.SIZE",
    "tune": "scalewatch.workflow.tune.kind.TUNE",
}
"""Where each `Kind` is defined. Such a module must import quickly, as every task loads it."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    stored_as: RunKind
    """Its kind in the store."""
    purpose: Purpose
    """That of the launches in its plan."""
    is_stored: bool = True
    """If not, its rows stay in its own folder, and no report is written."""
    takes_working_tree: bool = False
    """It may be given `.` for a commit. Such a run is not stored, and tells nobody."""
    notifies: bool = False
    explains_culprits: bool = False
    bisects_findings: bool = False
    """Unattended, it has the findings that its last stage returns bisected."""
    replaces_site: bool = True
    """Its report may take the place of a published one."""
    follows_plan: bool = False
    """Its jobs are known beforehand, and keep their turn on the cluster, since somebody waits."""
    starts_small: bool = False
    """Its first job has the fewest pairs that can show a series to be unchanged."""
    is_background: bool = False
    """Its jobs give way to others, are cut to `backfill_job_time`, and all count for the budget."""
