"""Which imported rows are new, and the runs and launches that they are given."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scalewatch.model.series import SERIES_KEY
from scalewatch.results.case_keys import CaseKeys
from scalewatch.results.points import group_numbers, varies
from scalewatch.results.timeline import Timeline
from scalewatch.store.schemas import with_column

_MADE_UP = "import-"
_NUMBERED = f"{_MADE_UP}run-"
_IDENTITY = [*SERIES_KEY, "commit", "run_id", "launch_id", "purpose", "reference", "value"]


def new_rows(rows: pa.Table, timeline: Timeline) -> pa.Table:
    """Keeps the rows that neither the store nor an earlier file holds, and gives them ids.

    `rows` come from `rows.complete`, with the number of their `file`.
    """
    rows = _with_launch_ids(_with_lasting_names(rows, timeline))
    stored = timeline.measurements(
        _IDENTITY, pc.field("launch_id").isin(rows["launch_id"].unique())
    )
    stored = stored.select(_IDENTITY).append_column("file", pa.repeat(-1, stored.num_rows))
    incoming = timeline.units.apply(timeline.renames.apply(rows)).select([*_IDENTITY, "file"])
    both = pa.concat_tables([stored, incoming])
    is_made_up = pc.starts_with(both["run_id"], _MADE_UP)
    both = with_column(both, "run_id", pc.if_else(is_made_up, None, both["run_id"]))
    # A file may hold the same row twice, and then both count.
    frame = pd.DataFrame({"row": _groups(both, _IDENTITY), "file": both["file"].to_numpy()})
    frame["repeat"] = frame.groupby(["row", "file"]).cumcount()
    is_new = ~frame.duplicated(["row", "repeat"]).to_numpy()[stored.num_rows :]
    return _with_run_ids(rows if is_new.all() else rows.filter(is_new), timeline)


def _with_lasting_names(rows: pa.Table, timeline: Timeline) -> pa.Table:
    """Gives each test the name that it was first stored under, whichever namesakes it has now."""
    if rows["full_name"].null_count == rows.num_rows:
        return rows
    keys = CaseKeys(timeline)
    stored = set(timeline.measurements(["benchmark"])["benchmark"].unique().to_pylist())
    names = [
        name if full_name is None or name == full_name in stored else keys.name_of(full_name, name)
        for name, full_name in zip(
            *rows.select(["benchmark", "full_name"]).to_pydict().values(), strict=True
        )
    ]
    return with_column(rows, "benchmark", pa.array(names, pa.string()))


def _with_launch_ids(rows: pa.Table) -> pa.Table:
    """Adds launch ids: the n-th row of a series on one occasion is its n-th launch."""
    if not rows["launch_id"].null_count:
        return rows
    series = pd.Series(_groups(rows, ["file", "occasion", *SERIES_KEY]))
    repeats = pa.array(series.groupby(series).cumcount()).cast(pa.string())
    made_up = pc.binary_join_element_wise(rows["occasion"], repeats, "-")
    return with_column(rows, "launch_id", pc.coalesce(rows["launch_id"], made_up))


def _with_run_ids(rows: pa.Table, timeline: Timeline) -> pa.Table:
    of_commits = pc.binary_join_element_wise(
        _MADE_UP, pc.utf8_slice_codeunits(rows["commit"], 0, 12), ""
    )
    run_ids = pc.coalesce(rows["run_id"], of_commits).combine_chunks()
    if run_ids.null_count:
        lacking = run_ids.is_null()
        numbers = _run_numbers(rows.filter(lacking), timeline)
        run_ids = pc.replace_with_mask(
            run_ids, lacking, pa.array([f"{_NUMBERED}{number}" for number in numbers])
        )
    return with_column(rows, "run_id", run_ids)


def _run_numbers(rows: pa.Table, timeline: Timeline) -> NDArray[np.int64]:
    """Numbers each row's run.

    Without commits, an occasion joins the first run after those that hold one of its series.

    So logs of one and two nodes form one scaling curve, and files of successive days a history.
    """
    is_numbered = pc.match_substring_regex(pc.field("run_id"), rf"^{_NUMBERED}\d{{1,9}}$")
    stored = timeline.measurements([*SERIES_KEY, "run_id"], is_numbered)
    incoming = timeline.renames.apply(rows.select([*SERIES_KEY, "commit"]))
    keys = pa.concat_tables([stored.select(SERIES_KEY), incoming.select(SERIES_KEY)])
    stored_series, series = np.split(_groups(keys, SERIES_KEY), [stored.num_rows])
    latest = np.zeros(keys.num_rows, dtype=np.int64)
    taken = pc.utf8_slice_codeunits(stored["run_id"], len(_NUMBERED)).cast(pa.int64())
    np.maximum.at(latest, stored_series, taken.to_numpy())

    numbers = np.zeros(rows.num_rows, dtype=np.int64)
    occasions = _groups(rows, ["measured_at", "file", "occasion"])
    in_time_order = np.argsort(occasions, kind="stable")
    for members in np.split(in_time_order, np.cumsum(np.bincount(occasions))[:-1]):
        numbers[members] = latest[series[members]] = latest[series[members]].max() + 1
    return numbers


def _groups(table: pa.Table, columns: Sequence[str]) -> NDArray[np.int64]:
    varying = [name for name in columns if varies(table[name])] or columns[:1]
    return group_numbers(table.select(varying).to_pandas(), varying)
