"""`probe.pyz pods ...`"""

from __future__ import annotations

import argparse
from pathlib import Path

from scalewatch.probe.pods import podrun
from scalewatch.probe.pods.pod import Pod


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="probe.pyz pods")
    commands = parser.add_subparsers(dest="command", required=True)

    entry = commands.add_parser("entry", help="run one container of a job")
    entry.add_argument("given", type=Path)
    entry.add_argument("work", type=Path)
    entry.add_argument("stage", type=int)

    launcher = commands.add_parser("podrun", prog="podrun", help="start ranks in the job's pods")
    launcher.add_argument("pod", type=Path, help=argparse.SUPPRESS)
    launcher.add_argument("--nodes", type=int, default=1)
    launcher.add_argument("--ranks-per-node", type=int, default=1)
    launcher.add_argument("--short-nodes", type=int, default=0, help="pods with one rank fewer")
    launcher.add_argument("program", nargs=argparse.PARSER)

    given = parser.parse_args(arguments)
    if given.command == "podrun":
        full = given.nodes - given.short_nodes
        ranks = [given.ranks_per_node - (index >= full) for index in range(given.nodes)]
        return podrun.launch(Pod.load(given.pod), ranks, given.program)
    from scalewatch.probe.pods.entry import run_container

    return run_container(given.given, given.work, given.stage)
