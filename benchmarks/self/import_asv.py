"""Importing asv's results, beside `json.load` of the same files.

    python benchmarks/self/import_asv.py [RESULTS] [--against CHECKOUT]

Without a folder of results, it makes 2,000 files of 50 benchmarks each.
"""

import argparse
import hashlib
import json
import random
import tempfile
from pathlib import Path

from command_cost import of_command, of_python

LOAD = """\
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.json"):
    with path.open() as file:
        json.load(file)
"""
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?")
    parser.add_argument("--against", type=Path, help="another release, to import the same files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = arguments.results or Path(scratch, "results")
        if not arguments.results:
            write_results(results, 2000)
        command = ["import", results, "--study", "imported"]
        ours = of_command(Path(scratch, "ours"), *command)
        print(f"scalewatch import: {ours}")
        floor = of_python(LOAD, results)
        print(f"json.load: {floor}; the import takes {ours.over(floor)}")
        if arguments.against:
            other = of_command(Path(scratch, "other"), *command, checkout=arguments.against)
            print(f"{arguments.against}: {other}; the import takes {ours.over(other)}")


if __name__ == "__main__":
    main()
