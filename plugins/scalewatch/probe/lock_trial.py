"""Tries whether a lock that one node holds keeps the others out."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scalewatch.probe.host import node_name
from scalewatch.probe.locks import locked

HELD, KEPT_OUT, LET_IN, FAILED = "held", "kept-out", "let-in", "failed"


def hold(path: Path, launcher: Sequence[str]) -> int:
    """Holds the lock while each of the launcher's ranks tries to take it."""
    try:
        with locked(path):
            _say(HELD)
            if launcher:
                rank = [sys.executable, str(Path(sys.argv[0]).absolute()), "try-lock", str(path)]
                with suppress(OSError):  # A launcher that is missing is no fault of the lock.
                    subprocess.call([*launcher, *rank])
            path.unlink()
    except OSError as error:
        _say(FAILED, error)
    return 0


def try_to_take(path: Path) -> int:
    try:
        with locked(path, wait=False) as got:
            _say(LET_IN if got else KEPT_OUT)
    except OSError as error:
        _say(FAILED, error)
    return 0


def _say(outcome: str, detail: object = "") -> None:
    sys.stdout.write(f"lock {outcome} {node_name()} {detail}\n")
    sys.stdout.flush()
