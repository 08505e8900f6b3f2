"""The exported tables of explanations: their causes, and the profiles behind them."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.contributions import parse_contributions, rank_ranges
from scalewatch.model.records import Explanation, ProfileRecord
from scalewatch.model.series import SERIES_KEY
from scalewatch.results.study import StudyResults
from scalewatch.results.timeline import Timeline

_TEXT, _NUMBER = pa.string(), pa.float64()
_CAUSE = {
    **dict.fromkeys(["kind", "function", "file"], _TEXT),
    "line": pa.int64(),
    **dict.fromkeys(["inside", "late_ranks", "changed_lines"], _TEXT),
    **dict.fromkeys(["seconds", "bytes", "share", "calls_before", "calls_after"], _NUMBER),
}
_STACK = {
    **dict.fromkeys(["side", "activity", "stack"], _TEXT),
    **dict.fromkeys(["seconds", "bytes"], _NUMBER),
}


def explanations_table(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    """Has a row for each cause, and one without a cause where an explanation names none."""
    table = _explanations(timeline, keep, "ratio", "summary", "origin", "causes")
    causes = [
        [
            vars(each)
            | {"late_ranks": rank_ranges(each.ranks, limit=len(each.ranks)) or None}
            | {"changed_lines": ", ".join(each.changed_lines) or None}
            | dict(zip(("calls_before", "calls_after"), each.calls or (), strict=False))
            for each in parse_contributions(text)
        ]
        or [{}]
        for text in table["causes"].to_pylist()
    ]
    return _spread(table.drop_columns("causes"), causes, _CAUSE)


def profiles_table(timeline: Timeline, keep: pc.Expression) -> pa.Table:
    """Has a row for each stack, whose frames are joined by semicolons, outermost first."""
    table = _explanations(timeline, keep)
    stacks: dict[str, list[dict[str, Any]]] = {id: [] for id in table["explanation"].to_pylist()}
    wanted = pc.field("explanation").isin(pa.array(stacks, _TEXT))
    for row in timeline.store.table(ProfileRecord, timeline.name, filter=wanted).to_pylist():
        stacks[row["explanation"]].append(row | {"stack": ";".join(row["frames"])})
    return _spread(table, list(stacks.values()), _STACK)


def _explanations(timeline: Timeline, keep: pc.Expression, *more: str) -> pa.Table:
    columns = [*SERIES_KEY, "commit", "base", "run_id", "recorded_at", "id", "finding", *more]
    table = timeline.store.table(Explanation, timeline.name, columns=columns)
    table = (
        StudyResults(timeline.store, timeline.name)
        .as_named_today(table)
        .filter(keep)
        .select(columns)
    )
    table = table.rename_columns({"recorded_at": "measured_at", "id": "explanation"})
    placed = (timeline.ancestry.commits.get(commit) for commit in table["commit"].to_pylist())
    positions = pa.array([each.position if each else None for each in placed], pa.int64())
    return table.add_column(len(SERIES_KEY) + 1, "position", positions)


def _spread(
    table: pa.Table, parts: list[list[dict[str, Any]]], types: dict[str, pa.DataType]
) -> pa.Table:
    """Repeats each row for each of its parts, and adds their columns."""
    table = table.take(pa.array([at for at, some in enumerate(parts) for _ in some], pa.int64()))
    for name, kind in types.items():
        values = [part.get(name) for some in parts for part in some]
        table = table.append_column(name, pa.array(values, kind))
    return table
