"""The home that one pull request gets in CI, so that its rows and builds reach no other run.

It lies within the usual home, which the cluster's nodes may have to see.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from scalewatch.model.home import Home
from scalewatch.probe.locks import locked
from scalewatch.probe.ownership import Ours, is_marked, mark

_PREFIX = "pull-request-"
_LOCK = ".in-use"
_IDLE_SECONDS = 86400


def _is_a_home(folder: Path) -> bool:
    return Home(folder).was_used or any(folder.glob(f"mirrors/*-{'[0-9a-f]' * 10}.lock"))


_HOMES = Ours(rf"{_PREFIX}\w{{8}}", _is_a_home)


@contextmanager
def new_home(usual: Home) -> Iterator[Home]:
    """Makes one, which is SCALEWATCH_HOME during the block and is abandoned afterwards."""
    usual.path.mkdir(parents=True, exist_ok=True)
    home = Home(Path(mkdtemp(prefix=_PREFIX, dir=usual.path)))
    before = os.environ.get("SCALEWATCH_HOME", "")
    with locked(home.path / _LOCK):  # The kernel frees it when the job is killed.
        mark(home.path)
        os.environ["SCALEWATCH_HOME"] = str(home.path)
        try:
            yield home
        finally:
            os.environ["SCALEWATCH_HOME"] = before


def usual_home(home: Home) -> Home:
    """Returns the home that a pull request's lies in, and any other as it is."""
    return Home(home.path.parent) if _HOMES.recognises(home.path.parent, home.path) else home


def abandoned_homes(usual: Home) -> list[Home]:
    """Lists those that no process works in any more."""
    found = []
    for folder in sorted(usual.path.glob(f"{_PREFIX}*")):
        with suppress(OSError):  # Another process is removing it.
            if _HOMES.owns(usual.path, folder) and not _is_in_use(folder):
                found.append(Home(folder))
    return found


def _is_in_use(folder: Path) -> bool:
    if not is_marked(folder):  # Release 2 held no lock.
        touched = max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))
        return touched > time.time() - _IDLE_SECONDS
    if not (folder / _LOCK).exists():
        return False
    with locked(folder / _LOCK, wait=False) as is_free:
        return not is_free
