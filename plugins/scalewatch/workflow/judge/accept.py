"""Recording that a slowdown or a failure is intended."""

import logging
from dataclasses import replace
from datetime import UTC, datetime

from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.model.records import Finding
from scalewatch.notify.delivery import deliver
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.study import Study

log = logging.getLogger(__name__)


def accept_and_tell(
    home: Home, study: Study, reason: str, *, what: str | None, benchmark: str | None = None
) -> list[str]:
    """Accepts findings, updates their messages, and returns a line for each."""
    accepted = accept(home, study, reason, what=what, benchmark=benchmark)
    try:
        for run_id in {finding.run_id for finding in accepted} if study.notify else ():
            deliver(Store(home), study, run_id)
    except ScalewatchError as error:  # A later delivery sends it.
        log.warning("%s", error)
    lines = []
    for finding in accepted:
        subject = f" of {finding.benchmark} ({finding.metric})" if finding.benchmark else ""
        lines.append(f"Accepted {finding.id}: the {finding.kind.replace('_', ' ')}{subject}.")
    return lines


def accept(
    home: Home,
    definition: Study,
    reason: str,
    *,
    what: str | None = None,
    benchmark: str | None = None,
) -> list[Finding]:
    """Closes the open findings that have this id or commit, or all of them."""
    if not reason.strip():
        raise InputError("give a reason: it is what the next reader of the report sees")
    store, study = Store(home), definition.name
    with store.lock(study):
        results = StudyResults(store, definition)
        still_open = results.open_findings
        if what and (named := results.finding(what)):
            what = named.id
        elif what and definition.source:
            what = Mirror(home, definition.source).resolve(what)
        chosen = [
            replace(each, state="accepted", reason=reason, recorded_at=datetime.now(UTC))
            for each in still_open
            if what in (None, each.id, each.commit, *each.culprits)
            and benchmark
            in (None, each.benchmark, results.study.declared_name(each.benchmark or ""))
        ]
        if not chosen:
            listed = [f"{each.id} ({each.benchmark or each.kind})" for each in still_open]
            others = f" that matches; the open ones are {', '.join(listed)}" if listed else ""
            raise InputError(f"study {study} has no open finding{others}")
        store.append(study, digest(chosen), chosen)
    return chosen
