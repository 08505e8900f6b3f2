"""The demo: measure a release, push a slowdown among other commits, and let Airflow say why."""

import itertools
import os
import shutil
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from scalewatch.airflow.embedded.client import ENDED, AirflowClient
from scalewatch.airflow.embedded.server import START_SECONDS, EmbeddedAirflow
from scalewatch.cli.demo.library import DemoLibrary
from scalewatch.clusters import jobs
from scalewatch.clusters.submission import Job
from scalewatch.model import wording
from scalewatch.model.errors import InputError, ScalewatchError
from scalewatch.model.folders import JobFolder
from scalewatch.model.home import Home
from scalewatch.model.records import Finding
from scalewatch.results.findings import current_findings
from scalewatch.store.store import Store
from scalewatch.study.links import INDEX
from scalewatch.workflow.measure.tables import scaling
from scalewatch.workflow.runs.ending import print_lines

_SHOWN = {"success": "done", "failed": "failed", "up_for_retry": "retrying"}

console = Console(highlight=False, markup=False, soft_wrap=True)


def tell_the_story(home: Home) -> None:
    programs = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if not (find_spec("mpi4py") and shutil.which("mpiexec", path=programs)):
        raise InputError("the demo needs MPI, which `pip install 'scalewatch[local]'` brings")
    library = _new_library(home)
    release = library.create()
    console.print(f"The code under test is the new repository {library.repository}")
    # An Airflow of its own, so that the demo neither runs nor disturbs the home's other studies.
    airflow = EmbeddedAirflow(home, library.study_folder, 0, library.folder / "airflow")
    airflow.settings["AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE"] = "False"
    _announce("Starting Airflow")
    try:
        with airflow.running():
            client = AirflowClient(airflow.url, airflow.password)
            _wait_for_dag(client, library.study)

            _announce(f"Measuring {library.describe(release)}, on 1 and 2 ranks")
            _follow(airflow, client, library.study, client.trigger(library.study))
            print_lines([scaling(home, library.study)], sys.stdout)

            pushed = library.push()
            _announce(f"Measuring the head of a push of {len(pushed)} commits")
            _follow(airflow, client, library.study, client.trigger(library.study))
            print_lines([scaling(home, library.study)], sys.stdout)

            for run in client.runs(bisecting := f"{library.study}_bisect"):
                _announce("The slowdown is confirmed, and Airflow has started a bisection")
                _follow(airflow, client, bisecting, run["dag_run_id"])
    finally:
        for file in (home.jobs / library.study).glob(
            f"*/{home.job_prefix}*/{JobFolder.submission}"
        ):
            jobs.cancel(Job.load(file.parent))
    console.print(f"\nReport:  {home.report / INDEX}")
    console.print(f"To go on in Airflow's UI: scalewatch serve --studies {library.study_folder}")
    _print_culprit(library, current_findings(Store(home), library.study))


def _new_library(home: Home) -> DemoLibrary:
    """Makes a new study for each demo, since a finding is told only once."""
    taken = set(Store(home).studies())
    names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
    libraries = (DemoLibrary(home.path / "demos" / name, name) for name in names)
    return next(each for each in libraries if each.study not in taken and not each.folder.exists())


def _announce(text: str) -> None:
    console.print(f"\n{text}", style="bold")


def _wait_for_dag(client: AirflowClient, dag_id: str) -> None:
    give_up = time.monotonic() + START_SECONDS
    while dag_id not in client.dag_ids():
        if (errors := client.import_errors()) or time.monotonic() > give_up:
            raise ScalewatchError("\n".join([f"Airflow has not found the DAG {dag_id}", *errors]))
        time.sleep(0.5)


def _follow(airflow: EmbeddedAirflow, client: AirflowClient, dag_id: str, run_id: str) -> None:
    """Prints each task as it ends, until the run does."""
    printed = set()
    state = "queued"
    while state not in ENDED:
        time.sleep(1.5)
        airflow.restart_the_dead()
        state = client.run_state(dag_id, run_id)
        ended = [task for task in client.tasks(dag_id, run_id) if task["state"] in _SHOWN]
        for task in sorted(ended, key=lambda task: task["end_date"] or ""):
            label = task["rendered_map_index"] if task["map_index"] >= 0 else ""
            line = f"  {_SHOWN[task['state']]:9} {task['task_id']:9} {label}".rstrip()
            if line not in printed:
                printed.add(line)
                console.print(line, style="dim" if task["state"] == "success" else "red")
            # Further retries come minutes apart, which suits a cluster but not a demo.
            if task["state"] == "up_for_retry" and task["try_number"] > 2:
                state = "failed"
    if state != "success":
        logs = airflow.folder / "logs" / f"dag_id={dag_id}"
        raise ScalewatchError(f"the run of {dag_id} failed; its tasks' logs are in {logs}")


def _print_culprit(library: DemoLibrary, findings: list[Finding]) -> None:
    regressions = [each for each in findings if each.kind == "regression" and each.ratio]
    if not regressions:
        raise ScalewatchError("no slowdown was confirmed; try again when this machine is less busy")
    for finding in regressions:
        where = " and ".join(finding.placements)
        _announce(
            f"{finding.benchmark}: {finding.metric} {wording.change(finding.ratio)} on {where}"
        )
        for commit in finding.culprits:
            console.print(f"Culprit: {library.describe(commit)}")
        if finding.explanation:
            console.print(finding.explanation, style="bold")
