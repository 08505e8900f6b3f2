"""The size of the store's branch as runs add up, against the same rows in one file a table.

python benchmarks/self/branch_size.py [RUNS [RUNS_PER_PUSH]]
"""

import random
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from scalewatch.model.home import Home
from scalewatch.model.records import CommitRecord, HeadRecord, Measurement, RunRecord
from scalewatch.store.store import Store
from scalewatch.study.repository import Branch
from scalewatch.workflow.sharing import SharedStudy

SERIES, SAMPLES = 20, 10


def add_run(store: Store, number: int) -> None:
    run, commit, now = f"run-{number}", random.randbytes(20).hex(), datetime.now(UTC)
    both = {"study": "lib", "commit": commit}
    place = {"cluster": "c", "testbed": "t", "nodes": 1, "ranks": 1, "threads": 1, "device": "cpu"}
    measurements = [
        Measurement(
            **both,
            **place,
            benchmark=f"benchmark-{series}",
            metric="time",
            run_id=run,
            launch_id=f"{commit[:12]}-0-{series:04}",
            measured_at=now,
            value=random.gauss(1, 0.02),
            unit="s",
            samples=tuple(random.gauss(1, 0.02) for _ in range(SAMPLES)),
        )
        for series in range(SERIES)
    ]
    for rows in (
        [CommitRecord(**both, parent=None)],
        [HeadRecord(**both, tags="{}", seen_at=now)],
        [RunRecord(**both, run_id=run, kind="history", started_at=now, definition="{}")],
        measurements,
    ):
        store.append("lib", run, rows)


def sizes(remote: Path, scratch: Path) -> tuple[int, int]:
    """Returns the bytes that a full clone downloads, and those of its rows once compacted."""
    clone = ["git", "clone", "--quiet", "--branch=scalewatch-results", remote.as_uri(), scratch]
    subprocess.run(clone, check=True)
    Store(Home(scratch)).compact(everything=True)
    downloaded, rows = (
        sum(file.stat().st_size for file in scratch.rglob(pattern))
        for pattern in ("*.pack", "*.parquet")
    )
    shutil.rmtree(scratch)
    return downloaded, rows


def main(runs: int = 1000, runs_per_push: int = 1) -> None:
    random.seed(0)
    with TemporaryDirectory() as name:
        folder = Path(name)
        remote, home = folder / "remote.git", Home(folder / "home")
        subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
        shared = SharedStudy(home, "lib", Branch(repository=str(remote)))
        for number in range(1, runs + 1):
            add_run(Store(home), number)
            if number % runs_per_push == 0:
                shared.push()
            if number in (runs // 10, runs // 2, runs):
                downloaded, rows = sizes(remote, folder / "clone")
                print(f"{number} runs: clone {downloaded / 1e6:.2f} MB, rows {rows / 1e6:.2f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
