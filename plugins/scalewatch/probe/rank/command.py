"""Benchmarks of the kind `command:`. Each rank times the program as its own child."""

from __future__ import annotations

import os
import signal
from contextlib import nullcontext
from dataclasses import asdict

from scalewatch.probe.clock import Clock
from scalewatch.probe.errors import ProbeError, ProgramError, UnfitClusterError, describe_exit
from scalewatch.probe.rank.failure import place_of
from scalewatch.probe.rank.imports import lead_children, other_code
from scalewatch.probe.rank.memory import in_bytes
from scalewatch.probe.rank.output_files import OutputFiles
from scalewatch.probe.rank.own_output import own_output
from scalewatch.probe.rank.session import Session
from scalewatch.probe.rank.stopwatch import Stopwatch
from scalewatch.probe.task import ROUND
from scalewatch.probe.variables import for_containers


def measure(session: Session) -> None:
    task = session.task
    program = task.target[0]
    peaks: list[float] = []
    lead_children(session.scratch)
    witness = None
    if task.describe_program and session.world.rank == 0 and (task.ranks > 1 or task.code_paths):
        from scalewatch.probe.rank.witness import Witness

        witness = Witness(session)

    def run() -> None:
        # Here, since a profiler adds to the search paths as the round begins.
        began = Clock.seconds()
        variables = {**os.environ, **for_containers(task.variables, task.own_folders)}
        stopwatch.leave_out(Clock.seconds() - began)
        try:
            # Unlike subprocess, this leaves open the descriptor by which MPI finds the launcher.
            child = os.posix_spawnp(
                program,
                task.target,
                variables,
                file_actions=redirections,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
        except OSError as error:
            raise ProbeError(
                f'cannot start "{program}": {error.strerror}. A bare name is looked up in the '
                "build's bin and on PATH; a program beside the study file is written ./NAME"
            ) from None
        _, status, usage = os.wait4(child, 0)
        if code := os.waitstatus_to_exitcode(status):
            where = place_of(session.task, session.world.rank)
            raise ProgramError(f"{program} ended with {describe_exit(code)}{where}")
        peaks.append(in_bytes(usage.ru_maxrss))

    files = OutputFiles(session)
    stopwatch = Stopwatch(session)
    with own_output(session) as redirections, witness.watching() if witness else nullcontext():
        stopwatch.round(run)
        stopwatch.close()
    if witness:
        witness.testify()
    if objection := other_code(task, session.scratch):
        raise UnfitClusterError(objection)
    files.hand_in()
    session.note(ROUND, asdict(stopwatch.tally(memory=peaks[0])))
