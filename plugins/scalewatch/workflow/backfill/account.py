"""What a backfill says of the changes that it put to the test."""

from collections import Counter

from scalewatch.model import wording
from scalewatch.results.checks import confirmation_of
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.runs.run import Run

_MOST_LISTED = 20


def account_of(run: Run) -> list[str]:
    results = StudyResults(Store(run.home), run.study)
    checks = list(
        {
            (c.series, c.base, c.commit): c for c in results.change_checks if c.run_id == run.id
        }.values()
    )
    confirmed = [each for each in checks if confirmation_of(each) == "confirmed"]
    lines = []
    for each in confirmed[:_MOST_LISTED]:
        base, commit = each.base or "", each.commit or ""
        where = f"between {wording.short(base)} and {wording.short(commit)}"
        if results.timeline.ancestry.parents.get(commit) == base:
            where = f"at {wording.short(commit)} {results.subject(commit)}"
        size = wording.size(each.ratio, each.low, each.high)
        case = f"{each.case_label} on {each.placement.label}"
        lines.append(f"Confirmed: {case}: {each.metric} {size} {where}")
    if counts := Counter(map(confirmation_of, checks)):
        parts = ", ".join(f"{count:,} {word}" for word, count in counts.most_common())
        lines.append(f"Changes put to paired launches: {parts}.")
    if run.files.blind_spots.exists():
        lines.append(run.files.blind_spots.read_text())
    return lines
