"""Judging one merge in a large store, against a plain read of its compacted measurements.

python benchmarks/self/judging.py
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime

import pyarrow.parquet as pq
from synthetic import STUDY, commit_hash, fill

from scalewatch.model.home import Home
from scalewatch.model.records import Measurement
from scalewatch.results.study import StudyResults
from scalewatch.results.timeline import Timeline
from scalewatch.workflow.judge.detect import assess
from scalewatch.workflow.runs.run import Run

SERIES = 500
ROUNDS = 5


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(home: Home, commits: int) -> float:
    store = fill(home, commits=commits, series=SERIES)
    head = commit_hash(commits - 1)
    rows = store.records(Measurement, STUDY, commit=head)
    run = Run(
        home=home,
        study=Timeline(store, STUDY).study,
        id=rows[0].run_id,
        kind="history",
        commit=head,
        started_at=datetime.now(UTC),
    )
    (table,) = store.path.glob("measurement/*/*.parquet")
    pairs = [
        (
            seconds(lambda: assess(StudyResults(store, run.study), run, rows)),
            seconds(lambda: pq.read_table(table)),
        )
        for _ in range(ROUNDS)
    ]
    judging, reading = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{commits * SERIES:>9,} measurements: judging {judging:.2f} s, "
        f"a plain read {reading:.2f} s, ratio {judging / reading:.1f}"
    )
    return judging


if __name__ == "__main__":
    times = []
    for count in (200, 2000):
        with tempfile.TemporaryDirectory() as folder:
            times.append(measure(Home.find(folder), count))
    print(f"Ten times the data takes {times[1] / times[0]:.1f} times as long.")
