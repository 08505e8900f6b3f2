"""How a run ended."""

from dataclasses import dataclass

from scalewatch.model.exit_codes import CASE_FAILED, REGRESSION
from scalewatch.model.records import Finding, Measurement, VerdictRecord
from scalewatch.results.findings import current_findings
from scalewatch.store.store import Store
from scalewatch.workflow.jobs.budget import spent_by
from scalewatch.workflow.jobs.results import NOT_LAUNCHED
from scalewatch.workflow.measure.collect import measured
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class Summary:
    failures: list[Measurement]
    skipped: list[Measurement]
    """Cases, not sensors. One row stands for all the launches of a case at a commit."""
    verdicts: list[VerdictRecord]
    findings: list[Finding]
    """Those that this run found, confirmed again or closed."""
    still_open: list[Finding]
    node_hours: float

    @property
    def missing(self) -> list[str]:
        return [
            f"{row.case_label} on {row.placement.label}: {row.status}: {row.error}"
            for row in self.failures
        ]

    @property
    def exit_code(self) -> int:
        behind = {each.finding for each in self.verdicts if each.outcome == "regressed"}
        if any(each.id in behind and each.state != "accepted" for each in self.findings):
            return REGRESSION
        return CASE_FAILED if self.failures else 0


def finish(run: Run) -> Summary:
    store, study = Store(run.home), run.study.name
    if run.kind in ("history", "compare", "pull_request"):
        rows = measured(run)
    else:  # Bisection and tuning expect some launches to fail.
        rows = store.records(Measurement, study, run_id=run.id) if run.kind == "backfill" else []
    unmeasured = {(row.series, row.commit): row for row in rows if row.status != "ok"}.values()
    latest = {each.series: each for each in store.records(VerdictRecord, study, run_id=run.id)}
    findings = current_findings(store, study)
    named = {each.finding for each in latest.values()}
    own = [
        each
        for each in findings
        if each.id in named or (each.state == "recovered" and each.recorded_at > run.started_at)
    ]
    run.mark_finished()
    return Summary(
        failures=[row for row in unmeasured if _is_failure(run, row)],
        skipped=[row for row in unmeasured if row.metric == "time" and not _is_failure(run, row)],
        verdicts=list(latest.values()),
        findings=own,
        still_open=[each for each in findings if each.state == "open" and each not in own],
        node_hours=spent_by(run),
    )


def _is_failure(run: Run, row: Measurement) -> bool:
    if row.status != "skipped":
        return True
    device_missing = row.testbed is None and not (row.error or "").startswith(NOT_LAUNCHED)
    return device_missing and row.device in run.study.required_devices
