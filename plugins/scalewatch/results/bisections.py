"""What each bisection found, and the figures that it measured on the way."""

from dataclasses import dataclass, replace

import pyarrow.compute as pc

from scalewatch.analysis.verdicts import noise
from scalewatch.model.records import BisectionRecord, RunRecord
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.results.history import History
from scalewatch.results.metrics import Policy, policy_of
from scalewatch.results.points import group_numbers, series_of
from scalewatch.results.study import StudyResults


@dataclass(frozen=True)
class BisectedSeries:
    series: Series
    unit: str
    better: str
    noise: float | None
    """That of the bisection's own launches."""
    policy: Policy
    values: dict[str, float]
    """The median by commit. For an end of the range that it did not launch, the history's point."""


def endings_of(results: StudyResults) -> dict[str, BisectionRecord]:
    """Returns how the bisections ended, by run. The first release kept that only in findings."""
    derived = {
        run.run_id: BisectionRecord(
            study=results.name,
            run_id=run.run_id,
            culprits=finding.culprits,
            good_commit=finding.good_commit,
            benchmark=finding.benchmark,
            metric=finding.metric,
            ratio=finding.ratio,
        )
        for run in results.runs.values()
        if run.kind == "bisect"
        for finding in results.findings
        if results.concerns(finding, run) and len(finding.culprits) == 1
    }
    today = results.timeline.renames.benchmark
    stored = [
        replace(each, benchmark=each.benchmark and today(each.benchmark))
        for each in results.store.records(BisectionRecord, results.name)
    ]
    endings = derived | {record.run_id: record for record in stored}
    return {run_id: _unless_discarded(results, ending) for run_id, ending in endings.items()}


def _unless_discarded(results: StudyResults, ending: BisectionRecord) -> BisectionRecord:
    """Takes the blame out of a bisection whose launches, or whose alert, were discarded since."""
    of_runs, run = results.timeline.discards.of_runs, results.runs.get(ending.run_id)
    if not of_runs or not run:
        return ending
    discards = of_runs.get(run.run_id, [])
    if not any(results.concerns(finding, run) for finding in results.findings):
        discards = discards + [
            discard
            for other in results.runs.values()
            if (other.kind, other.commit) == ("history", run.commit)
            for discard in of_runs.get(other.run_id, ())
            if discard.recorded_at > run.started_at
        ]
    if not discards:
        return ending
    note = f"What it rested on was discarded as {discards[0].id}: {discards[0].reason}"
    return BisectionRecord(study=ending.study, run_id=ending.run_id, note=note)


def bisected_series(
    results: StudyResults, history: History, run: RunRecord
) -> list[BisectedSeries]:
    measured = (pc.field("run_id") == run.run_id) & pc.field("value").is_valid()
    columns = [*SERIES_KEY, "commit", "value", "unit", "better"]
    rows = results.timeline.counted(columns, measured).to_pandas()
    if run.base and run.commit:  # Not what it launched inside a culprit.
        rows = rows[rows["commit"].isin([run.base, *results.timeline.ancestry.parents])]
    found = []
    for _, own in rows.groupby(group_numbers(rows, SERIES_KEY)):
        last, by_commit = own.tail(1).to_dict("records")[0], own.groupby("commit")["value"]
        series = series_of(last)
        policy = policy_of(results.study, series)
        scatter = noise(own["value"] / by_commit.transform("median"))
        values = _at_ends(history, series, run) | by_commit.median().to_dict()
        better = policy.better or last["better"]
        found.append(BisectedSeries(series, last["unit"], better, scatter, policy, values))
    return found


def _at_ends(history: History, series: Series, run: RunRecord) -> dict[str, float]:
    return {
        commit: float(line.values[index])
        for line in history.benchmarks.get(series.benchmark, ())
        if line.series == series
        for commit in (run.base, run.commit)
        if commit is not None and commit in history.slot_of
        if (index := line.index_at(history.slot_of[commit])) is not None
    }
