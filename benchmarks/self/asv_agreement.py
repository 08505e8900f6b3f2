"""Runs some cases of an asv suite under asv and under scalewatch, and compares their times.

    python benchmarks/self/asv_agreement.py ASV_CONF CLASS_OR_BENCHMARK...

Both take the project from this Python's path. asv must be installed.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from scalewatch.importers.figures import Options
from scalewatch.importers.result_file import ResultFile
from scalewatch.importers.tools import asv
from scalewatch.study.asv_suite import suite_folder


def under_asv(conf: Path, names: list[str], folder: Path) -> dict[tuple[str, ...], float]:
    settings = {"version": 1, "project": "any", "branches": ["HEAD"], "results_dir": "results"}
    settings |= {
        "repo": ".",
        "environment_type": "existing",
        "benchmark_dir": str(suite_folder(conf)),
    }
    (folder / "asv.conf.json").write_text(json.dumps(settings))
    git = ["git", "-c", "user.name=any", "-c", "user.email=any@example.org"]
    chosen = [f"--bench=(^|\\.){name}(\\.|\\(|$)" for name in names]
    command = [sys.executable, "-m", "asv"]
    for step in (
        [*git, "init", "--quiet"],
        [*git, "commit", "--quiet", "--allow-empty", "--message=Any"],
        [*command, "machine", "--yes"],
        [*command, "run", "-E", f"existing:{sys.executable}", "--set-commit-hash=HEAD", *chosen],
    ):
        subprocess.run(["env", f"HOME={folder}", *step], cwd=folder, stdout=sys.stderr)
    [file] = folder.glob("results/*/*-existing*.json")
    return by_case(asv.read(ResultFile.open(file, Options())).to_pylist())


def under_scalewatch(conf: Path, names: list[str], folder: Path) -> dict[tuple[str, ...], float]:
    suite = {"name": "suite", "asv": conf.name, "cases": names}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=conf.parent) as study:
        study.write(json.dumps({"name": "agreement", "files": [], "benchmarks": [suite]}))
        study.flush()
        command = ["env", f"SCALEWATCH_HOME={folder}/home", "scalewatch", "run", study.name]
        done = subprocess.run([*command, "--trial", "--json"], stdout=subprocess.PIPE)
    return by_case(json.loads(done.stdout))


def by_case(rows: list[dict]) -> dict[tuple[str, ...], float]:
    return {
        (row["benchmark"], row["params"] or "{}", row["version"]): row["value"]
        for row in rows
        if row["metric"] == "time" and row["value"]
    }


def main() -> None:
    conf, names = Path(sys.argv[1]).resolve(), sys.argv[2:]
    with tempfile.TemporaryDirectory() as folder:
        theirs = under_asv(conf, names, Path(folder))
        ours = under_scalewatch(conf, names, Path(folder))
    ratios = {case: ours[case] / theirs[case] for case in sorted(ours.keys() & theirs.keys())}
    for case, ratio in ratios.items():
        print(f"{ratio:5.2f}  {theirs[case]:9.3g} s  {case[0]} {case[1]}")
    print(f"{len(ratios)} cases in both, {len(ours.keys() ^ theirs.keys())} in one alone")
    print(
        "Quartiles of ours over asv's:",
        [round(q, 2) for q in statistics.quantiles(ratios.values())],
    )


if __name__ == "__main__":
    main()
