"""The one line that stands beside a commit on a forge."""

from dataclasses import dataclass
from typing import Literal

from scalewatch.model.placement import counted
from scalewatch.model.records import Finding, RunRecord
from scalewatch.model.wording import short
from scalewatch.notify.message import (
    outcome,
    run_url,
    verdict_sentence,
    worst_first,
)
from scalewatch.results.causes import is_failure
from scalewatch.results.finding_words import headline, suspects
from scalewatch.results.findings import ALERTS, is_alert
from scalewatch.results.study import StudyResults


@dataclass(frozen=True)
class CommitStatus:
    commit: str
    context: str
    """A later status of the same context replaces this one."""
    state: Literal["success", "failure", "error"]
    """`error`: there is no verdict on some of the cases."""
    description: str
    url: str | None
    pull_request: int | None = None
    code_failed: bool = False
    """An `error` is the doing of a benchmark or the build, and not only of the cluster."""


def run_status(results: StudyResults, run: RunRecord, commit: str) -> CommitStatus:
    """Gives a commit its status by that run alone."""
    ended = results.of_run(run.run_id)
    findings = ended.findings
    context = _context(results) + ("/compare" if run.kind == "compare" else "")
    url = run_url(results.study, run.run_id)
    if alerts := [finding for finding in findings if is_alert(finding)]:
        text = _blame(alerts, commit)
        return CommitStatus(commit, context, "failure", text, url, run.pull_request)
    summary = outcome(ended, findings)
    text = f"{summary[0].upper()}{summary[1:]}. {verdict_sentence(ended)}"
    state: Literal["error", "success"] = "error" if ended.gap else "success"
    code_failed = any(is_failure(row.status, row.cause) for row in ended.failures)
    return CommitStatus(commit, context, state, text, url, run.pull_request, code_failed)


def conflict_status(results: StudyResults, head: str, pull_request: int) -> CommitStatus:
    text = "Merge conflict with the base branch; nothing was measured"
    return CommitStatus(head, _context(results), "error", text, None, pull_request)


def branch_status(results: StudyResults, commit: str, run: RunRecord | None) -> CommitStatus | None:
    """Gives a commit its status by the findings that point at it, or else by its latest run.

    The nightly run that measures a bad commit again finds nothing new, and must not clear it.
    """
    findings = [each for each in results.branch_findings if commit in marked_commits(each)]
    # A mend in a later commit does not make this one good.
    standing = [
        finding
        for finding in findings
        if finding.state not in ("accepted", "retired") and finding.closed_by != commit
    ]
    if standing:
        url = run_url(results.study, standing[0].run_id)
        return CommitStatus(commit, _context(results), "failure", _blame(standing, commit), url)
    if run:
        return run_status(results, run, commit)
    if findings:
        url = run_url(results.study, findings[0].run_id)
        return CommitStatus(commit, _context(results), "success", headline(findings[0]), url)
    return None


def marked_commits(finding: Finding) -> list[str]:
    """Lists where an alert was first seen, and its culprit once that is known."""
    if finding.kind not in ALERTS:
        return []
    return [commit for commit in dict.fromkeys([finding.commit, *finding.named]) if commit]


def _context(results: StudyResults) -> str:
    return f"scalewatch/{results.study.name}"


def _blame(findings: list[Finding], commit: str) -> str:
    worst, *others = worst_first(findings)
    text = headline(worst)
    if worst.closed_by:
        text += f", mended in {short(worst.closed_by)}"
    elif len(worst.culprits) > 1:
        text += f", by {suspects(worst)}"
    elif worst.culprits and worst.culprits[0] != commit:
        text += f", by {short(worst.culprits[0])}"
    return text + (f"; {counted(len(others), 'further finding')}" if others else "")
