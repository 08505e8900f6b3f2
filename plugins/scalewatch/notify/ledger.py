"""What each channel has been told."""

from datetime import UTC, datetime, timedelta

from scalewatch.model.names import digest
from scalewatch.model.records import Delivery, Finding
from scalewatch.results.finding_words import CLOSED
from scalewatch.store.store import Store

NEWS_FOR = timedelta(days=14)
"""After this, only open findings are still sent. So a new channel gets no old news."""

_QUEUE = "queue"


class Ledger:
    """What a study's channels have been told.

    A `Delivery` row's message is a topic and a version. A topic's latest row counts.
    """

    def __init__(self, store: Store, study: str) -> None:
        self._store, self._study = store, study
        self._rows = store.records(Delivery, study)
        self._versions = {
            (row.channel, row.message.rpartition(" ")[0]): row.message.rpartition(" ")[2]
            for row in self._rows
        }

    def version(self, channel: str, topic: str) -> str | None:
        return self._versions.get((channel, topic))

    def record(self, channel: str, versions: dict[str, str]) -> None:
        now = datetime.now(UTC)
        rows = [
            Delivery(
                study=self._study, message=f"{topic} {version}", channel=channel, delivered_at=now
            )
            for topic, version in versions.items()
        ]
        self._store.append(self._study, f"delivery-{len(self._rows)}-{now.isoformat()}", rows)
        self._rows += rows
        self._versions |= {(channel, topic): version for topic, version in versions.items()}

    def is_news(self, channel: str, finding: Finding) -> bool:
        topic, version = finding_entry(finding)
        recent = finding.state == "open" or datetime.now(UTC) - finding.recorded_at < NEWS_FOR
        return recent and self.version(channel, topic) != version

    def knows_as_open(self, channel: str, finding: Finding) -> bool:
        return (self.version(channel, finding_entry(finding)[0]) or "").startswith("open:")

    def queue(self, run_id: str) -> None:
        """Notes that a run has ended and is due its commit status, which no other row says."""
        self.record(_QUEUE, {run_topic(run_id): datetime.now(UTC).isoformat()})

    def queued(self, run_id: str) -> str | None:
        """Returns when a run was queued, as the version to record once a channel is told."""
        return self.version(_QUEUE, run_topic(run_id))

    def is_owed(self, channel: str, run_id: str) -> bool:
        queued = self.queued(run_id)
        if not queued or datetime.now(UTC) - datetime.fromisoformat(queued) > NEWS_FOR:
            return False
        return self.version(channel, run_topic(run_id)) != queued


def run_topic(run_id: str) -> str:
    return f"run {run_id}"


def finding_entry(finding: Finding) -> tuple[str, str]:
    """Returns a finding's topic and its version, which changes with what is known of it."""
    closed = finding.state in CLOSED
    culprits = "gradual" if finding.gradual else digest(finding.culprits)  # It is told once.
    version = finding.state if closed else f"{finding.state}:{culprits}"
    version += ":within" if finding.within != "[]" and not closed else ""
    version += ":explained" if finding.explanation and not closed else ""
    return f"finding {finding.id}", version
