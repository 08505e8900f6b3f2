"""A sweep over 1 to 4 Slurm nodes: `scalewatch run`, ReFrame and a bare sbatch loop, side by side.

Each starts the same trivial MPI program with the same launcher, on the tests' Slurm sandbox. The
bare loop submits all four jobs at once and asks squeue ten times a second.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from command_cost import of_command

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.slurm import ENVIRONMENT, sandbox

NODES = (1, 2, 3, 4)
LAUNCHER = "srun --mpi=pmi2"
PROGRAM = """\
from mpi4py import MPI

def allreduce(benchmark):
    benchmark(MPI.COMM_WORLD.allreduce, 1)

if __name__ == "__main__":
    for _ in range(3):
        total = MPI.COMM_WORLD.allreduce(1)
    if MPI.COMM_WORLD.rank == 0:
        print("ranks", total)
"""
STUDY = {
    "name": "sweep",
    "cluster": {"scheduler": "slurm", "launcher": LAUNCHER, "env": ENVIRONMENT},
    "matrix": {"nodes": NODES},
    "benchmarks": [{"name": "allreduce", "python": "program.py:allreduce", "rounds": 3}],
}
REFRAME_SITE = {
    "systems": [
        {
            "name": "sandbox",
            "hostnames": [".*"],
            "partitions": [
                {"name": "main", "scheduler": "slurm", "launcher": "srun", "environs": ["builtin"]}
            ],
        }
    ],
    "general": [{"topology_prefix": "topology"}],
}
REFRAME_TEST = """\
import reframe as rfm
import reframe.utility.sanity as sn

@rfm.simple_test
class Sweep(rfm.RunOnlyRegressionTest):
    nodes = parameter({nodes})
    valid_systems = ["*"]
    valid_prog_environs = ["*"]
    executable = {python!r}
    executable_opts = [{program!r}]
    num_tasks_per_node = 1

    @run_before("run")
    def place(self):
        self.num_tasks = self.nodes
        self.job.launcher.options = ["--mpi=pmi2"]

    @sanity_function
    def one_world(self):
        return sn.assert_found(f"ranks {{self.nodes}}", self.stdout)
"""


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def bare_loop(folder: Path) -> None:
    launch = f"--wrap={LAUNCHER} {sys.executable} program.py"
    for nodes in NODES:
        run(folder, "sbatch", f"--nodes={nodes}", f"--output=../bare-{nodes}.out", launch)
    while run(folder, "squeue", "--noheader"):
        time.sleep(0.1)
    for nodes in NODES:
        assert f"ranks {nodes}" in (folder.parent / f"bare-{nodes}.out").read_text()


def scalewatch(folder: Path, checkout: Path | None = None) -> None:
    # With a history, noise would now and then add jobs that confirm a suspect.
    home = Path(tempfile.mkdtemp(dir=folder.parent))
    of_command(home, "run", folder / "study.yaml", "--no-report", checkout=checkout)


def reframe(folder: Path) -> None:
    run(folder.parent, "reframe", "-C", "site.json", "-c", "check.py", "--run")


def prepare(scratch: Path) -> Path:
    folder = scratch / "study"
    folder.mkdir()
    (folder / "program.py").write_text(PROGRAM)
    (folder / "study.yaml").write_text(json.dumps(STUDY))
    (scratch / "site.json").write_text(json.dumps(REFRAME_SITE))
    program = str(folder / "program.py")
    test = REFRAME_TEST.format(nodes=NODES, python=sys.executable, program=program)
    (scratch / "check.py").write_text(test)
    return folder


def seconds(contender: Callable[[Path], None], folder: Path) -> float:
    while run(folder, "squeue", "--noheader"):
        time.sleep(0.1)
    # Slurm starts jobs on a tick of one second, with which the contenders must not fall in step.
    time.sleep(int.from_bytes(os.urandom(1)) / 256)
    began = time.perf_counter()
    contender(folder)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--against", type=Path, help="another release, to run the same sweep")
    arguments = parser.parse_args()
    repeats = arguments.repeats
    contenders = {"sbatch loop": bare_loop, "scalewatch": scalewatch}
    if arguments.against:
        contenders["the other"] = partial(scalewatch, checkout=arguments.against)
    if shutil.which("reframe"):
        contenders["ReFrame"] = reframe
    else:
        print("reframe is not on PATH, and is left out; see benchmarks/self/requirements.txt")
    times: dict[str, list[float]] = {name: [] for name in contenders}
    # ReFrame's default back end needs accounting.
    options = ["--accounting"] if "ReFrame" in contenders else []
    with sandbox(*options) as slurm, tempfile.TemporaryDirectory() as scratch:
        folder = prepare(Path(scratch))
        os.environ.update(ENVIRONMENT, SLURM_CONF=str(slurm.conf), HOME=scratch)
        # pip compiled ReFrame, and the first sweep must be allowed to compile a checkout.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for _ in range(1 + repeats):
            for name, contender in contenders.items():
                times[name].append(seconds(contender, folder))
    print(f"Median of {repeats} sweeps, after one to warm up:")
    bare = statistics.median(times["sbatch loop"][1:])
    for name, (_, *timed) in times.items():
        median, spread = statistics.median(timed), f"{min(timed):.2f} to {max(timed):.2f}"
        print(f"{name:12} {median:6.2f} s ({spread})  {median / bare:.2f} x the loop")


if __name__ == "__main__":
    main()
