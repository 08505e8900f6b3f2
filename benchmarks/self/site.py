"""Writes the site of 2,000 commits by 500 series, and of a tenth of that.

The synthetic study gets what real runs leave besides measurements: a verdict for each series, a
record of each launch with its environment, and each job's log.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SERIES = 500
COMMITS = (200, 2000)


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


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


def write_site(home: Path) -> Cost:
    command = [sys.executable, "-c", "from scalewatch.cli.main import main; main()", "report"]
    started = time.perf_counter()
    process = subprocess.Popen(
        command, env=os.environ | {"SCALEWATCH_HOME": str(home)}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("scalewatch report failed")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - started, cpu_seconds, usage.ru_maxrss * 1024 / 1e6)


def first_page_bytes(site: Path) -> int:
    """Uncompressed. The first page draws no plot, so it does not load plotly."""
    index = site / "index.html"
    loaded = re.findall(r'(?:src|href|data-catalog)="([^"#]+\.(?:js|css))"', index.read_text())
    return sum(file.stat().st_size for file in [index, *(site / name for name in loaded)])


def main() -> None:
    costs = []
    for commits in COMMITS:
        with tempfile.TemporaryDirectory() as scratch:
            home = Path(scratch)
            with ProcessPoolExecutor(1) as other_process:
                other_process.submit(prepare, home, commits).result()
            costs.append(cost := write_site(home))
            files = [file for file in (home / "report").rglob("*") if file.is_file()]
            print(
                f"{commits * SERIES:>9,} measurements: {cost.seconds:.1f} s "
                f"({cost.cpu_seconds:.1f} s of CPU), {cost.megabytes:.0f} MB of memory; "
                f"first page {first_page_bytes(home / 'report') / 1e3:.0f} KB, "
                f"whole site {sum(file.stat().st_size for file in files) / 1e6:.0f} MB "
                f"in {len(files):,} files"
            )
    small, large = costs
    print(
        f"Ten times the data takes {large.seconds / small.seconds:.1f} times the time, "
        f"{large.cpu_seconds / small.cpu_seconds:.1f} times the CPU time "
        f"and {large.megabytes / small.megabytes:.1f} times the memory"
    )


if __name__ == "__main__":
    main()
