"""The life of one rank."""

from __future__ import annotations

import faulthandler
import importlib
import os
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from scalewatch.probe.errors import UnfitClusterError
from scalewatch.probe.host import cpu_model
from scalewatch.probe.rank.communicator import mpi_library
from scalewatch.probe.rank.equipment import Claim, claim_devices, equip
from scalewatch.probe.rank.imports import prepare_imports
from scalewatch.probe.rank.meeting import is_oversubscribed, meet, yield_when_idle
from scalewatch.probe.rank.packages import imported_versions
from scalewatch.probe.rank.seats import describe_seats
from scalewatch.probe.rank.session import Session, stop_launch
from scalewatch.probe.rank.world import in_pods, launcher_rank
from scalewatch.probe.results import SHARED_CORES, WHOLE_CORES, WHOLE_CORES_VARIABLE
from scalewatch.probe.task import FINISHED, PROFILER_VARIABLE, Stop, Task, write_stop

_KINDS = {
    "python": "functions",
    "pytest": "pytest_suite",
    "asv": "asv_suite",
    "perun": "perun_script",
    "command": "command",
}


def run_rank(scratch: Path, copy: int) -> int:
    task = Task.read(scratch)
    task = replace(task, directory=task.directories[copy])
    # A crash, or the driver's signal to a rank that hangs, leaves a traceback in the output.
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2, all_threads=False)
    probe = str(Path(sys.argv[0]).absolute())
    session = None
    try:
        session = _join(task, scratch, copy)
        _take_part(session, probe)
    except BaseException as error:
        from scalewatch.probe.rank.failure import place_of, stop_for

        where = place_of(task, copy * task.ranks + launcher_rank())
        stop_launch(scratch, stop_for(error, where, met=session is not None))
    return 0


def _join(task: Task, scratch: Path, copy: int) -> Session:
    os.chdir(task.directory)
    os.environ["SCALEWATCH_COPY"] = str(copy)
    if is_oversubscribed(task):
        yield_when_idle()
    claim = claim_devices(task, copy)
    world = meet(task, scratch, copy)
    if claim.sees_only_own and not in_pods():
        os.environ["LOCAL_RANK"] = "0"  # Programs take it for the number of their GPU.
    session = Session(task, scratch, world, equip(task, claim, world))
    if world.rank == 0:
        session.describe(_hardware(session, claim))
    if task.kind != "command":
        # Or a rank that crashes on importing the code could look like one that never came.
        world.barrier()
    return session


def _take_part(session: Session, probe: str) -> None:
    task, world = session.task, session.world
    if shortage := session.equipment.shortage:
        if world.rank == 0:
            stop = Stop("skipped", shortage, of_all_cases=True, cause="no_device")
            write_stop(session.scratch, stop)
        return

    if (profiler := os.environ.get(PROFILER_VARIABLE)) is not None:
        from scalewatch.probe.profiling.recorder import Recorder

        session.recorder = Recorder(task.kind, session.scratch, world.rank, profiler)
    kind = importlib.import_module(f"scalewatch.probe.rank.{_KINDS[task.kind]}")
    with _settings(session, probe):
        if task.kind != "command":
            prepare_imports(task, session.scratch, seed=session.own_rank)
        kind.measure(session)
    if session.recorder:
        session.recorder.finish()
    if world.rank == 0:
        session.describe(_software(task))
    world.barrier()
    session.note(FINISHED, True)


def _settings(session: Session, probe: str) -> AbstractContextManager[None]:
    """Holds the GPUs' clock and power limit."""
    task = session.task
    if task.device == "cpu" and (task.gpu_clock or task.power_limit):
        raise UnfitClusterError(
            "a GPU clock or power limit cannot be applied to a placement on the CPU"
        )
    clock = None if task.clock_set_by_launcher else task.gpu_clock
    if not (clock or task.power_limit) or not session.equipment.tended:
        return nullcontext()
    if task.device == "rocm" or any(gpu.profile for gpu in session.equipment.tended):
        raise UnfitClusterError(
            "the clock or power limit was not applied: the probe sets them only on whole NVIDIA "
            "GPUs; on Slurm, srun can set clocks with --gpu-freq"
        )
    from scalewatch.probe.devices.clocks import held

    boards = [gpu.board for gpu in session.equipment.tended]
    return held(probe, session.scratch, boards, clock, task.power_limit)


def _hardware(session: Session, claim: Claim) -> dict[str, str]:
    seats = describe_seats(session.equipment.seats, session.task.threads)
    crowded = SHARED_CORES in seats or is_oversubscribed(session.task)
    facts = {
        **seats,
        WHOLE_CORES: os.environ.get(WHOLE_CORES_VARIABLE),
        "cpu": cpu_model(),
        "gpu": claim.own[0].model if claim.own else None,
        "gpu_uuids": ",".join(session.equipment.boards),
        "driver": claim.driver,
        "kernel": os.uname().release,
        "mpi": mpi_library(),
        "oversubscribed": "yes" if crowded else None,
    }
    return {name: value for name, value in facts.items() if value}


def _software(task: Task) -> dict[str, str]:
    if task.describe_program:
        from scalewatch.probe.toolchain import describe_program

        return describe_program(task.target[0])
    if task.kind == "command":
        return {}
    # The code under test differs from commit to commit, and is not the environment.
    versions = imported_versions(leave_out=task.code_paths)
    facts = {f"package {name}": version for name, version in sorted(versions.items())}
    library = mpi_library()
    return {**facts, "mpi": library} if library else facts
