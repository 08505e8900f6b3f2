"""Recording that a slowdown or a failure is intended."""

from dataclasses import replace
from datetime import UTC, datetime

from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.model.records import Finding
from scalewatch.model.series import declared_name
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.study.study import Study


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
            and benchmark in (None, each.benchmark, declared_name(each.benchmark or ""))
        ]
        if not chosen:
            listed = [f"{each.id} ({each.benchmark or each.kind})" for each in still_open]
            others = f" that matches; the open ones are {', '.join(listed)}" if listed else ""
            raise InputError(f"study {study} has no open finding{others}")
        store.append(study, digest(chosen), chosen)
    return chosen
