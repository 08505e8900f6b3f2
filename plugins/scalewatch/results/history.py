"""A study's series, along the commits that were measured."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scalewatch.analysis.changes import WindowSearch, edges_in_window
from scalewatch.analysis.relative import Floats
from scalewatch.model.records import Finding
from scalewatch.model.series import SERIES_KEY, Series, case_details
from scalewatch.model.wording import short
from scalewatch.results.causes import FAILED, shown_status
from scalewatch.results.checks import checks_of
from scalewatch.results.failures import failing_cases
from scalewatch.results.line import Line
from scalewatch.results.metrics import policy_of
from scalewatch.results.notes import placed_notes
from scalewatch.results.points import POINT_COLUMNS, group_numbers, points, series_of, with_testbeds
from scalewatch.results.retirement import with_retirement
from scalewatch.results.scaling import scaling_table
from scalewatch.results.study import StudyResults
from scalewatch.results.timeline import Timeline
from scalewatch.results.variants import against_reference, in_order
from scalewatch.study.study import Study

_COLUMNS = (*POINT_COLUMNS, "measured_at", "unit", "better", "error", "source", "shared")
_SCALING_COLUMNS = ["workers", "speedup", "efficiency"]
_POINTS_IN_DETAIL = 3
"""Rounds and ranks are read for so few, as they are the store's largest columns."""


@dataclass(frozen=True)
class Slot:
    """One place on the horizontal axis: a commit, or a run of a study without commits."""

    label: str
    commit: str | None
    run: str
    subject: str
    date: str | None
    tags: tuple[str, ...]
    build_failed: bool
    notes: tuple[str, ...] = ()
    """The events that people have marked here."""

    @property
    def key(self) -> str:
        return self.commit or self.run


@dataclass(frozen=True)
class History:
    slots: list[Slot]
    run_ids: list[str]
    benchmarks: dict[str, list[Line]]
    subjects: dict[str, str] = field(repr=False)
    """Of every commit on the branch, measured or not."""
    finding_cases: dict[str, list[str]]
    """The cases that each finding is about, from the one that moved most."""
    finding_benchmarks: dict[str, set[str]]
    failing: set[Series]
    """The `case_key`s that failed when their benchmark was last launched."""
    unmeasured: list[dict[str, object]] = field(repr=False)
    """The other commits, each with the slot before it, for a reader who asks for one."""

    @property
    def lines(self) -> list[Line]:
        return [line for lines in self.benchmarks.values() for line in lines]

    def primary_of(self, benchmark: str | None) -> str:
        """Names the metric that a benchmark's scaling goes by."""
        lines = self.benchmarks.get(benchmark or "", ())
        return next((line.series.metric for line in lines if line.is_primary), "time")

    @cached_property
    def slot_of(self) -> dict[str, int]:
        """By commit, or by run where there is none."""
        return {slot.key: index for index, slot in enumerate(self.slots)}

    def slot_of_finding(self, finding: Finding) -> int | None:
        """Places a finding at its culprit, if that was measured, or else where it was seen."""
        culprit = next(iter(finding.named), "")
        return self.slot_of.get(culprit, self.slot_of.get(finding.commit or finding.run_id))

    def confirmed_slots(self, findings: list[Finding]) -> list[int]:
        """Returns where these findings have seen a figure change, and change back."""
        moved = [each for each in findings if each.kind not in ("failure", "build_failure")]
        starts = map(self.slot_of_finding, moved)
        ends = (self.slot_of.get(each.closed_by or "") for each in moved)
        return [slot for slot in (*starts, *ends) if slot is not None]


def moment(time: object) -> str | None:
    # pandas' missing time is a datetime too, but not equal to itself.
    return f"{time:%Y-%m-%dT%H:%MZ}" if isinstance(time, datetime) and time == time else None


def text_or_none(text: object) -> str | None:
    """Reads a cell of a frame's text column, in which a null is NaN."""
    return text if isinstance(text, str) else None


def read_history(
    results: StudyResults, benchmark: str | None = None, *, search: WindowSearch = edges_in_window
) -> History:
    """Reads all of a study's history, or that of one benchmark."""
    timeline = results.timeline
    rows = _read_measurements(timeline, benchmark)
    series = group_numbers(rows, SERIES_KEY)
    sensors = rows.groupby(series).agg({"source": "last", "shared": "any"})
    table, commits = points(rows, ranges=True), timeline.commits()
    slots = _with_notes(_slots(rows, commits, results.broken_commits()), timeline)
    repeats, failing = _repeats(rows, list(slots)), _failing(rows, series, results.study)
    del rows
    table["slot"] = np.searchsorted(list(slots), table["position"])
    table = _with_relative(_with_scaling(table, results.study), results.study)
    newest = _newest_launches(timeline, list(slots))

    benchmarks, checks, positions = defaultdict(list), checks_of(results), np.array(list(slots))
    for line in _lines(results.study, table, sensors, newest, repeats, search):
        if own := checks.get(line.series.anywhere):
            line = replace(line, checks=own, positions=positions[line.slots].tolist())
        benchmarks[line.series.benchmark].append(line)
    return History(
        slots=list(slots.values()),
        run_ids=list(table["run_id"].cat.categories),
        benchmarks=with_retirement(
            dict(sorted(benchmarks.items())), results.study, [slot.date for slot in slots.values()]
        ),
        subjects=dict(zip(commits["commit"], commits["subject"], strict=True)),
        finding_cases={each.id: _cases_of(results, each.id) for each in results.findings},
        finding_benchmarks={
            each.id: {verdict.benchmark for verdict in results.verdicts_of(each.id)}
            for each in results.open_findings
        },
        failing=failing,
        unmeasured=_unmeasured(commits, list(slots)),
    )


def _cases_of(results: StudyResults, finding: str) -> list[str]:
    verdicts = results.verdicts_of(finding)
    return list(dict.fromkeys(case_details(each.params, each.scaling) for each in verdicts))


def _failing(rows: pd.DataFrame, series: NDArray[np.int64], study: Study) -> set[Series]:
    # Only a failure since its series' latest value can stand, so older rows need no look.
    positions = rows["position"]
    has_value = np.isfinite(rows["value"]) & (rows["status"] == "ok")
    latest_value = positions.where(has_value).groupby(series).transform("max")
    is_recent = rows["status"].isin(FAILED) & ~(positions < latest_value)
    rows = rows[positions >= positions[is_recent].min()]
    troubled = {
        study.declared_name(name)
        for name in rows["benchmark"][rows["status"].isin(FAILED)].unique()
    }
    names = [name for name in rows["benchmark"].unique() if study.declared_name(name) in troubled]
    rows = rows[rows["benchmark"].isin(names)]
    return failing_cases(points(rows, by_run=True), study) if len(rows) else set()


def _repeats(rows: pd.DataFrame, positions: list[int]) -> dict[Series, list[tuple[int, float]]]:
    runs = rows.groupby("position")["run_id"].nunique()
    rows = rows[rows["position"].isin(runs.index[runs > 1]) & rows["value"].notna()]
    if rows.empty:
        return {}
    table = points(rows, by_run=True)
    table = table[table.duplicated([*SERIES_KEY, "position"], keep=False)]
    table = table.assign(slot=np.searchsorted(positions, table["position"]))
    return {
        series_of(own.iloc[0]): list(zip(own["slot"].tolist(), own["value"].tolist(), strict=True))
        for _, own in table.groupby(group_numbers(table, SERIES_KEY))
    }


def _unmeasured(commits: pd.DataFrame, positions: list[int]) -> list[dict[str, object]]:
    """Lists the commits without a slot. Before the first slot, only tagged ones are listed."""
    others = commits[~commits["position"].isin(positions)]
    before = np.searchsorted(positions, others["position"]) - 1
    return [
        {"commit": row.commit, "subject": row.subject, "tags": row.tags, "after": slot}
        for row, slot in zip(others.itertuples(), before.tolist(), strict=True)
        if slot >= 0 or row.tags
    ]


def _read_measurements(timeline: Timeline, benchmark: str | None) -> pd.DataFrame:
    """Reads the history with text as categories, which takes a third of the memory."""
    table = timeline.measurements(_COLUMNS, encoded=True)
    if benchmark is not None:
        table = table.filter(pc.field("benchmark") == benchmark)
    for index, column in enumerate(table.schema):
        if pa.types.is_string(column.type):
            table = table.set_column(index, column.name, table[index].dictionary_encode())
    if table["position"].null_count:
        table = table.filter(table["position"].is_valid())
    pa.default_memory_pool().release_unused()
    return with_testbeds(table.to_pandas())


def _slots(rows: pd.DataFrame, commits: pd.DataFrame, broken: dict[str, str]) -> dict[int, Slot]:
    """Returns the slots by position. A commit that did not build has a slot, though no points."""
    latest = rows[["position", "measured_at", "run_id"]].drop_duplicates("position", keep="last")
    slots = {
        row.position: Slot(
            f"{row.measured_at:%Y-%m-%d %H:%M}",
            None,
            row.run_id,
            "",
            moment(row.measured_at),
            (),
            build_failed=False,
        )
        for row in latest.itertuples()
    }
    for row in commits.itertuples():
        measured = slots.get(row.position)
        if measured or row.commit in broken:
            slots[row.position] = Slot(
                row.tags[0] if row.tags else short(row.commit),
                row.commit,
                broken.get(row.commit) or (measured.run if measured else ""),
                row.subject,
                moment(row.committed_at) or (measured.date if measured else None),
                row.tags,
                build_failed=row.commit in broken,
            )
    return dict(sorted(slots.items()))


def _with_notes(slots: dict[int, Slot], timeline: Timeline) -> dict[int, Slot]:
    """Gives each note to its own slot, or to the next where its commit was not measured."""
    for position, note in placed_notes(timeline) if slots else ():
        at = next((each for each in slots if each >= position), max(slots))
        slots[at] = replace(slots[at], notes=(*slots[at].notes, note.text))
    return slots


def _with_scaling(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    needed = table[[*SERIES_KEY, "position", "value", "better"]].assign(row=table.index)
    scaled = scaling_table(needed, study)
    # A time that only stands in for a missing figure is no point of that figure's line.
    scaled = scaled[scaled["metric"] == table["metric"].array.take(scaled["row"])]
    figures = np.full((len(_SCALING_COLUMNS), len(table)), np.nan)
    figures[:, scaled["row"]] = [scaled[name] for name in _SCALING_COLUMNS]
    return table.assign(**dict(zip(_SCALING_COLUMNS, figures, strict=True)))


def _with_relative(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    variants = in_order(study, table["variant"].unique())
    return against_reference(table, variants[0]) if variants[1:] else table.assign(relative=np.nan)


class _Launch(NamedTuple):
    slot: int
    rounds: Floats
    ranks: Floats


def _newest_launches(timeline: Timeline, positions: list[int]) -> dict[Series, list[_Launch]]:
    """Reads the launches that have several rounds or ranks, oldest first."""
    rows = timeline.history([*SERIES_KEY, "samples", "rank_values"], last=_POINTS_IN_DETAIL)
    has_several = (rows["samples"].map(len) > 1) | (rows["rank_values"].map(len) > 1)
    rows = rows[has_several & rows["position"].isin(positions)]
    found = defaultdict(list)
    for row in rows.assign(slot=np.searchsorted(positions, rows["position"])).to_dict("records"):
        found[series_of(row)].append(_Launch(row["slot"], row["samples"], row["rank_values"]))
    return found


def _with_launches(line: Line, launches: list[_Launch]) -> Line:
    """Adds the ranks' times, and the range of the rounds where a point has only one launch."""
    if not launches:
        return line
    lows, highs, rank_values = line.lows.copy(), line.highs.copy(), None
    for slot, rounds, ranks in launches:
        index = line.index_at(slot)
        if index is not None and len(rounds) > 1 and np.isnan(lows[index]):
            lows[index], highs[index] = rounds.min(), rounds.max()
        if line.series.metric == "time" and len(ranks) > 1:
            rank_values = slot, list(ranks)
    return replace(line, lows=lows, highs=highs, rank_values=rank_values)


def _lines(
    study: Study,
    table: pd.DataFrame,
    sensors: pd.DataFrame,
    launches: dict[Series, list[_Launch]],
    repeats: dict[Series, list[tuple[int, float]]],
    search: WindowSearch,
) -> list[Line]:
    edges = [0, *np.cumsum(np.bincount(group_numbers(table, SERIES_KEY)))]
    newest = table.take([stop - 1 for stop in edges[1:]]).to_dict("records")
    slots, runs = table["slot"].to_numpy(), table["run_id"].cat.codes.to_numpy()
    values, lows, highs, relative, speedup, efficiency = (
        table[name].to_numpy(dtype=float)
        for name in ("value", "low", "high", "relative", "speedup", "efficiency")
    )
    lacking = table.loc[np.isnan(values), ["status", "cause", "error"]]
    problems = {
        row: (shown_status(status, cause), text_or_none(error) or "")
        for row, status, cause, error in lacking.astype(object).itertuples(name=None)
    }
    lines = []
    for (start, stop), last, sensor in zip(
        pairwise(edges), newest, sensors.itertuples(), strict=True
    ):
        rows, series = slice(start, stop), series_of(last)
        policy = policy_of(study, series)
        missing = np.flatnonzero(np.isnan(values[rows])).tolist()
        lines.append(
            Line(
                series=series,
                unit=last["unit"],
                better=policy.better or last["better"],
                policy=policy,
                repeats=repeats.get(series, []),
                slots=slots[rows],
                values=values[rows],
                lows=lows[rows],
                highs=highs[rows],
                relative=relative[rows],
                runs=runs[rows],
                problems={index: problems[start + index] for index in missing},
                workers=None if pd.isna(last["workers"]) else int(last["workers"]),
                speedup=speedup[rows],
                efficiency=efficiency[rows],
                source=text_or_none(sensor.source),
                shared=bool(sensor.shared),
                search=search,
                last_cause=text_or_none(last["cause"]),
            )
        )
    return [_with_launches(line, launches.get(line.series, [])) for line in lines]
