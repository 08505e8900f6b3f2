"""The present state of each finding."""

from scalewatch.model.records import Finding
from scalewatch.results.discards import Discards
from scalewatch.results.renames import Renames
from scalewatch.results.timeline import latest_definition
from scalewatch.store.schemas import from_table
from scalewatch.store.store import Store

ALERTS = ("regression", "failure", "build_failure")
"""The kinds that stay open until they are mended or accepted."""


def current_findings(store: Store, study: str, renames: Renames | None = None) -> list[Finding]:
    """Returns each id's last row under today's names, in the order in which they were found."""
    table = store.table(Finding, study)
    if table.num_rows:
        table = (renames or Renames.of(latest_definition(store, study), {})).apply(table)
    rows = Discards.load(store, study).standing(from_table(Finding, table))
    return list({finding.id: finding for finding in rows}.values())


def is_alert(finding: Finding) -> bool:
    return finding.kind in ALERTS and finding.state in ("open", "noted")
