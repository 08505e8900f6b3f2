"""Bringing a forge's commit statuses and comments up to date with the store."""

import logging
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial

from scalewatch.history.merges import MergeConflictError
from scalewatch.model.names import digest
from scalewatch.model.records import Finding, RunRecord
from scalewatch.notify.faults import MessageRefusedError, UndeliverableError, with_retries
from scalewatch.notify.forges import ForgeApi
from scalewatch.notify.ledger import Ledger, finding_entry, run_topic
from scalewatch.notify.markup import Markdown
from scalewatch.notify.message import MARKDOWN_LIMIT, findings_message, run_message
from scalewatch.notify.status import (
    CommitStatus,
    branch_status,
    conflict_status,
    marked_commits,
    run_status,
)
from scalewatch.results.findings import ALERTS
from scalewatch.results.runs import COMPARISONS
from scalewatch.results.study import StudyResults

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ForgeUpdates:
    results: StudyResults
    ledger: Ledger
    channel: str
    api: ForgeApi

    def send(self) -> None:
        """Sends each update. One that is refused does not hold up the others."""
        refusals = []
        for topic, version, update in self._owed():
            try:
                update()
            except MessageRefusedError as error:
                if error.status == 401:
                    raise
                refusals.append(error)
            else:
                self.ledger.record(self.channel, {topic: version})
        if refusals:
            raise refusals[0]

    def tell_of_conflict(self, number: int, conflict: MergeConflictError) -> None:
        """Replaces a pull request's result, since it could not be merged for measuring."""
        markup, name = Markdown(), self.results.study.name
        title = markup.heading(f"{markup.literal(name)}: merge conflict", 1)
        self._comment(number, f"{title}\n\n{conflict.explanation(markup.literal)}.\n")
        self._set(conflict_status(self.results, conflict.head, number))

    def _owed(self) -> list[tuple[str, str, Callable[[], None]]]:
        owed: list[tuple[str, str, Callable[[], None]]] = [
            (run_topic(run_id), str(self.ledger.queued(run_id)), partial(self._tell_of_run, run))
            for run_id, run in self.results.runs.items()
            if self.ledger.is_owed(self.channel, run_id)
        ]
        return owed + [
            (*finding_entry(finding), partial(self._tell_of_finding, finding))
            for finding in self.results.branch_findings
            if finding.kind in ALERTS and self.ledger.is_news(self.channel, finding)
        ]

    def _tell_of_run(self, run: RunRecord) -> None:
        if not run.commit:
            return
        if run.kind == "history":
            self._mark_branch_commit(run.commit)
        elif run.kind in COMPARISONS and not run.compared_variants:  # Those judge no commit.
            # The run of an earlier head can end after that of a later one.
            if number := run.pull_request:
                newest = self._newest(lambda other: other.pull_request == number) or run
                self._comment(number, run_message(self.results, newest.run_id))
            self._set(run_status(self.results, run, run.pull_request_head or run.commit))

    def _tell_of_finding(self, finding: Finding) -> None:
        for commit in marked_commits(finding):
            self._mark_branch_commit(commit)
        for number in filter(None, dict.fromkeys(map(self._pull_request_of, finding.named))):
            findings = [
                other
                for other in self.results.branch_findings
                if other.kind in ALERTS and number in map(self._known_pull_request, other.named)
            ]
            markup = Markdown()
            study = markup.literal(self.results.study.name)
            title = markup.heading(f"{study}: found after the merge", 1)
            body = findings_message(self.results, findings, markup, MARKDOWN_LIMIT)
            self._comment(number, f"{title}\n\n{body}\n")

    def _pull_request_of(self, commit: str) -> int | None:
        if self._known_pull_request(commit) is None:
            try:
                number = with_retries(partial(self.api.merged_pull_request, commit))
            except UndeliverableError:
                number = None
            self.ledger.record(self.channel, {f"origin {commit}": str(number or 0)})
        return self._known_pull_request(commit)

    def _known_pull_request(self, commit: str) -> int | None:
        """Returns the commit's pull request if known, and zero if it was pushed directly."""
        number = self.ledger.version(self.channel, f"origin {commit}")
        return None if number is None else int(number)

    def _mark_branch_commit(self, commit: str) -> None:
        run = self._newest(lambda run: run.kind == "history" and run.commit == commit)
        if status := branch_status(self.results, commit, run):
            self._set(status)

    def _newest(self, wanted: Callable[[RunRecord], bool]) -> RunRecord | None:
        """Finds the newest wanted run among those that have ended."""
        runs = reversed(self.results.runs.values())
        return next((run for run in runs if wanted(run) and self.ledger.queued(run.run_id)), None)

    def _set(self, status: CommitStatus) -> None:
        topic = f"status {status.context} {status.commit}"
        self._write(topic, digest(astuple(status)), partial(self.api.set_status, status))

    def _comment(self, number: int, body: str) -> None:
        marker = f"<!-- scalewatch {digest(self.results.study.name)} -->"
        write = partial(self.api.write_comment, number, marker, body)
        self._write(f"comment {number}", digest(body), write)

    def _write(self, topic: str, version: str, write: Callable[[], None]) -> None:
        if self.ledger.version(self.channel, topic) == version:
            return
        try:
            with_retries(write)
        except UndeliverableError as error:
            log.warning("Left out on %s: %s", self.channel, error)
        else:
            self.ledger.record(self.channel, {topic: version})
