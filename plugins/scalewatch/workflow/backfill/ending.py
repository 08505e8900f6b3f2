"""How a backfill ends."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scalewatch.model import wording
from scalewatch.model.series import SERIES_KEY, natural_order
from scalewatch.results.checks import confirmation_of
from scalewatch.results.metrics import primary_of
from scalewatch.results.points import POINT_COLUMNS, group_numbers, points, series_of
from scalewatch.results.study import StudyResults
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.workflow.backfill.stages import Backfill
from scalewatch.workflow.jobs.budget import why_stopped
from scalewatch.workflow.measure.summary import results_of_run, summary
from scalewatch.workflow.runs.ending import Ending, Table
from scalewatch.workflow.runs.run import Run

_MOST_CHANGES = 20


def of_range(run: Run) -> Ending:
    planned = Backfill.of(run)
    return _ending(run, planned.searched or planned.commits, had_work=bool(planned.jobs))


def of_date(run: Run) -> Ending:
    return _ending(run, [run.commit or ""], had_work=True)


def _ending(run: Run, commits: Sequence[str], *, had_work: bool) -> Ending:
    ended = summary(run, results_of_run(run), had_work=had_work)
    header = ["Case", "Placement", "Metric", "Commits", "First", "Last", "Difference"]
    lines = [Table(header, _ends(run, commits), text_columns=3), *_changes(run), *ended.lines]
    if stopped := why_stopped(run):
        lines.append(f"The backfill {stopped}. The same command goes on from there.")
    return replace(ended, lines=lines)


def _ends(run: Run, commits: Sequence[str]) -> list[list[str]]:
    """Gives each case's figure of merit at both ends of the range, whichever run measured it."""
    rows = Timeline(Store(run.home), run.study).history([*POINT_COLUMNS, "unit"])
    rows = rows[rows["commit"].isin(commits) & rows["value"].notna()]
    primary = {name: primary_of(run.study, name) for name in rows["benchmark"].unique()}
    rows = rows[rows["metric"] == rows["benchmark"].map(primary)]
    if rows.empty:
        return []
    table, found = points(rows), []
    for _, own in table.sort_values("position").groupby(
        dict(zip(table.index, group_numbers(table, SERIES_KEY), strict=True))
    ):
        first, last = own.iloc[0], own.iloc[-1]
        old, new = (
            f"{wording.value(p['value'], p['unit'])} at {wording.short(p['commit'])}"
            for p in (first, last)
        )
        has_ratio = len(own) > 1 and first["value"] > 0
        difference = wording.change(last["value"] / first["value"]) if has_ratio else ""
        series = series_of(first.to_dict())
        names = [series.case_label, series.placement.label, series.metric]
        found.append((natural_order(series), [*names, str(len(own)), old, new, difference]))
    return [cells for _, cells in sorted(found)]


def _changes(run: Run) -> list[str]:
    """Says which changes were put to the test, and which of them held."""
    results = StudyResults(Store(run.home), run.study)
    checks = list(
        {
            (c.series, c.base, c.commit): c for c in results.change_checks if c.run_id == run.id
        }.values()
    )
    confirmed = [each for each in checks if confirmation_of(each) == "confirmed"]
    lines = []
    for each in confirmed[:_MOST_CHANGES]:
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
