"""The present state of each finding."""

from scalewatch.model.records import Finding
from scalewatch.store.store import Store


def current_findings(store: Store, study: str) -> list[Finding]:
    """The row of each id that was appended last, in the order in which they were found."""
    return list({finding.id: finding for finding in store.records(Finding, study)}.values())
