"""`scalewatch serve`, started as a user starts it, on a folder of small studies."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scalewatch.clusters import jobs
from scalewatch.clusters.submission import Job
from scalewatch.model.folders import JobFolder
from scalewatch.model.home import Home
from support.airflow_server import Driver, wait_for, write_study
from support.repository import Repository
from support.slurm import ENVIRONMENT

SECRET = "shared with the forge"
SUITE = """\
import os, pathlib, time

def version(benchmark, size):
    import library
    benchmark(sum, range(size))
    benchmark.record("version", library.VERSION)
    benchmark.record("secrets", sum("SECRET" in n or "AIRFLOW" in n for n in os.environ))

def allreduce(benchmark):
    benchmark.record("ranks_seen", benchmark(benchmark.comm.allreduce, 1))

def gated(benchmark):
    gate = pathlib.Path(os.environ["GATE"])
    with (gate / "starts").open("a") as starts:
        starts.write(".")
    while not (gate / "go").exists():
        time.sleep(0.1)
    assert not (gate / "go").read_text(), "told to fail"
    benchmark(int)

def gated_at_the_head(benchmark):
    import library
    gated(benchmark) if library.VERSION == 3 else benchmark(int)
"""
GATED_COMMAND = 'echo >>"$GATE/starts"; until [ -e "$GATE/go" ]; do sleep 0.1; done; echo seconds 1'
# The gate lets all jobs through, or one by its name. The third day's commit takes twice as long.
STEPPED_COMMAND = """\
job=$(basename "$(dirname "$(dirname "$PWD")")")
until [ -e "$GATE/go" ] || [ -e "$GATE/$job" ]; do sleep 0.1; done
if grep -q 3 "$SCALEWATCH_CHECKOUT/library.py"; then echo seconds 2; else echo seconds 1; fi
"""
QUICK = {"rounds": 2, "warmup": 0}
# These tests are about Airflow, and noise must not start a bisection in the middle of them.
UNJUDGED = {name: {"alert": False, "tolerance": "99%"} for name in ("time", "memory", "version")}


@dataclass
class Served:
    folder: Path
    process: subprocess.Popen
    airflow: Driver
    repository: Repository
    commits: list[str]
    """Of the first to the third of March 2024. Each has its day as the library's version."""

    @property
    def output(self):
        return (self.folder / "serve.out").read_text()


def write_studies(folder):
    repository = Repository(folder / "library")
    commits = [
        repository.commit(
            f"Day {day}", {"library.py": f"VERSION = {day}"}, date=f"2024-03-0{day}T12:00Z"
        )
        for day in (1, 2, 3)
    ]
    studies = folder / "my studies"
    version = {"python": "suite.py:version", "params": {"size": 10}, **QUICK}
    allreduce = {"name": "allreduce", "python": "suite.py:allreduce", **QUICK}
    written = [
        write_study(
            studies,
            "library",
            source={"repository": str(repository.path), "branch": "main"},
            schedule="0 2 * * *",
            explain=True,
            webhook={"secret_env": "HOOK_SECRET"},
            benchmarks=[
                {"name": "always", **version},
                {"name": "nightly", "when": "schedule", **version},
            ],
            metrics=UNJUDGED,
            tune={"benchmark": "always", "params": {"size": [10, 10**6]}, "repeats": 1},
        ),
        write_study(
            studies,
            "hooked",
            source={"repository": str(repository.path)},
            webhook={"connection": "hook"},
            cluster={"env": {"GATE": str(folder / "gate")}},
            benchmarks=[{"name": "gated", "python": "suite.py:gated_at_the_head", **QUICK}],
        ),
        write_study(
            studies / "sub-folder",
            "gated",
            cluster={"env": {"GATE": str(folder / "gate")}},
            benchmarks=[{"name": "gated", "python": "suite.py:gated", **QUICK}],
        ),
        write_study(
            studies,
            "judged",
            source={"repository": str(repository.path)},
            cluster={"env": {"GATE": str(folder / "gate")}},
            metrics={"time": {"pattern": r"seconds (\S+)"}, "memory": UNJUDGED["memory"]},
            benchmarks=[
                {"name": name, "command": ["sh", "-c", script], "rounds": 1, "warmup": 0}
                for name, script in (("quick", "echo seconds 1"), ("gated", GATED_COMMAND))
            ],
        ),
        write_study(
            studies,
            "stepped",
            source={"repository": str(repository.path)},
            cluster={"env": {"GATE": str(folder / "gate")}},
            metrics={"time": {"pattern": r"seconds (\S+)"}, "memory": UNJUDGED["memory"]},
            benchmarks=[{"name": "solve", "command": ["sh", "solve.sh"], "rounds": 1, "warmup": 0}],
        ),
        write_study(
            studies,
            "on-slurm",
            cluster="../slurm.yaml",
            matrix={"nodes": [1, 2, 3, 4]},
            benchmarks=[allreduce],
        ),
        write_study(
            studies,
            "over-ssh",
            cluster={
                "name": "remote",
                "scheduler": "slurm",
                "env": ENVIRONMENT,
                "python": sys.executable,
                "ssh": {"connection": "login", "config": str(folder / "ssh_config")},
            },
            benchmarks=[allreduce],
        ),
    ]
    for path in written:
        (path.parent / "suite.py").write_text(SUITE)
    (studies / "stepped" / "solve.sh").write_text(STEPPED_COMMAND)
    (studies / "slurm.yaml").write_text(json.dumps({"scheduler": "slurm", "env": ENVIRONMENT}))
    (studies / "broken.yaml").write_text("name: broken\nbenchmarks: []\nmatrx: {nodes: 1}\n")
    (folder / "ssh_config").touch()
    (folder / "gate").mkdir()
    return studies, repository, commits


@contextmanager
def serving(folder):
    studies, repository, commits = write_studies(folder)
    with served_on(folder, studies) as (process, airflow):
        airflow.wait_for_dags("library")
        yield Served(folder, process, airflow, repository, commits)


@contextmanager
def served_on(folder, studies):
    """Gives the process of `scalewatch serve`, and a driver of its Airflow."""
    home, out = Home(folder / "home"), folder / "serve.out"
    environment = os.environ | {
        "SCALEWATCH_HOME": str(home.path),
        "HOOK_SECRET": SECRET,
        # A link that only the tests which need Slurm make.
        "SLURM_CONF": str(folder / "slurm.conf"),
        "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "False",
        # The user's own Airflow must be left alone.
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{folder}/own.db",
    }
    with out.open("w") as output:
        command = ["scalewatch", "serve", "--studies", studies, "--port", "0"]
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        wait_for(lambda: "Ctrl-C" in out.read_text() or process.poll() is not None, "serve")
        assert process.poll() is None, out.read_text()
        url = re.search(r"Airflow +(http\S+)", out.read_text())[1]
        passwords = Path(re.search(r"Password +in (.+)", out.read_text())[1])
        yield process, Driver(url, json.loads(passwords.read_text())["admin"], home)
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()
        for file in home.jobs.glob(f"*/*/sw-*/{JobFolder.submission}"):
            jobs.cancel(Job.load(file.parent))
