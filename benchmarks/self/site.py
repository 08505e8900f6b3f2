"""Writes the site of 2,000 commits by 500 series, and of a tenth of that.

The synthetic study gets what real runs leave besides measurements: a verdict for each series, a
record of each launch with its environment, and each job's log.

    python benchmarks/self/site.py [--against CHECKOUT] [--keep DIR]
"""

import argparse
import json
import re
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from command_cost import of_command

SERIES = 500
COMMITS = (200, 2000)


def prepare(path: Path, commits: int) -> None:
    """Runs in a process of its own, as a child's peak memory starts at its parent's."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from synthetic import STUDY, fill

    from scalewatch.model.home import Home
    from scalewatch.model.records import JobRecord, LaunchRecord, Measurement, VerdictRecord
    from scalewatch.model.series import SERIES_KEY

    store = fill(Home(path), commits=commits, series=SERIES)

    def add(kind: type, rows: pa.Table, **columns: object) -> None:
        for name, value in columns.items():
            whole = isinstance(value, pa.ChunkedArray)
            rows = rows.append_column(name, value if whole else pa.repeat(value, rows.num_rows))
        store.append_table(kind, STUDY, "all", rows)

    shared = ["run_id", "commit", "value", "unit", "better"]
    rows = store.table(
        Measurement, STUDY, columns=[*SERIES_KEY, *shared, "launch_id", "measured_at"]
    )
    when = rows["measured_at"]
    add(VerdictRecord, rows.select([*SERIES_KEY, *shared]), outcome="unchanged", recorded_at=when)

    job = pc.binary_join_element_wise(rows["run_id"], rows["nodes"].cast(pa.string()), "-")
    rows = rows.append_column("job", job)
    packages = {f"package library-{number}": "1.2.3" for number in range(15)}
    launches = rows.group_by(["study", "run_id", "launch_id", "job", "commit"]).aggregate([])
    add(LaunchRecord, launches, environment=json.dumps(packages), log="", seconds=3.0)

    jobs = rows.group_by(["study", "run_id", "job", "cluster", "nodes"]).aggregate([])
    log = "[scalewatch] kernel_00 (rows=10000, strong): 1 ok in 2.8 s\n" * (SERIES // 5)
    ending = {"state": "completed", "reason": "", "node_hours": 0.2, "log": log}
    add(JobRecord, jobs, purpose="history", placement=jobs["job"], **ending)


def merge(path: Path, commits: int) -> None:
    """Adds one more commit, with a run that measures what the last one did."""
    from dataclasses import replace

    from synthetic import BETWEEN_COMMITS, STUDY, commit_hash

    from scalewatch.model.home import Home
    from scalewatch.model.records import CommitRecord, HeadRecord, Measurement, RunRecord
    from scalewatch.store.store import Store

    store, last, new = Store(Home(path)), commit_hash(commits - 1), commit_hash(commits)
    (head,) = store.records(HeadRecord, STUDY)
    changes = {
        CommitRecord: {"parent": last},
        HeadRecord: {"seen_at": head.seen_at + BETWEEN_COMMITS},
        RunRecord: {"run_id": "merge"},
        Measurement: {"run_id": "merge", "launch_id": "merge"},
    }
    for kind, changed in changes.items():
        rows = store.records(kind, STUDY, commit=last)
        store.append(STUDY, "merge", [replace(row, commit=new, **changed) for row in rows])


def first_page_bytes(site: Path) -> int:
    """Uncompressed. The first page draws no plot, so it does not load plotly."""
    index = site / "index.html"
    loaded = re.findall(r'(?:src|href|data-catalog)="([^"#]+\.(?:js|css))"', index.read_text())
    return sum(file.stat().st_size for file in [index, *(site / name for name in loaded)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another release, to write the same site")
    parser.add_argument("--commits", type=int, nargs="+", default=COMMITS)
    parser.add_argument("--keep", type=Path, help="where to keep the stores for the next time")
    arguments = parser.parse_args()
    for commits in arguments.commits:
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as other_process:
            home, other = Path(scratch, "home"), None
            prepared = Path(arguments.keep or scratch, str(commits))
            if not prepared.exists():
                other_process.submit(prepare, prepared, commits).result()
            shutil.copytree(prepared / "store", home / "store")
            print(f"{commits * SERIES:,} measurements")
            if arguments.against:
                other = of_command(home, "report", checkout=arguments.against)
                (home / "report").rename(home / "other")
                print(f"  {arguments.against}: {other}")
            costs = {"afresh": of_command(home, "report")}
            files = [file for file in (home / "report").rglob("*") if file.is_file()]
            print(
                f"  first page {first_page_bytes(home / 'report') / 1e3:.0f} KB, "
                f"whole site {sum(file.stat().st_size for file in files) / 1e6:.0f} MB "
                f"in {len(files):,} files"
            )
            other_process.submit(merge, home, commits).result()
            costs["after one more merge"] = of_command(home, "report")
            for label, cost in costs.items():
                print(f"  {label}: {cost}" + (f"; {cost.over(other)}" if other else ""))


if __name__ == "__main__":
    main()
