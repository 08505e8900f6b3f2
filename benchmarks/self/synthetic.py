"""Fills a home with a seeded study of any size.

    python benchmarks/self/synthetic.py HOME [--commits 2000] [--series 500]

Each case has five series: its time on 1, 2, 4 and 8 nodes and its memory on one. There is 2% of
noise, one case in five has a lasting step, and one launch in a thousand fails.
"""

import argparse
import hashlib
import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.home import Home
from scalewatch.model.records import CommitRecord, HeadRecord, Measurement, RunRecord
from scalewatch.model.series import Case, params_json
from scalewatch.store.store import Store
from scalewatch.study.study import Study

STUDY = "synthetic"
START = datetime(2022, 1, 1, tzinfo=UTC)
BETWEEN_COMMITS = timedelta(hours=8)
SAMPLES = 5
COMMITS_PER_APPEND = 100


def commit_hash(number: int) -> str:
    return hashlib.sha1(str(number).encode()).hexdigest()


def fill(home: Home, *, commits: int = 2000, series: int = 500) -> Store:
    """Leaves each table compacted into one file."""
    store, random = Store(home), np.random.default_rng(0)
    keys = _series_keys(series)
    values = _values(keys, commits, random)
    _record_branch(store, commits, sorted(set(keys["benchmark"].to_pylist())))
    for first in range(0, commits, COMMITS_PER_APPEND):
        rows = _measurements(keys, first, values[first : first + COMMITS_PER_APPEND], random)
        store.append_table(Measurement, STUDY, f"from-{first}", rows)
    store.compact(everything=True)
    return store


def _series_keys(count: int) -> pa.Table:
    keys = []
    for number in range(count):
        case_number, kind = divmod(number, 5)
        benchmark, variant = divmod(case_number, 4)
        params = {"rows": 10_000 * 10 ** (variant % 2)}
        case = Case(f"kernel_{benchmark:02}", params, "weak" if variant > 1 else "strong")
        nodes = 2 ** (kind % 4)
        keys.append(
            {
                "study": STUDY,
                "benchmark": case.benchmark,
                "params": params_json(params),
                "scaling": case.scaling,
                "nodes": nodes,
                "ranks": nodes,
                "cluster": "slurm",
                "testbed": "slurm: AMD EPYC 7742",
                "metric": "memory" if kind == 4 else "time",
                "unit": "B" if kind == 4 else "s",
                "case": case.to_json(),
                "case_number": case_number,
            }
        )
    return pa.Table.from_pylist(keys)


def _values(keys: pa.Table, commits: int, random: np.random.Generator) -> np.ndarray:
    """A row for each commit and a column for each series."""
    case, nodes = keys["case_number"].to_numpy(), keys["nodes"].to_numpy()
    cases = case.max() + 1
    share = np.where(keys["scaling"].to_numpy() == "weak", 1 + 0.03 * nodes, 0.05 + 0.95 / nodes)
    level = 10 ** random.uniform(-3, 1, cases)[case] * share
    level = np.where(keys["metric"].to_numpy() == "memory", 2e8, level)
    step = np.where(np.arange(cases) % 5 == 0, random.choice([0.7, 1.2, 1.5], cases), 1)[case]
    has_stepped = np.arange(commits)[:, None] >= random.integers(0, commits, cases)[case]
    noise = random.lognormal(0, 0.02, has_stepped.shape)
    return level * np.where(has_stepped, step, 1) * noise


def _measurements(
    keys: pa.Table, first: int, values: np.ndarray, random: np.random.Generator
) -> pa.Table:
    numbers = range(first, first + len(values))
    commit, key = np.divmod(np.arange(values.size), keys.num_rows)
    rows, flat = keys.take(key), values.ravel()
    failed = random.random(flat.size) < 0.001
    run_ids = pa.array([f"run-{number:05}" for number in numbers]).take(commit)
    launch = pa.array(rows["case_number"].to_numpy() * 10 + rows["nodes"].to_numpy())
    columns = {
        "commit": pa.array([commit_hash(number) for number in numbers]).take(commit),
        "run_id": run_ids,
        "launch_id": pc.binary_join_element_wise(run_ids, launch.cast(pa.string()), "-"),
        "measured_at": pa.array([_date(number) for number in numbers]).take(commit),
        "value": pa.array(flat, mask=failed),
        "status": pc.if_else(failed, "failed", "ok"),
        "error": pc.if_else(failed, "RuntimeError: out of memory", None),
        "samples": _around(flat, np.where(failed, 0, SAMPLES), random),
        "rank_values": _around(flat, np.where(failed, 0, rows["ranks"].to_numpy()), random),
    }
    return pa.table({name: rows[name] for name in rows.column_names} | columns)


def _around(values: np.ndarray, counts: np.ndarray, random: np.random.Generator) -> pa.Array:
    scattered = np.repeat(values, counts) * random.lognormal(0, 0.01, counts.sum())
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(counts)), scattered)


def _date(number: int) -> datetime:
    return START + number * BETWEEN_COMMITS


def _record_branch(store: Store, count: int, benchmarks: list[str]) -> None:
    hashes = [commit_hash(number) for number in range(count)]
    definition = Study.model_validate(
        {
            "name": STUDY,
            "source": {"repository": "https://example.org/team/library.git"},
            "benchmarks": [{"name": name, "python": f"suite.py:{name}"} for name in benchmarks],
        }
    ).model_dump_json(exclude_unset=True)  # An earlier release refuses keys that it lacks.
    commits = [
        CommitRecord(
            study=STUDY,
            commit=commit,
            parent=parent,
            subject=f"Merge change {number}",
            committed_at=_date(number),
        )
        for number, (parent, commit) in enumerate(pairwise([None, *hashes]))
    ]
    runs = [
        RunRecord(
            study=STUDY,
            run_id=f"run-{number:05}",
            kind="history",
            commit=commit,
            started_at=_date(number),
            definition=definition,
        )
        for number, commit in enumerate(hashes)
    ]
    tags = {f"v1.{number}": commit for number, commit in enumerate(hashes[::100])}
    head = HeadRecord(study=STUDY, commit=hashes[-1], tags=json.dumps(tags), seen_at=_date(count))
    for records in (commits, runs, [head]):
        store.append(STUDY, "branch", records)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fill a home with a seeded study.")
    parser.add_argument("home", type=Path)
    parser.add_argument("--commits", type=int, default=2000)
    parser.add_argument("--series", type=int, default=500)
    arguments = parser.parse_args()
    fill(Home.find(arguments.home), commits=arguments.commits, series=arguments.series)
