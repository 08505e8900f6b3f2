"""The commands of probe.pyz. Each imports its work late: ranks pay for every module."""

from __future__ import annotations

import json
import sys
from pathlib import Path

USAGE = """\
usage: python probe.pyz job [--again]   perform job.json in the current folder
       python probe.pyz launch ID       perform one of its launches, also with --again
       python probe.pyz devices --json  list this machine's devices and sensors
       python probe.pyz hello           print a line from each rank, under a launcher"""


def main() -> int:
    command, *arguments = sys.argv[1:] or [""]
    if command == "job" and arguments in ([], ["--again"]):
        from scalewatch.probe.driver.job import perform_job

        return perform_job(Path.cwd(), Path(sys.argv[0]).absolute(), again=bool(arguments))
    if command == "launch" and arguments and arguments[1:] in ([], ["--again"]):
        from scalewatch.probe.driver.job import perform_job

        probe = Path(sys.argv[0]).absolute()
        return perform_job(Path.cwd(), probe, again=len(arguments) > 1, only=arguments[0])
    if command == "rank" and len(arguments) == 2:
        from scalewatch.probe.rank.main import run_rank

        return run_rank(Path(arguments[0]), copy=int(arguments[1]))
    if command == "clocks" and len(arguments) == 2:
        from scalewatch.probe.devices import clocks

        return {"hold": clocks.hold, "restore": clocks.restore_left}[arguments[0]](
            Path(arguments[1])
        )
    if command in ("hold-lock", "try-lock") and arguments:
        from scalewatch.probe.lock_trial import hold, try_to_take

        path = Path(arguments[0]).expanduser().absolute()
        return hold(path, arguments[1:]) if command == "hold-lock" else try_to_take(path)
    if command == "start" and arguments:
        from scalewatch.probe.dialects import start

        start(arguments)
    if command == "pods":
        from scalewatch.probe.pods.main import main as in_a_pod

        return in_a_pod(arguments)
    if command == "devices" and arguments in ([], ["--json"]):
        from dataclasses import asdict

        from scalewatch.probe.inventory import take_inventory

        print(json.dumps(asdict(take_inventory())))
        return 0
    if command == "hello" and not arguments:
        from scalewatch.probe.rank.communicator import greeting

        # One write, so that the lines of several ranks do not run into each other.
        sys.stdout.write(json.dumps(greeting()) + "\n")
        return 0
    print(USAGE, file=sys.stderr)
    return 2
