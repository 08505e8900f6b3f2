"""The tables that analysts get: `scalewatch.read`, and what `export` writes."""

import json
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.records import Measurement
from scalewatch.model.series import SERIES_KEY, declared_name
from scalewatch.report.explanation_tables import explanations_table, profiles_table
from scalewatch.report.export_filter import Moment, Names, RowFilter, UnknownCommitError, listed
from scalewatch.report.record_tables import (
    findings_table,
    jobs_table,
    launches_table,
    verdicts_table,
)
from scalewatch.results.ancestry import Ancestry
from scalewatch.results.changes import changes_table
from scalewatch.results.checks import checks_of
from scalewatch.results.hiding import shown_studies
from scalewatch.results.points import points
from scalewatch.results.renames import of_benchmark
from scalewatch.results.scaling import scaling_table, with_energy
from scalewatch.results.study import StudyResults
from scalewatch.results.timeline import Timeline
from scalewatch.store.gaps import Gap
from scalewatch.store.schemas import TIMESTAMP, schema_of, with_column
from scalewatch.store.store import Store

_POINT = [*SERIES_KEY, "commit", "position", "run_id", "measured_at"]
_ORIGIN = [*SERIES_KEY, "commit", "position", "run_id", "launch_id", "purpose", "measured_at"]
_RESULT = ["value", "unit", "better", "status", "error", "cause"]
_DETAIL = ["source", "shared", "reference", "discarded", "samples", "rank_values"]


def read(
    table: str = "measurements",
    *,
    home: str | os.PathLike[str] | None = None,
    study: Names = None,
    benchmark: Names = None,
    machine: Names = None,
    commits: str | None = None,
    since: Moment = None,
    until: Moment = None,
) -> pd.DataFrame:
    """Reads a table, with its rows in commit order.

    The tables are `measurements`, `samples`, `scaling`, `changes`, `explanations`, `profiles`,
    `findings`, `verdicts`, `jobs` and `launches`.
    `machine` names clusters or testbeds.
    `commits` is one commit or a range `A..B`, by hash, tag or branch. `since` and `until` bound
    `measured_at`. Each parameter is also a column, `param_NAME`.
    """
    gaps: set[Gap] = set()
    store = Store(Home.find(home), on_gap=gaps.add)
    rows = RowFilter(
        study=study, benchmark=benchmark, machine=machine, commits=commits, since=since, until=until
    )
    if problem := unknown_name(store, rows):
        warnings.warn(problem, stacklevel=2)
    try:
        arrow = build_table(store, table, rows)
    finally:  # A gap may be why a commit is unknown.
        for gap in sorted(gaps):
            warnings.warn(gap.warning(), stacklevel=2)
    frame = arrow.to_pandas()
    # pandas would turn whole numbers with nulls among them into floats.
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    for name in arrow.column_names:
        if arrow[name].type in nullable and (name == "position" or name.startswith("param_")):
            frame[name] = arrow[name].to_pandas(types_mapper=nullable.get)
    return frame


def unknown_study(store: Store, study: Names) -> str | None:
    """Returns what to tell someone who asks for a study that the store does not have."""
    known = store.studies() if study else []
    for name in listed(study):
        if name not in known:
            return f'{store.path} has no study "{name}"; it has {", ".join(known) or "none yet"}'
    return None


def unknown_name(store: Store, rows: RowFilter) -> str | None:
    """Does the same for the filter's studies and benchmarks."""
    problem = unknown_study(store, rows.study) or _unknown_machine(store, rows)
    if problem or not rows.benchmark:
        return problem
    known: set[str] = set()
    for study in listed(rows.study) or shown_studies(store):
        timeline = Timeline(store, study)
        known.update(timeline.measurements(["benchmark"])["benchmark"].unique().to_pylist())
        known.update(each.name for each in timeline.study.benchmarks)
    names = pa.array(known, pa.string())
    for name in listed(rows.benchmark):
        if not pc.any(of_benchmark(names, name)).as_py():
            choices = ", ".join(sorted(set(map(declared_name, known)))) or "none yet"
            return f'there is no benchmark "{name}"; the store has {choices}'
    return None


def _unknown_machine(store: Store, rows: RowFilter) -> str | None:
    known: set[str] = set()
    for study in (listed(rows.study) or shown_studies(store)) if rows.machine else ():
        for column in store.table(Measurement, study, columns=["cluster", "testbed"]).columns:
            known.update(column.unique().drop_null().to_pylist())
    if unknown := set(listed(rows.machine)) - known:
        return f'there is no machine "{min(unknown)}"; the store has {", ".join(sorted(known))}'
    return None


def build_table(store: Store, name: str, rows: RowFilter) -> pa.Table:
    if name not in TABLES:
        raise InputError(f'there is no table "{name}"; choose {", ".join(TABLES)}')
    of_dates = rows.of_dates()
    tables, refusals = [], []
    # A study without rows gives the columns of an empty table.
    for study in dict.fromkeys(listed(rows.study) or shown_studies(store) or [""]):
        timeline = Timeline(store, study)
        try:
            of_commits = rows.of_commits(timeline)
        except UnknownCommitError as error:
            refusals.append(error)
            continue
        table = TABLES[name](timeline, rows.of_benchmarks(timeline)).filter(of_commits & of_dates)
        table = table.filter(rows.of_machines(name, table.column_names))
        table = table.sort_by([("position", "ascending"), ("measured_at", "ascending")])
        tables.append(_with_commit_details(table, timeline.ancestry))
    if not tables:
        raise refusals[0]
    return _with_parameters(pa.concat_tables(tables))


def _measurements(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    columns = [*_ORIGIN, *_RESULT, *_DETAIL]
    table = timeline.measurements(columns, in_stored_units=True).filter(keep).select(columns)
    # As JSON, because a frame that holds lists cannot be grouped, compared or saved as CSV.
    for name in ("samples", "rank_values"):
        numbers = pc.binary_join(table[name].cast(pa.list_(pa.string())), ", ")
        text = pc.binary_join_element_wise("[", numbers, "]", "")
        text = pc.if_else(pc.equal(numbers, ""), None, text)
        table = with_column(table, name, text)
    return _with_replaced(table, timeline)


def _with_replaced(table: pa.Table, timeline: Timeline) -> pa.Table:
    replaced = pc.is_in(table["launch_id"], pa.array(timeline.replaced, pa.string()))
    return table.append_column("replaced", replaced)


def _samples(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    columns = [*_ORIGIN, "unit", "samples", "discarded"]
    table = timeline.measurements(columns, in_stored_units=True).filter(keep)
    samples = table["samples"].combine_chunks()
    owners = pc.list_parent_indices(samples).to_numpy()
    numbers = np.arange(len(owners)) - np.searchsorted(owners, owners)
    rounds = (
        table.select(_ORIGIN)
        .take(owners)
        .append_column("sample", pa.array(numbers, pa.int64()))
        .append_column("value", samples.flatten())
        .append_column("unit", table["unit"].take(owners))
        .append_column("discarded", table["discarded"].take(owners))
    )
    return _with_replaced(rounds, timeline)


def _scaling(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    added = ["launches", "workers", "ideal_speedup", "speedup", "efficiency"]
    metrics = ["time", "energy", *(each.primary for each in timeline.study.benchmarks)]
    found = _points(timeline, keep & pc.field("metric").isin(metrics))
    frame = with_energy(scaling_table(found, timeline.study), found)
    return _typed(frame, [*_POINT, *_RESULT, *added, "energy", "energy_components"])


def _changes(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    checks = checks_of(StudyResults(timeline.store, timeline.name))
    frame = changes_table(_points(timeline, keep), timeline.study, checks)
    return _typed(frame, [*_POINT, "ratio", "before", "after", "confirmation", "unit", "better"])


TABLES: dict[str, Callable[[Timeline, pc.Expression], pa.Table]] = {
    "measurements": _measurements,
    "samples": _samples,
    "scaling": _scaling,
    "changes": _changes,
    "explanations": explanations_table,
    "profiles": profiles_table,
    "findings": findings_table,
    "verdicts": verdicts_table,
    "jobs": jobs_table,
    "launches": launches_table,
}


def _points(timeline: Timeline, keep: pc.Expression) -> pd.DataFrame:
    table = timeline.measurements([*_POINT, *_RESULT])
    return points(table.filter(keep & pc.field("position").is_valid()).to_pandas())


def _typed(frame: pd.DataFrame, columns: list[str]) -> pa.Table:
    """Converts a frame to a table with the same types, whether or not there are rows."""
    types = {column.name: column.type for column in schema_of(Measurement)}
    types |= dict.fromkeys(["position", "launches", "workers"], pa.int64())
    types |= dict.fromkeys(["confirmation", "energy_components"], pa.string())
    schema = pa.schema([(name, types.get(name, pa.float64())) for name in columns])
    return pa.Table.from_pandas(frame, schema, preserve_index=False).replace_schema_metadata()


def _with_commit_details(table: pa.Table, ancestry: Ancestry) -> pa.Table:
    commits = list(ancestry.commits.values())
    positions = pa.array([commit.position for commit in commits], pa.int64())
    found = pc.index_in(table["position"], positions)
    details = {
        "committed_at": pa.array([commit.committed_at for commit in commits], TIMESTAMP),
        "subject": pa.array([commit.subject or None for commit in commits], pa.string()),
        "tags": pa.array([" ".join(commit.tags) or None for commit in commits], pa.string()),
    }
    for name, values in details.items():
        table = table.append_column(name, pc.take(values, found))
    return table


def _with_parameters(table: pa.Table) -> pa.Table:
    if "params" not in table.column_names:
        return table
    distinct = pc.unique(table["params"])
    found = pc.index_in(table["params"], distinct)
    cases = [json.loads(params) for params in distinct.to_pylist()]
    for name in sorted({name for case in cases for name in case}):
        values = _parameter_column([case.get(name) for case in cases])
        table = table.append_column(f"param_{name}", pc.take(values, found))
    return table


def _parameter_column(values: list[Any]) -> pa.Array:
    """Builds a column of numbers or truth values where all are, and otherwise text."""
    types = {type(value) for value in values if value is not None}
    fits = all(abs(value) < 2**53 for value in values if isinstance(value, int))
    if types == {bool} or (types and types <= {int, float} and fits):
        return pa.array(values)
    texts = [
        value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
        for value in values
    ]
    return pa.array(texts, pa.string())
