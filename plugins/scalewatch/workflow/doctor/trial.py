"""Makes the small jobs with which `doctor` tries Python, launchers, devices and locks."""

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
from scalewatch.clusters.site import builds_folder, python_of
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
_PYTHON = """\
mkdir -p {results}
{python} -c 'import sys; print(sys.version.split()[0], sys.executable)' >{results}/python 2>&1 ||
    exit 0
limit=$(command -v timeout >/dev/null && echo timeout -k 5 {seconds})
"""
_LAUNCHES = """\
{python} {probe} devices --json >{results}/devices
works() {{
    log={results}/launcher-$1; shift
    $limit {python} {probe} start "$@" {python} {probe} hello >"$log" 2>&1 </dev/null ||
        echo "exit code $?" >>"$log"
    [ "$(grep -c '"size": {ranks},' "$log")" = {ranks} ]
}}
{tries} || true
"""
_WRAPPER = """\
$limit {wrapper} true >{results}/wrapper 2>&1 </dev/null && rm {results}/wrapper ||
    echo "exit code $?" >>{results}/wrapper
"""
_LOCK = """\
$limit {python} {probe} hold-lock {lock} {launcher} >{results}/lock 2>&1 </dev/null || true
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


def of_launches(home: Home, study: Study, placement: Placement, commit: str | None) -> Job:
    """Makes the job that tries the launchers, and then a lock from each rank."""
    cluster = study.cluster_for(placement)
    wrapper = study.variant(placement.variant).wrapper
    launchers = [cluster.overridden({"launcher": each}) for each in _launchers(cluster)]
    # A wrapper goes round a command itself, and round the probe for all other benchmarks.
    kinds = {each.kind for each in study.benchmarks} if wrapper else set()
    of_ranks = wrapper if kinds - {"command"} else ()
    commands = [launcher_arguments(each, placement, wrapper=of_ranks) for each in launchers]
    job = _job(home, study, cluster, placement, starts=len(commands) + 2)
    parts = [_PYTHON, _LAUNCHES, _WRAPPER * ("command" in kinds), _LOCK * cluster.runs_in_folders]
    return _written(
        job.model_copy(update={"commit": commit}),
        "".join(parts),
        wrapper=shlex.join(wrapper),
        ranks=placement.ranks,
        tries=" ||\n".join(f"works {n} {shlex.join(words)}" for n, words in enumerate(commands)),
        launcher=f"{quote_path(python_of(cluster))} {ARCHIVE_FILE} start "
        + shlex.join(launcher_arguments(cluster, placement)),
    )


def of_build(build: Job, study: Study) -> Job:
    """Makes a job that asks for what the build's does, and only locks a file among the builds."""
    job = _job(build.home, study, build.cluster, build.placement, starts=1)
    return _written(job, _PYTHON + _LOCK, launcher="")


def _job(home: Home, study: Study, cluster: Cluster, placement: Placement, starts: int) -> Job:
    token = os.urandom(4).hex()
    name = f"{home.job_prefix}doctor-{token}"
    return Job(
        name=name,
        home=home,
        folder=home.jobs / study.name / f"doctor-{token}" / name,
        cluster=cluster,
        placement=placement,
        command=("bash", _SCRIPT_FILE),
        expected_seconds=LAUNCH_SECONDS * starts,
        secret_names=study.secret_names,
    )


def _written(job: Job, template: str, **values: object) -> Job:
    if job.cluster.runs_in_folders:
        values["lock"] = quote_path(f"{builds_folder(job.home, job.cluster)}/.{job.name}")
    script = template.format(
        results=RESULTS_FOLDER,
        python=quote_path(python_of(job.cluster)),
        probe=ARCHIVE_FILE,
        seconds=LAUNCH_SECONDS,
        **values,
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


def read_wrapper_failure(job: Job) -> str:
    return _text(job.folder / RESULTS_FOLDER / "wrapper").strip()


def read_lock(job: Job) -> dict[str, list[str]]:
    """Reads the nodes that had each outcome with the lock. A failure has its cause beside it."""
    nodes: dict[str, list[str]] = {}
    said = _text(job.folder / RESULTS_FOLDER / "lock")
    for outcome, node, cause in re.findall(r"\block (\S+) (\S+) (.*)", said):
        nodes.setdefault(outcome, []).append(f"{node}: {cause}" if cause else node)
    return nodes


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
