"""Takes measurements out of the history, and puts them back."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.names import digest
from scalewatch.model.placement import counted
from scalewatch.model.records import Discard, Measurement
from scalewatch.model.wording import short
from scalewatch.report.export_filter import RowFilter
from scalewatch.results.discards import Discards
from scalewatch.results.finding_words import headline
from scalewatch.results.findings import Findings
from scalewatch.results.nodes import nodes_by_launch
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.study.study import Study
from scalewatch.workflow.correct import amending

_MOST_LISTED = 8


@dataclass(frozen=True)
class Choice:
    """A row has to meet all that is given, and any one of a list."""

    runs: Sequence[str] = ()
    nodes: Sequence[str] = ()
    benchmarks: Sequence[str] = ()
    since: str | None = None
    until: str | None = None

    def __str__(self) -> str:
        lists = {"run": self.runs, "node": self.nodes, "benchmark": self.benchmarks}
        given = {name: " or ".join(values) for name, values in lists.items()}
        parts = {**given, "since": self.since, "until": self.until}
        return ", ".join(f"{name} {value}" for name, value in parts.items() if value)


def discard_or_undo(
    home: Home, study: Study, choice: Choice, reason: str, *, undo: str | None, dry_run: bool
) -> list[str]:
    """Does what a command or a form asks for, and returns lines that say what this touches."""
    if not undo:
        return _discard(home, study, choice, reason, dry_run=dry_run)
    if str(choice) or dry_run:
        raise InputError("undoing takes back a whole discard, and goes with no other choice")
    store = Store(home)
    undone = amending.undo(store, Discards.load(store, study.name).in_force, undo, "discard")
    return [f"Undid {_described(undone)}"]


def _discard(home: Home, study: Study, choice: Choice, reason: str, *, dry_run: bool) -> list[str]:
    if not str(choice):
        raise InputError("choose what to discard: a run, a period, a node or a benchmark")
    if not (dry_run or reason.strip()):
        raise InputError("give a reason: it stays with the discarded rows")
    store = Store(home)
    with store.lock(study.name):
        timeline = Timeline(store, study)
        rows = _chosen_rows(timeline, choice)
        now = datetime.now(UTC)
        made = Discard(
            study=study.name,
            id=digest(now, str(choice), length=8),
            reason=reason.strip(),
            choice=str(choice),
            launches=_distinct(rows["launch_id"]),
            benchmarks=_distinct(rows["stored_name"]) if choice.benchmarks else (),
            recorded_at=now,
        )
        lines = [*_extent(rows), *_effect_on_findings(timeline, made)]
        if dry_run:
            return [*lines, "This was a dry run: nothing is discarded."]
        amending.amend(store, made)
    return [*lines, f"Discarded as {made.id}. Nothing is deleted, and a backfill fills the holes."]


def list_discards(home: Home, study: Study) -> list[str]:
    in_force = Discards.load(Store(home), study.name).in_force
    return [*map(_described, in_force)] or [f"Nothing of {study.name} is discarded."]


def _described(each: Discard) -> str:
    size = counted(len(each.launches), "launch")
    return f"{each.id} of {each.recorded_at:%Y-%m-%d} ({each.choice}; {size}): {each.reason}"


def _chosen_rows(timeline: Timeline, choice: Choice) -> pa.Table:
    store, study = timeline.store, timeline.name
    rows = timeline.measurements(["run_id", "launch_id", "benchmark", "commit", "measured_at"])
    stored = store.table(Measurement, study, columns=["benchmark"])["benchmark"]
    rows = rows.append_column("stored_name", stored)
    names = _distinct(rows["benchmark"])
    run_ids = _distinct(rows["run_id"])
    runs = [_stored_id(each, run_ids) for each in choice.runs]
    _check_known("run", runs, run_ids)
    _check_known(
        "benchmark", choice.benchmarks, [*names, *map(timeline.study.declared_name, names)]
    )
    narrowed = RowFilter(benchmark=choice.benchmarks, since=choice.since, until=choice.until)
    keep = narrowed.of_benchmarks(timeline) & narrowed.of_dates()
    if choice.runs:
        keep &= pc.field("run_id").isin(runs)
    if choice.nodes:
        nodes = nodes_by_launch(store, study)
        _check_known("node", choice.nodes, sorted(set().union(*nodes.values())))
        on_them = [launch for launch, used in nodes.items() if not used.isdisjoint(choice.nodes)]
        keep &= pc.field("launch_id").isin(on_them)
    rows = ds.dataset(rows).to_table(filter=keep)
    if not rows.num_rows:
        raise InputError(f"study {study} has no measurement of {choice}; nothing was discarded")
    return rows


def _stored_id(given: str, stored: Sequence[str]) -> str:
    """Also takes a DAG run's id as Airflow shows it, without its DAG's prefix or its home's id."""
    fitting = [e for e in stored if re.fullmatch(rf"(.+-)?{re.escape(given)}(-[0-9a-f]{{6}})?", e)]
    if given not in stored and len(fitting) > 1:
        raise InputError(f'several runs have the id "{given}"; choose from {_some(fitting)}')
    return fitting[0] if fitting and given not in stored else given


def _check_known(kind: str, asked: Sequence[str], known: Iterable[str]) -> None:
    known = list(dict.fromkeys(known))
    for name in asked:
        if name not in known:
            raise InputError(f'no stored launch has the {kind} "{name}"; there are {_some(known)}')


def _extent(rows: pa.Table) -> list[str]:
    first, last = (pc.min_max(rows["measured_at"])[end].as_py() for end in ("min", "max"))
    launches = counted(len(_distinct(rows["launch_id"])), "launch")
    lines = [
        f"{counted(rows.num_rows, 'measurement')} in {launches}, "
        f"from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC",
        f"  Runs: {_some(_distinct(rows['run_id']))}",
        f"  Benchmarks: {_some(_distinct(rows['benchmark']))}",
    ]
    commits = [short(commit) for commit in _distinct(rows["commit"])]
    return [*lines, f"  Commits: {_some(commits)}"] if commits else lines


def _effect_on_findings(timeline: Timeline, made: Discard) -> list[str]:
    store, study = timeline.store, timeline.name
    discards = Discards(store, study, [*timeline.discards.in_force, made])
    before, after = ({f.id: f for f in Findings(timeline, d).all} for d in (None, discards))
    return [
        f"  Opens again: {headline(after[id])} [{id}]"
        if id in after
        else f"  Withdraws: {headline(finding)} [{id}]"
        for id, finding in before.items()
        if id not in after or after[id].state != finding.state
    ]


def _distinct(column: pa.ChunkedArray) -> tuple[str, ...]:
    return tuple(column.unique().drop_null().to_pylist())


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MOST_LISTED:,} others" if len(names) > _MOST_LISTED else ""
    return (", ".join(names[-_MOST_LISTED:]) or "none") + more
