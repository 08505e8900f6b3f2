"""Does importing asv files take time in proportion? 200 and 2,000 files of 50 benchmarks each.

python benchmarks/self/import_asv.py
"""

import hashlib
import json
import random
import tempfile
import time
from pathlib import Path

from scalewatch.importers.figures import Options
from scalewatch.model.home import Home
from scalewatch.workflow.importing import import_paths

BENCHMARKS = [f"suite_{number // 10}.time_case_{number}" for number in range(50)]
COLUMNS = ["result", "params", "version", "started_at", "duration", "samples"]


def write_results(folder: Path, count: int) -> None:
    noise = random.Random(0)
    (folder / "rack").mkdir(parents=True)
    declared = {name: {"param_names": [], "unit": "seconds"} for name in BENCHMARKS}
    (folder / "benchmarks.json").write_text(json.dumps(declared | {"version": 2}))
    for number in range(count):
        commit, date = hashlib.sha1(str(number).encode()).hexdigest(), 1.6e12 + number * 3.6e6
        results = {}
        for index, name in enumerate(BENCHMARKS):
            samples = sorted(noise.lognormvariate(-5, 0.02) for _ in range(10))
            results[name] = [[samples[5]], [], "f" * 64, int(date) + 999 * index, 1.0, [samples]]
        document = {
            "commit_hash": commit,
            "date": int(date),
            "params": {"machine": "rack", "python": "3.11"},
            "python": "3.11",
            "result_columns": COLUMNS,
            "results": results,
            "version": 2,
        }
        (folder / "rack" / f"{commit[:8]}-py3.11.json").write_text(json.dumps(document))


def timed_import(home: Path, folder: Path, expected: int) -> tuple[float, float]:
    """Seconds on the clock and of the CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    result = import_paths(Home(home), [folder], "imported", Options())
    seconds = time.perf_counter() - clock, time.process_time() - cpu
    if result.refusals or sum(map(len, result.added)) != expected:
        raise SystemExit(f"expected {expected} new rows: {result}")
    return seconds


def main() -> None:
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        for count in (5, 200, 2000):  # The first loads what is imported on first use.
            folder, home = Path(scratch, f"results-{count}"), Path(scratch, f"home-{count}")
            write_results(folder, count)
            seconds[count] = timed_import(home, folder, count * len(BENCHMARKS))
        again = timed_import(home, folder, 0)
    rows = {"200 files": seconds[200], "2,000 files": seconds[2000], "2,000 files again": again}
    for label, (clock, cpu) in rows.items():
        print(f"{label:<20}{clock:6.1f} s, {cpu:.1f} s of CPU")
    clock, cpu = (large / small for large, small in zip(seconds[2000], seconds[200], strict=True))
    print(f"Ten times the files take {clock:.1f} times the time, and {cpu:.1f} times the CPU time")


if __name__ == "__main__":
    main()
