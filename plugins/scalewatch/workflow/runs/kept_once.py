"""Shares files between run folders by hard links. Nothing may write to such a file again."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home


def latest_runs(home: Home, but: RunFolder | None = None) -> list[RunFolder]:
    """Lists the run of each study that was opened last, whose files a new run may share."""
    opened = {}
    for folder in set(RunFolder.all_in(home)) - {but}:
        with suppress(FileNotFoundError):
            opened[folder] = folder.run.stat().st_mtime_ns
    in_order = sorted(opened, key=opened.__getitem__)
    return list({each.path.parent: each for each in in_order}.values())


def write_once(target: Path, content: bytes, mode: int, twins: Iterable[Path]) -> None:
    """Writes a new file, or links it to the first of `twins` that has this content."""
    target.parent.mkdir(parents=True, exist_ok=True)
    for twin in twins:
        with suppress(OSError):  # It was pruned just now, or the file system has no links.
            status = twin.stat()
            is_alike = status.st_size == len(content) and not (status.st_mode ^ mode) & 0o700
            if is_alike and twin.read_bytes() == content:
                os.link(twin, target)
                return
    target.write_bytes(content)
    target.chmod(mode)


def link(source: str | Path, target: str | Path) -> None:
    """Links a file, or copies it where that is impossible."""
    Path(target).parent.mkdir(exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)
