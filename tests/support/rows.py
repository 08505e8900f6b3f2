"""Rows of the store, with everything that a test does not care about filled in."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from scalewatch.model.records import CommitRecord, HeadRecord, Measurement, RunRecord

STUDY = "kernels"


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def measurement(commit=None, value=1.0, **columns):
    run_id = columns.get("run_id", f"run-{commit}")
    usual = {
        "study": STUDY,
        "benchmark": "kmeans",
        "cluster": "local",
        "testbed": "local: Xeon",
        "metric": "time",
        "run_id": run_id,
        "launch_id": f"{run_id}-0",
        "measured_at": day(0),
        "unit": "s",
    }
    return Measurement(commit=commit, value=value, **usual | columns)


def record_branch(store, commits, *, seen=0, dates=None, tags=None):
    """The branch's first parents, oldest first, as a run on day `seen` finds them."""
    dates = dates or range(len(commits))
    records = [
        CommitRecord(
            study=STUDY,
            commit=commit,
            parent=parent,
            subject=f"Do {commit}",
            committed_at=day(date),
        )
        for (parent, commit), date in zip(pairwise([None, *commits]), dates, strict=True)
    ]
    head = HeadRecord(
        study=STUDY, commit=commits[-1], tags=json.dumps(tags or {}), seen_at=day(seen)
    )
    store.append(STUDY, f"commits-{seen}", records)
    store.append(STUDY, f"head-{seen}", [head])


def record_definition(store, *benchmarks, started=0):
    definition = {"name": STUDY, "benchmarks": [{"command": "true"} | each for each in benchmarks]}
    run = RunRecord(
        study=STUDY,
        run_id=f"run-{started}",
        kind="history",
        commit=None,
        started_at=day(started),
        definition=json.dumps(definition),
    )
    store.append(STUDY, run.run_id, [run])
