"""What a backfill's later phases start from. Their own launches must not change it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from pydantic import TypeAdapter

from scalewatch.model.series import SERIES_KEY, Better, Case, Series
from scalewatch.probe.asv_names import is_among, is_asv_name
from scalewatch.probe.files import write_atomically
from scalewatch.results.metrics import policy_of
from scalewatch.results.points import POINT_COLUMNS, group_numbers, points, series_of
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from scalewatch.workflow.runs.plan import plan
from scalewatch.workflow.runs.run import Run

Item = TypeVar("Item")


@dataclass(frozen=True)
class Measured:
    """A series of a planned case, with its points that have a value, oldest first."""

    series: Series
    case: str
    better: Better
    commits: list[str]
    positions: list[int]
    values: list[float]


def read_once(
    run: Run, phase: str, kind: type[Item], read: Callable[[StudyResults], list[Item]]
) -> list[Item]:
    """Reads the store for a phase, and gives a restarted stage the same answer."""
    file = run.files.backfill_stage(phase, run.generation)
    adapter: TypeAdapter[list[Item]] = TypeAdapter(list[kind])  # type: ignore[valid-type]
    if not file.exists():
        write_atomically(file, adapter.dump_json(read(StudyResults(Store(run.home), run.study))))
    return adapter.validate_json(file.read_bytes())


def measured_series(
    results: StudyResults, run: Run, benchmarks: Sequence[str]
) -> Iterator[Measured]:
    """Yields the series that are worth launches, and that the study can still launch."""
    rows = results.timeline.history([*POINT_COLUMNS, "better", "case"])
    rows = rows[rows["commit"].isin(results.timeline.ancestry.parents) & rows["case"].notna()]
    if rows.empty:
        return
    planned = {(job.placement, case.to_json()) for job in plan(run) for case in job.cases}
    chosen = {each.name for each in run.study.chosen(benchmarks)}
    asv_cases = run.study.asv_cases(benchmarks)
    cases = rows["case"].groupby(group_numbers(rows, SERIES_KEY)).last()
    table = points(rows)
    for number, own in table.groupby(group_numbers(table, SERIES_KEY)):
        series, case = series_of(own.iloc[0]), Case.from_json(cases[number])
        is_current = (series.placement, replace(case, selector=None).to_json()) in planned and (
            run.study.benchmark(case.benchmark).has_version(series.version)
            and series.cluster == run.study.cluster_of(series.variant).name
        )
        valued = own[np.isfinite(own["value"])]
        is_chosen = case.benchmark in chosen and (
            not is_asv_name(series.benchmark) or is_among(series.benchmark, asv_cases)
        )
        if is_current and is_chosen and len(valued) and policy_of(run.study, series).alert:
            columns = (valued[name].tolist() for name in ("commit", "position", "value"))
            yield Measured(series, cases[number], valued["better"].iloc[-1], *columns)
