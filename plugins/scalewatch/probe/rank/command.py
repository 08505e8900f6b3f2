"""Benchmarks of the kind `command:`. Each rank times the program as its own child."""

from __future__ import annotations

import os
import signal
from dataclasses import asdict

from scalewatch.probe.errors import ProbeError, ProgramError, describe_exit
from scalewatch.probe.rank.failure import place_of
from scalewatch.probe.rank.memory import in_bytes
from scalewatch.probe.rank.output_files import OutputFiles
from scalewatch.probe.rank.session import Session
from scalewatch.probe.rank.stopwatch import Stopwatch
from scalewatch.probe.task import ROUND


def measure(session: Session) -> None:
    program = session.task.target[0]
    peaks = []

    def run() -> None:
        try:
            # Unlike subprocess, this leaves open the descriptor by which MPI finds the launcher.
            child = os.posix_spawnp(
                program, session.task.target, os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ)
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
    stopwatch.round(run)
    stopwatch.close()
    files.hand_in()
    session.note(ROUND, asdict(stopwatch.tally(memory=peaks[0])))
