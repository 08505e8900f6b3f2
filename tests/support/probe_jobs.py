"""Job folders for the probe, performed by the real zipapp in a process of its own."""

import io
import os
import subprocess
import sys
import tarfile
import textwrap
import time
from pathlib import Path

from scalewatch.probe.description import Code, JobDescription, Launch
from scalewatch.probe.results import launch_folder, read_cases, read_launch
from scalewatch.probe.zipapp import probe_archive
from support.needs import TOOLS, missing, program

# Its set-up keeps it from being repeated for the sake of its energy.
ONCE = "def case(benchmark): benchmark.pedantic(int, setup=list)"


class ProbeJob:
    def __init__(self, folder, *, env=None, python=sys.executable, within=(), **placement):
        self.folder = Path(folder)
        (self.folder / "benchmarks").mkdir(parents=True)
        (self.folder / "probe.pyz").write_bytes(probe_archive())
        self.placement = placement
        self.driver = [*within, python, "probe.pyz", "job"]
        # The sensors of the machine that runs the tests stay out of them.
        self.env = {**os.environ, "SCALEWATCH_SYSFS": str(self.folder / "sys"), **(env or {})}
        self.launches = []
        self.builds = []
        self.output = ""

    def write(self, name, text):
        file = self.folder / "benchmarks" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def code(self, commit, files, prefix=None):
        with tarfile.open(self.folder / f"{commit}.tar.gz", "w:gz") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        return Code(commit, f"{commit}.tar.gz", prefix and str(prefix))

    def add(self, kind, *target, **settings):
        ranks = self.placement.get("ranks_per_node", 1)
        defaults = {
            "id": f"launch-{len(self.launches)}",
            "label": target[-1],
            "launcher": ["mpiexec", "-n", str(ranks)] if ranks > 1 else [],
            "directory": "benchmarks",
            "calls": [{}],
            "timeout": 120,
            "max_time": 0.3,
        }
        self.launches.append(Launch(kind=kind, target=list(target), **{**defaults, **settings}))
        return self

    def function(self, source, **settings):
        """Adds a launch of the function `case` in `source`."""
        name = f"suite_{len(self.launches)}.py"
        self.write(name, "import os, sys, time\n" + textwrap.dedent(source))
        return self.add("python", name, "case", **settings)

    def start(self, *options):
        job = JobDescription("job", builds=self.builds, launches=self.launches, **self.placement)
        (self.folder / "job.json").write_text(job.to_json())
        return subprocess.Popen(
            [*self.driver, *options],
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def run(self, *options):
        """The cases of all launches."""
        process = self.start(*options)
        self.output = process.communicate(timeout=600)[0]
        print(self.output)
        assert process.returncode == 0
        return [case for number in range(len(self.launches)) for case in self.cases(number)]

    def results(self, number=0):
        return launch_folder(self.folder, self.launches[number].id)

    def cases(self, number=0):
        return read_cases(self.results(number))

    def launch(self, number=0):
        return read_launch(self.results(number))


def python39():
    """The one in .tools comes first: on PATH there may be only a version manager's empty shim."""
    own = sorted(TOOLS.glob("*/bin/python3.9"))
    python = str(own[0]) if own else program("python3.9")
    if subprocess.run([python, "-V"], capture_output=True).returncode:
        missing("python3.9 is not installed")
    return python


def figures(case):
    assert case.status == "ok", case.error
    return {figure.metric: figure for figure in case.figures}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
