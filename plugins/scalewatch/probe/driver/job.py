"""Performing job.json."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from scalewatch.probe.capped_output import END_BYTES, MAX_SEARCHED_BYTES
from scalewatch.probe.description import DESCRIPTION_FILE, JobDescription, Launch
from scalewatch.probe.driver.cases import (
    measure_asv_suite,
    measure_functions,
    measure_script,
    measure_suite,
)
from scalewatch.probe.driver.code import Installation, Installations
from scalewatch.probe.driver.log import Log, announce
from scalewatch.probe.driver.packages import OTHER_PYTHON, fits
from scalewatch.probe.driver.processes import ENDING_SIGNALS, signals_deferred
from scalewatch.probe.driver.starts import SCRATCH_FOLDER, Starter
from scalewatch.probe.driver.workspace import fresh_directories
from scalewatch.probe.errors import FaultError, ProbeError
from scalewatch.probe.host import cpu_model, usable_cores
from scalewatch.probe.installed import INSTALLED_VERSIONS, installed_in, python_tag
from scalewatch.probe.ownership import remove_tree
from scalewatch.probe.results import (
    FAULT_EXIT_CODE,
    LaunchResult,
    add_case,
    launch_folder,
    read_cases,
    read_launch,
    write_launch,
)
from scalewatch.probe.task import Stop, Task
from scalewatch.probe.toolchain import describe_launcher


def perform_job(folder: Path, probe: Path, *, again: bool, only: str | None = None) -> int:
    """Performs a job and returns its exit code. Failed cases are results, so they leave it 0."""
    try:
        job = JobDescription.read(folder)
    except (OSError, ValueError, TypeError, KeyError) as error:
        print(
            f"cannot read {DESCRIPTION_FILE}; run this in a job's folder: {error}", file=sys.stderr
        )
        return 2
    if only:
        job = _narrowed(job, only)
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _leave)

    installations = Installations(folder)
    try:
        _perform(job, folder, probe, installations, again=again)
    except OSError as error:
        announce(f"cannot keep the job's results: {error}")
        return FAULT_EXIT_CODE
    finally:
        with signals_deferred():
            installations.close()
            remove_tree(folder / SCRATCH_FOLDER)
    return 0


def _narrowed(job: JobDescription, launch_id: str) -> JobDescription:
    """Keeps one launch, or none if the launches before it have used up the job's time."""
    elapsed = float(os.environ.get("SCALEWATCH_ELAPSED", 0))
    late = job.stop_after is not None and elapsed >= job.stop_after
    allowed = job.launches[:1] if late else job.launches
    return replace(job, launches=[each for each in allowed if each.id == launch_id])


def _leave(number: int, _: object) -> NoReturn:
    """Exits on a signal.

    The launch in progress gets no launch.json, which marks it as cut short.
    """
    for each in ENDING_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise SystemExit(128 + number)


def _perform(
    job: JobDescription, folder: Path, probe: Path, installations: Installations, *, again: bool
) -> None:
    began = time.monotonic()

    def out_of_time() -> bool:
        if job.stop_after is None or time.monotonic() - began < job.stop_after:
            return False
        announce(f"{job.stop_after:g} s have passed: nothing further starts in this job")
        return True

    launches = [each for each in job.launches if again or not _is_finished(folder, each)]
    # Opened now, the builds that the launches need are safe from eviction by the job's own.
    for code in {launch.code for launch in launches if launch.code and launch.code.prefix}:
        if all(build.code != code for build in job.builds):
            with suppress(ProbeError, OSError):
                installations.open(code)
    for place, build in enumerate(job.builds):
        from scalewatch.probe.driver.builds import perform_build

        if place and out_of_time():
            return
        perform_build(build, folder)
        with suppress(ProbeError, OSError):
            installations.open(build.code if build.recipe else None, build.packages)
    for place, launch in enumerate(launches):
        if (place or job.builds) and out_of_time():
            return
        announce(f"launch {place + 1} of {len(launches)}: {launch.label}")
        _perform_launch(job, launch, folder, probe, installations)
        installations.keep_only(later.code for later in launches[place + 1 :])


def _is_finished(folder: Path, launch: Launch) -> bool:
    try:
        return read_launch(launch_folder(folder, launch.id)) is not None
    except ValueError:
        return False


def _perform_launch(
    job: JobDescription, launch: Launch, folder: Path, probe: Path, installations: Installations
) -> None:
    started_at = time.time()
    results = launch_folder(folder, launch.id)
    remove_tree(results)
    log = Log(results, launch.env.items())
    environment: dict[str, str] = {}
    if launch.packages and not fits(launch.packages):
        environment[OTHER_PYTHON] = python_tag()
    try:
        installation = installations.open(launch.code, launch.packages)
        starter = Starter(launch, folder, probe, installation, log)
        environment = starter.environment
        environment.update(installation.environment)
        if launch.code:
            paths = installation.variables.get("PYTHONPATH", "").split(os.pathsep)
            environment[INSTALLED_VERSIONS] = json.dumps(installed_in([*paths, *sys.path]))
        with fresh_directories(folder, launch, installation, job.copies) as directories:
            task = _task(job, launch, results, installation, directories)
            _measure(starter, task, stretch=not launch.profiled)
        if launch.kind == "command" and launch.launcher:
            environment.update(describe_launcher(launch.launcher[0]))
    except (ProbeError, OSError) as error:
        log.say(str(error))
        # The code under test runs in the ranks, so nothing here is its doing.
        passing = isinstance(error, (FaultError, OSError))
        stop = Stop("failed", str(error), cause="cluster", passing=passing)
        settled = {case.call for case in read_cases(results)}
        for call in sorted(set(range(len(launch.calls))) - settled):
            add_case(results, stop.result(call, selector=launch.selector))

    log.flush()
    if "cpu" not in environment:
        environment.update(_own_hardware(job))
    environment["python"] = sys.version.split()[0]
    if job_id := os.environ.get("SLURM_JOB_ID") or os.environ.get("SCALEWATCH_JOB_ID"):
        environment["job_id"] = job_id
    cpu, gpu = environment["cpu"], environment.get("gpu")
    write_launch(results, LaunchResult(started_at, time.time(), cpu, gpu, environment))
    statuses = Counter(case.status for case in read_cases(results))
    outcome = ", ".join(f"{count} {status}" for status, count in statuses.items())
    announce(f"{launch.label}: {outcome} in {time.time() - started_at:.1f} s")


def _measure(starter: Starter, task: Task, *, stretch: bool) -> None:
    # Most jobs need neither of the late imports, and the nodes wait while the driver starts.
    if task.kind == "command":
        from scalewatch.probe.driver.command_rounds import measure_command

        measure_command(starter, task)
        return
    measurers = {
        "python": measure_functions,
        "pytest": measure_suite,
        "asv": measure_asv_suite,
        "perun": measure_script,
    }
    measurers[task.kind](starter, task)
    if stretch and any(case.needs_stretching for case in read_cases(Path(task.results))):
        from scalewatch.probe.driver.stretching import add_missing_energy

        add_missing_energy(starter, task)


def _own_hardware(job: JobDescription) -> dict[str, str]:
    """Describes this node as rank 0 would have, for ranks that never started."""
    from scalewatch.probe.devices.platforms import find_platform, matching, platform_of

    gpus = [] if job.device == "cpu" else find_platform(platform_of(job.device)).gpus
    models = [gpu.model for gpu in matching(gpus, job.device)]
    return {"cpu": cpu_model(), **({"gpu": models[0]} if models else {})}


def _task(
    job: JobDescription,
    launch: Launch,
    results: Path,
    installation: Installation,
    directories: list[Path],
) -> Task:
    return Task(
        kind=launch.kind,
        target=list(map(installation.located, launch.target)),
        directory=str(directories[0]),
        directories=list(map(str, directories)),
        results=str(results),
        first_number=0,
        calls=list(enumerate(launch.calls)),
        nodes=job.nodes,
        ranks_per_node=job.ranks_per_node,
        short_nodes=job.short_nodes,
        threads=job.threads,
        device=job.device,
        devices_per_node=job.devices_per_node,
        copies=job.copies,
        exclusive=job.exclusive,
        cores=usable_cores(),
        max_time=launch.max_time,
        rounds=launch.rounds,
        most_rounds=launch.most_rounds,
        warmup=launch.warmup,
        selector=launch.selector,
        gpu_clock=launch.gpu_clock,
        power_limit=launch.power_limit,
        clock_set_by_launcher=any(word.startswith("--gpu-freq") for word in launch.launcher),
        code_paths=installation.python_paths,
        output=launch.output,
        max_output=MAX_SEARCHED_BYTES if launch.is_searched else END_BYTES,
    )
