"""Each case's figure of merit at both ends of a backfill's range, whichever run measured it."""

from dataclasses import dataclass

from scalewatch.model import wording
from scalewatch.model.series import SERIES_KEY, Series, natural_order
from scalewatch.results.metrics import primary_of
from scalewatch.results.points import POINT_COLUMNS, group_numbers, points, series_of
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.workflow.backfill.steps import Backfill
from scalewatch.workflow.runs.run import Run


@dataclass(frozen=True)
class Ends:
    series: Series
    commits: int
    first: str
    last: str
    difference: str
    """Empty where there is one commit, or the first value is not positive."""

    def __str__(self) -> str:
        case = f"{self.series.case_label} on {self.series.placement.label}"
        ends = f"from {self.first} to {self.last}" if self.commits > 1 else self.first
        difference = f" ({self.difference})" if self.difference else ""
        return f"{case}: {self.series.metric} {ends}{difference}"


def ends_of(run: Run) -> list[Ends]:
    rows = Timeline(Store(run.home), run.study).history([*POINT_COLUMNS, "unit"])
    rows = rows[rows["commit"].isin(_commits(run)) & rows["value"].notna()]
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
        found.append(Ends(series_of(first.to_dict()), len(own), old, new, difference))
    return sorted(found, key=lambda each: natural_order(each.series))


def _commits(run: Run) -> list[str]:
    if not run.files.backfill_plan.exists():  # Airflow's own backfill has a run for each date.
        return [run.commit or ""]
    planned = Backfill.of(run)
    return planned.searched or planned.commits
