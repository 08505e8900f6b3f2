"""A study's series, along the commits that were measured."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scalewatch.analysis.changes import Change, find_changes
from scalewatch.analysis.points import group_numbers, points
from scalewatch.analysis.relative import Floats
from scalewatch.analysis.scaling import scaling_table
from scalewatch.analysis.verdicts import noise
from scalewatch.model.records import BuildRecord, VerdictRecord
from scalewatch.model.series import SERIES_KEY, Series
from scalewatch.report.pages.values import case_details, moment, size_of, text_or_none
from scalewatch.results import timeline
from scalewatch.store.store import Store

FAILURES = ("failed", "timeout")
_COLUMNS = ("commit", "run_id", "measured_at", "value", "unit", "better", "status", "error")
_SCALING_COLUMNS = ["workers", "speedup", "efficiency"]
_POINTS_WITH_RANKS = 3


@dataclass(frozen=True)
class Step:
    """One place on the horizontal axis: a commit, or a run of a study without commits."""

    label: str
    commit: str | None
    run: str
    subject: str
    date: str | None
    tags: tuple[str, ...]
    build_failed: bool


@dataclass(frozen=True)
class Line:
    """A series' points, oldest first. The arrays are of one length."""

    number: int
    series: Series
    unit: str
    better: str
    steps: NDArray[np.int64]
    values: Floats
    runs: NDArray[np.int64]
    """Indices into `History.run_ids`."""
    problems: dict[int, tuple[str, str]]
    """The status and error of the points that have no value, by index."""
    workers: int | None
    speedup: Floats
    efficiency: Floats
    source: str | None
    shared: bool
    rank_values: tuple[int, list[float]] | None
    """The latest step that has them, and each rank's median."""

    @cached_property
    def changes(self) -> list[Change]:
        return find_changes(self.values)

    @cached_property
    def noise(self) -> float | None:
        return noise(self.values)

    @cached_property
    def case(self) -> str:
        return case_details(self.series.params, self.series.scaling)

    @cached_property
    def has_values(self) -> bool:
        return len(self.problems) < len(self.values)

    def failed_at(self, index: int) -> bool:
        return self.problems.get(index, ("ok",))[0] in FAILURES


@dataclass(frozen=True)
class History:
    steps: list[Step]
    run_ids: list[str]
    benchmarks: dict[str, list[Line]]
    subjects: dict[str, str] = field(repr=False)
    """Of every commit on the branch, measured or not."""
    finding_cases: dict[str, list[str]]
    """The cases that each finding is about, from the one that moved most."""
    unmeasured: list[dict[str, object]] = field(repr=False)
    """The other commits, each with the step before it, for a reader who asks for one."""

    @property
    def lines(self) -> list[Line]:
        return [line for lines in self.benchmarks.values() for line in lines]

    @cached_property
    def step_of(self) -> dict[str, int]:
        """By commit, or by run where there is none."""
        return {step.commit or step.run: index for index, step in enumerate(self.steps)}


def short(commit: str) -> str:
    """Imported history may have tags or other labels in place of hashes."""
    return commit[:7] if re.fullmatch(r"[0-9a-f]{12,}", commit) else commit


def read_history(store: Store, study: str) -> History:
    rows = _read_measurements(store, study)
    sensors = rows.groupby(group_numbers(rows, SERIES_KEY)).agg({"source": "last", "shared": "any"})
    table = points(rows)
    del rows
    commits = timeline.commit_order(store, study)
    steps = _steps(table, commits, _failed_builds(store, study))
    table["step"] = np.searchsorted(list(steps), table["position"])
    scaled = scaling_table(table.assign(row=table.index)).set_index("row")
    table = table.join(scaled[_SCALING_COLUMNS])

    ranks = _rank_values(store, study, list(steps))
    benchmarks = defaultdict(list)
    for line in _lines(table, sensors, ranks):
        benchmarks[line.series.benchmark].append(line)
    return History(
        steps=list(steps.values()),
        run_ids=list(table["run_id"].cat.categories),
        benchmarks=dict(sorted(benchmarks.items())),
        subjects=dict(zip(commits["commit"], commits["subject"], strict=True)),
        finding_cases=_finding_cases(store, study),
        unmeasured=_unmeasured(commits, list(steps)),
    )


def _finding_cases(store: Store, study: str) -> dict[str, list[str]]:
    columns, told = ["finding", "params", "scaling", "ratio"], pc.field("finding").is_valid()
    verdicts = store.table(VerdictRecord, study, columns=columns, filter=told).to_pylist()
    cases: dict[str, dict[str, None]] = defaultdict(dict)
    for verdict in sorted(verdicts, key=lambda verdict: -size_of(verdict["ratio"])):
        cases[verdict["finding"]][case_details(verdict["params"], verdict["scaling"])] = None
    return {finding: list(its_cases) for finding, its_cases in cases.items()}


def _unmeasured(commits: pd.DataFrame, positions: list[int]) -> list[dict[str, object]]:
    """Of those older than the first step, only the tagged ones: a repository may have many."""
    others = commits[~commits["position"].isin(positions)]
    before = np.searchsorted(positions, others["position"]) - 1
    return [
        {"commit": row.commit, "subject": row.subject, "tags": row.tags, "after": step}
        for row, step in zip(others.itertuples(), before.tolist(), strict=True)
        if step >= 0 or row.tags
    ]


def _read_measurements(store: Store, study: str) -> pd.DataFrame:
    """With text as categories from the start, which takes a third of the memory."""
    table = timeline.Timeline(store, study).measurements(
        [*SERIES_KEY, *_COLUMNS, "source", "shared"]
    )
    for index, column in enumerate(table.schema):
        if pa.types.is_string(column.type):
            table = table.set_column(index, column.name, table[index].dictionary_encode())
    pa.default_memory_pool().release_unused()
    rows = table.filter(table["position"].is_valid()).to_pandas()
    if rows["testbed"].hasnans:
        # A case that never started knows no testbed. Its failure belongs in its neighbours' line.
        siblings = group_numbers(rows, [name for name in SERIES_KEY if name != "testbed"])
        rows["testbed"] = rows["testbed"].groupby(siblings).ffill().groupby(siblings).bfill()
    return rows


def _failed_builds(store: Store, study: str) -> dict[str, str]:
    """The run in which each commit last failed to build, unless it has been built since."""
    builds = store.frame(BuildRecord, study, columns=["commit", "status", "run_id"])
    latest = builds.drop_duplicates("commit", keep="last")
    failed = latest[latest["status"].isin(FAILURES)]
    return dict(zip(failed["commit"], failed["run_id"], strict=True))


def _steps(table: pd.DataFrame, commits: pd.DataFrame, broken: dict[str, str]) -> dict[int, Step]:
    """By position, ascending. A commit that did not build has a step, though no points."""
    latest = table.loc[table.groupby("position")["measured_at"].idxmax()]
    steps = {
        row.position: Step(
            f"{row.measured_at:%Y-%m-%d %H:%M}",
            None,
            row.run_id,
            "",
            moment(row.measured_at),
            (),
            build_failed=False,
        )
        for row in latest[["position", "measured_at", "run_id"]].itertuples()
    }
    for row in commits.itertuples():
        measured = steps.get(row.position)
        if measured or row.commit in broken:
            steps[row.position] = Step(
                row.tags[0] if row.tags else short(row.commit),
                row.commit,
                broken.get(row.commit) or (measured.run if measured else ""),
                row.subject,
                moment(row.committed_at) or (measured.date if measured else None),
                row.tags,
                build_failed=row.commit in broken,
            )
    return dict(sorted(steps.items()))


def _series_of(row: dict[str, object]) -> Series:
    key = {name: row[name] for name in SERIES_KEY}
    nullable = {name: text_or_none(row[name]) for name in ("scaling", "testbed")}
    return Series(**key | nullable)  # type: ignore[arg-type]


def _rank_values(
    store: Store, study: str, positions: list[int]
) -> dict[Series, tuple[int, list[float]]]:
    """Read for the newest points only: they are the store's largest column."""
    columns = [*SERIES_KEY, "rank_values"]
    rows = timeline.history(store, study, columns=columns, last=_POINTS_WITH_RANKS)
    rows = rows[(rows["metric"] == "time") & (rows["rank_values"].map(len) > 1)]
    rows = rows[rows["position"].isin(positions)].drop_duplicates(list(SERIES_KEY), keep="last")
    return {
        _series_of(row): (positions.index(row["position"]), list(row["rank_values"]))
        for row in rows.to_dict("records")
    }


def _lines(
    table: pd.DataFrame, sensors: pd.DataFrame, ranks: dict[Series, tuple[int, list[float]]]
) -> list[Line]:
    edges = [0, *np.cumsum(np.bincount(group_numbers(table, SERIES_KEY)))]
    newest = table.take([stop - 1 for stop in edges[1:]]).to_dict("records")
    steps, runs = table["step"].to_numpy(), table["run_id"].cat.codes.to_numpy()
    values, speedup, efficiency = (
        table[name].to_numpy(dtype=float) for name in ("value", "speedup", "efficiency")
    )
    statuses = table["status"].to_numpy(dtype=object)
    errors = table["error"].to_numpy(dtype=object)
    lines = []
    for number, ((start, stop), last, sensor) in enumerate(
        zip(pairwise(edges), newest, sensors.itertuples(), strict=True)
    ):
        rows, series = slice(start, stop), _series_of(last)
        missing = np.flatnonzero(np.isnan(values[rows])).tolist()
        lines.append(
            Line(
                number=number,
                series=series,
                unit=last["unit"],
                better=last["better"],
                steps=steps[rows],
                values=values[rows],
                runs=runs[rows],
                problems={
                    index: (statuses[start + index], text_or_none(errors[start + index]) or "")
                    for index in missing
                },
                workers=None if pd.isna(last["workers"]) else int(last["workers"]),
                speedup=speedup[rows],
                efficiency=efficiency[rows],
                source=text_or_none(sensor.source),
                shared=bool(sensor.shared),
                rank_values=ranks.get(series),
            )
        )
    return lines
