"""What an empty call reads under scalewatch, pytest-benchmark and asv, taking turns."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from probe_job import measure

TURNS = 5
EMPTY = "def empty():\n    pass\n"


def under_scalewatch(_: Path) -> float:
    return measure(f"{EMPTY}def case(benchmark):\n    benchmark(empty)")["time"].value


def under_pytest_benchmark(folder: Path) -> float:
    (folder / "test_empty.py").write_text(f"{EMPTY}def test(benchmark):\n    benchmark(empty)")
    command = [sys.executable, "-m", "pytest", "test_empty.py", "--benchmark-json=result.json"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return json.loads((folder / "result.json").read_text())["benchmarks"][0]["stats"]["median"]


def under_asv(folder: Path) -> float:
    def run(*command: str) -> str:
        return subprocess.run(
            command, cwd=folder, check=True, capture_output=True, text=True
        ).stdout

    (folder / "benchmarks").mkdir()
    (folder / "benchmarks/__init__.py").write_text("")
    (folder / "benchmarks/empty.py").write_text(EMPTY.replace("empty", "time_empty"))
    settings = {"version": 1, "project": "empty", "repo": ".", "branches": ["HEAD"]}
    (folder / "asv.conf.json").write_text(json.dumps(settings | {"environment_type": "existing"}))
    run("git", "init")
    run("git", "-c", "user.name=a", "-c", "user.email=a@a", "commit", "--allow-empty", "-m", "a")
    # asv keeps its description of the machine in the home folder.
    asv = ("env", f"HOME={folder}", "asv")
    run(*asv, "machine", "--yes")
    run(*asv, "run", "--python=same", "--set-commit-hash", run("git", "rev-parse", "HEAD").strip())
    (result,) = folder.glob("results/*/*-existing*.json")
    return json.loads(result.read_text())["results"]["empty.time_empty"][0][0]


def main() -> None:
    tools = {"scalewatch": under_scalewatch, "pytest-benchmark": under_pytest_benchmark}
    if shutil.which("asv"):
        tools["asv"] = under_asv
    else:
        print("asv is not on PATH; see requirements.txt")
    seconds = {name: [] for name in tools}
    for _ in range(TURNS):
        for name, tool in tools.items():
            with tempfile.TemporaryDirectory() as folder:
                seconds[name].append(tool(Path(folder)))
    own = statistics.median(seconds["scalewatch"])
    for name, values in seconds.items():
        median = statistics.median(values)
        print(f"{name:17} {median * 1e9:6.1f} ns   scalewatch reads {own / median:.2f} times this")


if __name__ == "__main__":
    main()
