"""Copying what has changed in the job's folder from one pod to another."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from scalewatch.probe.driver.workspace import WRITTEN_FOLDER
from scalewatch.probe.files import Listing, listing


class ChangedFile(NamedTuple):
    path: str
    mode: int
    changed_at: int
    content: bytes


def changes(folder: Path, known: Listing) -> list[ChangedFile]:
    entries = []
    for name, stamp in sorted(listing(folder).items()):
        if known.get(name) == stamp or Path(name).parts[0] == WRITTEN_FOLDER:
            continue
        path = folder / name
        if path.is_symlink():
            entries.append(ChangedFile(name, stat.S_IFLNK, 0, os.fsencode(path.readlink())))
        elif path.is_dir():
            entries.append(ChangedFile(name, stat.S_IFDIR, 0, b""))
        elif path.is_file():
            entries.append(ChangedFile(name, path.stat().st_mode, stamp[1], path.read_bytes()))
    return entries


def apply(folder: Path, entries: Iterable[ChangedFile]) -> None:
    for entry in entries:
        path = folder / entry.path
        if stat.S_ISDIR(entry.mode):
            path.mkdir(exist_ok=True)
            continue
        path.unlink(missing_ok=True)
        if stat.S_ISLNK(entry.mode):
            path.symlink_to(os.fsdecode(entry.content))
        else:
            path.write_bytes(entry.content)
            path.chmod(stat.S_IMODE(entry.mode))
            os.utime(path, ns=(entry.changed_at, entry.changed_at))
