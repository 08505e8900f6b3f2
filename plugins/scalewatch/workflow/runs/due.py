"""Which benchmarks a scheduled run measures, given that some run only `every` so often."""

from datetime import UTC, datetime, timedelta

import pyarrow.compute as pc

from scalewatch.model.errors import NothingDueError
from scalewatch.model.home import Home
from scalewatch.model.records import RunRecord
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from scalewatch.study.study import Study

_MOST_SLACK = timedelta(hours=12)


def due_benchmarks(home: Home, study: Study) -> list[str]:
    """Names those that are due. Empty means that none has to be left out."""
    scheduled = [each for each in study.benchmarks if "schedule" in each.when]
    if not any(each.every for each in scheduled):
        return []
    now, last = datetime.now(UTC), _last_measured(home, study)
    due = [
        each.name
        for each in scheduled
        if not each.every
        or each.name not in last
        or now - last[each.name] >= _with_slack(timedelta(seconds=each.every))
    ]
    if not due:
        raise NothingDueError(f"no benchmark of {study.name} is due")
    return due


def _with_slack(interval: timedelta) -> timedelta:
    """Shortens it, so that a run which began a little late does not skip the next tick."""
    return interval - min(interval / 10, _MOST_SLACK)


def _last_measured(home: Home, study: Study) -> dict[str, datetime]:
    """Finds when the last run of each benchmark's version began.

    Its own failure counts, as that has been paid for. A fault of the cluster or the build does not.
    """
    store = Store(home)
    runs = store.table(RunRecord, study.name, filter=pc.field("kind") == "history").to_pydict()
    began: dict[str, datetime] = dict(zip(runs["run_id"], runs["started_at"], strict=True))
    ran = pc.field("value").is_valid() | (pc.field("cause") == "benchmark")
    columns = ["benchmark", "version", "run_id"]
    rows = Timeline(store, study).counted(columns, ran)
    last: dict[str, datetime] = {}
    for row in rows.group_by(columns).aggregate([]).to_pylist():
        name = study.declared_name(row["benchmark"])
        is_current = any(e.name == name and e.has_version(row["version"]) for e in study.benchmarks)
        if is_current and (time := began.get(row["run_id"])):
            last[name] = max(time, last.get(name, time))
    return last
