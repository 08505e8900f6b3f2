"""A library in a real repository, with a real benchmark program that prints exact figures.

Timings on a shared machine cannot be tested without flakiness, so the program prints the time
that the commit's `costs.sh` dictates. Everything else, from git to the launcher, is real.
"""

import json
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from scalewatch.cli.main import main
from scalewatch.model.records import Finding
from scalewatch.results.findings import current_findings
from scalewatch.store.store import Store
from support.repository import Repository

PROGRAM = """\
name=$1 ranks=$2 solve=1 sort=1 loss=0.5 accuracy=0.9 machine=1
code=${SCALEWATCH_PREFIX:-$SCALEWATCH_CHECKOUT}
if [ -n "$code" ]; then . "$code/costs.sh"; fi
. "$3"
eval "cost=\\$$name"
if [ "$cost" = broken ]; then echo "$name is broken" >&2; exit 1; fi
awk "BEGIN { print \\"seconds\\", $cost * $machine / $ranks }"
echo "loss $loss accuracy $accuracy"
"""


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def outcomes(self, metric="time"):
        """{(benchmark, ranks): outcome}, from `--json`."""
        rows = (row for row in self.json if row["metric"] == metric)
        return {(row["benchmark"], row["ranks"]): row["outcome"] for row in rows}


@pytest.fixture
def scalewatch(capsys, monkeypatch):
    """Runs the command in this process, which spares each test the imports."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["scalewatch", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        if ended.value.code == 130:  # The command took the Ctrl-C that was meant for pytest.
            raise KeyboardInterrupt
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return call


class Library:
    def __init__(self, folder, home, scalewatch):
        self.repository = Repository(folder / "library")
        self.home, self.scalewatch = home, scalewatch
        self.file = folder / "study" / "study.yaml"
        self.file.parent.mkdir()
        self.file.with_name("program.sh").write_text(PROGRAM)
        self.machine = folder / "machine.sh"
        self.set_machine("")
        self.study = {
            "name": "lib",
            "source": {"repository": str(self.repository.path)},
            "metrics": {"time": {"pattern": r"seconds (\S+)"}, "memory": {"tolerance": "900%"}},
            "explain": False,
            "benchmarks": [self.benchmark("solve")],
        }
        self._commits = 0

    def benchmark(self, program, /, **keys):
        command = ["sh", "program.sh", program, "{ranks}", str(self.machine)]
        return {"name": program, "command": command, "rounds": 1, "warmup": 0, "strong": {}} | keys

    def set_machine(self, lines):
        """Shell lines that every commit's launches run."""
        self.machine.write_text(lines)

    def commit(self, costs="", subject="Change", **options):
        self._commits += 1
        date = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=self._commits)).isoformat()
        return self.repository.commit(subject, {"costs.sh": costs}, **{"date": date} | options)

    def save(self):
        self.file.write_text(yaml.safe_dump(self.study, sort_keys=False))
        return self.file

    def command(self, name, *arguments):
        return self.scalewatch(name, self.save(), *arguments, "--no-report")

    def run(self, *arguments):
        return self.command("run", "--json", *arguments)

    def with_history(self):
        """Five clean commits, measured."""
        commits = [self.commit() for _ in range(5)]
        done = self.command("backfill", "..HEAD")
        assert done.code == 0, done
        return commits

    def stored(self, kind, /, **equal):
        return Store(self.home).records(kind, "lib", **equal)

    def findings(self) -> list[Finding]:
        return current_findings(Store(self.home), "lib")


@pytest.fixture
def library(tmp_path, home, scalewatch):
    return Library(tmp_path, home, scalewatch)
