"""`compare` beside a warm `asv continuous`: ten functions of 2 ms, of which one has doubled.

python benchmarks/self/against_asv.py [ROUNDS]

Both tools run once to get warm, and then in turns. asv is in benchmarks/self/requirements.txt.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from command_cost import Cost

COUNT = 10
LIBRARY = """\
import time

def work(number):
    end = time.perf_counter() + 0.002 * (FACTOR if number == 0 else 1)
    while time.perf_counter() < end:
        pass
"""
ASV_SETTINGS = {
    "version": 1,
    "project": "lib",
    "repo": "../lib",
    "branches": ["main"],
    "environment_type": "virtualenv",
    "build_command": [],
    "uninstall_command": [],
    "install_command": [
        'python -c "import shutil, sysconfig; '
        "shutil.copy('{build_dir}/lib.py', sysconfig.get_path('purelib'))\""
    ],
}
SCALEWATCH = [sys.executable, "-c", "from scalewatch.cli.main import main; main()"]


def write_project(folder: Path) -> None:
    (folder / "lib").mkdir()
    git = ["git", "-C", str(folder / "lib"), "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-qb", "main"], check=True)
    for factor in ("1", "2.0"):
        (folder / "lib/lib.py").write_text(LIBRARY.replace("FACTOR", factor))
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", f"Take {factor}"], check=True)
    numbers = range(COUNT)
    study = {
        "name": "lib",
        "source": {"repository": "../lib"},
        "benchmarks": [{"name": f"f{n}", "python": f"suite.py:f{n}"} for n in numbers],
    }
    files = {
        "asv/asv.conf.json": json.dumps(ASV_SETTINGS),
        "asv/benchmarks/__init__.py": "",
        "asv/benchmarks/suite.py": "import lib\n"
        + "".join(f"def time_f{n}():\n    lib.work({n})\n" for n in numbers),
        "study/study.yaml": json.dumps(study),
        "study/suite.py": "import lib\n"
        + "".join(f"def f{n}(benchmark):\n    benchmark(lib.work, {n})\n" for n in numbers),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def timed(command: list[str], folder: Path) -> tuple[Cost, str]:
    variables = {"HOME": str(folder.parent), "SCALEWATCH_HOME": str(folder.parent / "home")}
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode > 1:  # Both end with 1 for a regression.
        sys.exit(done.stdout + done.stderr)
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(seconds, cpu_seconds, after.ru_maxrss / 1000), done.stdout


def with_asv(folder: Path) -> float:
    timed(["asv", "machine", "--yes"], folder / "asv")
    cost, output = timed(["asv", "continuous", "HEAD~1", "HEAD"], folder / "asv")
    found = [line.split("|")[-2].strip() for line in output.splitlines() if line.startswith("| +")]
    print(f"asv continuous: {cost.seconds:.1f} s; regressed: {found}")
    return cost.seconds


def with_scalewatch(folder: Path) -> float:
    cost, output = timed(
        [*SCALEWATCH, "compare", ".", "HEAD~1", "HEAD", "--json"], folder / "study"
    )
    rows = [row for row in json.loads(output) if row["metric"] == "time"]
    found = [row["benchmark"] for row in rows if row["outcome"] == "regressed"]
    run = max((folder / "home/jobs/lib").glob("compare-*"))
    launches = len(list(run.glob("*/results/*/")))
    print(f"scalewatch compare: {cost.seconds:.1f} s, {launches} launches; regressed: {found}")
    return cost.seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_project(project := Path(name))
        rounds = int(sys.argv[1]) if sys.argv[1:] else 3
        ratios = [with_scalewatch(project) / with_asv(project) for _ in range(1 + rounds)]
    print(f"ratio {statistics.median(ratios[1:]):.2f}, at a load of {os.getloadavg()[0]:.1f}")
