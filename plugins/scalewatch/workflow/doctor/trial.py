"""Makes the small job with which `doctor` tries Python, the launcher and the devices for real."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from scalewatch.clusters.launchers import launcher_arguments
from scalewatch.clusters.settings import Cluster
from scalewatch.clusters.shell import quote_path
from scalewatch.clusters.site import python_of
from scalewatch.clusters.submission import Job
from scalewatch.model.home import Home
from scalewatch.model.placement import Placement
from scalewatch.probe.files import write_atomically
from scalewatch.probe.inventory import Inventory
from scalewatch.probe.results import RESULTS_FOLDER
from scalewatch.probe.zipapp import ARCHIVE_FILE, probe_archive
from scalewatch.study.study import Study

LAUNCH_SECONDS = 60
_SCRIPT_FILE = "trial.sh"
_SCRIPT = """\
mkdir -p {results}
{python} -c 'import sys; print(sys.version.split()[0], sys.executable)' >{results}/python 2>&1 ||
    exit 0
{python} {probe} devices --json >{results}/devices
limit=$(command -v timeout >/dev/null && echo timeout -k 5 {seconds})
works() {{
    log={results}/launcher-$1; shift
    $limit "$@" {python} {probe} hello >"$log" 2>&1 </dev/null || echo "exit code $?" >>"$log"
    [ "$(grep -c '"size": {ranks},' "$log")" = {ranks} ]
}}
{tries} || true
"""


class Greeting(BaseModel):
    """What one rank says."""

    rank: int
    size: int
    node: str
    mpi: str | None
    error: str | None


@dataclass(frozen=True)
class Attempt:
    """One launcher's try at starting the ranks."""

    launcher: str | None
    """None is the default."""
    greetings: list[Greeting]
    complaint: str

    def is_one_world(self, placement: Placement) -> bool:
        said = sorted((each.rank, each.size) for each in self.greetings)
        return said == [(rank, placement.ranks) for rank in range(placement.ranks)]


def make_trial(home: Home, study: Study, placement: Placement, commit: str | None) -> Job:
    cluster, token = study.cluster, os.urandom(4).hex()
    name = f"{home.job_prefix}doctor-{token}"
    commands = [
        launcher_arguments(cluster.overridden({"launcher": launcher}), placement)
        for launcher in _launchers(cluster)
    ]
    job = Job(
        name=name,
        home=home,
        folder=home.jobs / study.name / f"doctor-{token}" / name,
        cluster=cluster,
        placement=placement,
        command=("bash", _SCRIPT_FILE),
        expected_seconds=LAUNCH_SECONDS * len(commands),
        commit=commit,
        secret_names=study.secret_names,
    )
    script = _SCRIPT.format(
        results=RESULTS_FOLDER,
        python=quote_path(python_of(cluster)),
        probe=ARCHIVE_FILE,
        seconds=LAUNCH_SECONDS,
        ranks=placement.ranks,
        tries=" ||\n".join(f"works {n} {shlex.join(words)}" for n, words in enumerate(commands)),
    )
    write_atomically(job.folder / _SCRIPT_FILE, script)
    write_atomically(job.folder / ARCHIVE_FILE, probe_archive())
    job.save()
    return job


def got_past_setup(job: Job) -> bool:
    """Says whether the set-up lines, if there are any, let the trial begin."""
    return not job.cluster.setup or (job.folder / RESULTS_FOLDER / "python").exists()


def read_python(job: Job) -> str:
    """Reads Python's version and path, or else the shell's complaint."""
    return _text(job.folder / RESULTS_FOLDER / "python").strip()


def read_inventory(job: Job) -> Inventory | None:
    try:
        return TypeAdapter(Inventory).validate_json(_text(job.folder / RESULTS_FOLDER / "devices"))
    except ValidationError:
        return None


def read_attempts(job: Job) -> list[Attempt]:
    """Reads each launcher's try: the study's first, and others only until one has worked."""
    attempts = []
    for number, launcher in enumerate(_launchers(job.cluster)):
        file = job.folder / RESULTS_FOLDER / f"launcher-{number}"
        if file.exists():
            said = re.compile(r'\{"rank".*\}')
            greetings = [Greeting(**json.loads(line)) for line in said.findall(_text(file))]
            others = [line.strip() for line in said.sub("", _text(file)).splitlines()]
            lines = list(dict.fromkeys(line for line in others if re.search(r"\w", line)))
            attempts.append(Attempt(launcher, greetings, "; ".join(lines[:2] + lines[2:][-1:])))
    return attempts


def _launchers(cluster: Cluster) -> list[str | None]:
    return list(dict.fromkeys([cluster.launcher, *cluster.other_launchers]))


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.exists() else ""
