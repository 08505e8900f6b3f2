"""The test of whether scalewatch made something, which comes before removing or replacing it.

A home, a workdir or a branch may hold other people's files, so where a thing lies proves nothing.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MARK = ".scalewatch-made"
"""Holds its folder's name, so that a copy which someone has put aside is theirs."""


@dataclass(frozen=True)
class Ours:
    """One kind of thing that scalewatch makes, and what tells it from other people's."""

    names: str = ".+"
    """A pattern for its whole name. Without `is_signed`, it must be one that no person chooses."""
    is_signed: Callable[[Path], bool] | None = None
    """Tells whether its content is what scalewatch writes there."""

    def has_name(self, name: str) -> bool:
        """Tests what has only a name here: a job on a cluster, or a file in a commit."""
        return re.fullmatch(self.names, name) is not None

    def recognises(self, root: Path, path: Path) -> bool:
        """Tests a file or folder, whose name is its path below `root`."""
        if not self.has_name(path.relative_to(root).as_posix()):
            return False
        try:
            return self.is_signed is None or is_marked(path) or self.is_signed(path)
        except OSError:
            return False

    def owns(self, root: Path, path: Path) -> bool:
        """Tells whether it may be removed or replaced: it is ours, and no link leads to it."""
        return not is_behind_link(root, path) and self.recognises(root, path)

    def remove(self, root: Path, path: Path) -> bool:
        """Removes it if it is ours, and tells whether it was."""
        if not self.owns(root, path):
            return False
        if path.is_dir():
            remove_marked(path)
        else:
            path.unlink(missing_ok=True)
        return True


def mark(folder: Path) -> None:
    (folder / MARK).write_bytes(os.fsencode(folder.name))


def is_marked(folder: Path) -> bool:
    try:
        return (folder / MARK).read_bytes() == os.fsencode(folder.name)
    except OSError:
        return False


def is_behind_link(root: Path, path: Path) -> bool:
    """Tells whether the path, or a folder between `root` and it, is a symbolic link."""
    parts = path.relative_to(root).parts
    return any(root.joinpath(*parts[: depth + 1]).is_symlink() for depth in range(len(parts)))


def json_with(file: Path, *keys: str) -> dict[str, Any]:
    """Reads a JSON object that has all these keys. Any other file gives an empty one."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) and content.keys() >= set(keys) else {}


def remove_marked(folder: Path) -> None:
    """Removes a folder of ours, its mark last, so that what a kill leaves is still known."""
    with suppress(OSError):  # A full disk has no room for the mark.
        mark(folder)
    with suppress(OSError):  # What stays is tried again by the next pruning.
        for entry in folder.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                remove_tree(entry)
            elif entry.name != MARK:
                entry.unlink(missing_ok=True)
        if all(entry.name == MARK for entry in folder.iterdir()):
            shutil.rmtree(folder)


def remove_tree(folder: Path) -> None:
    """Removes a folder that lies within one of ours. It follows no link."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        # Go's module cache, for one, makes its folders read-only.
        for parent, children, _ in os.walk(folder):
            for child in (Path(parent, name) for name in children):
                if not child.is_symlink() and child.stat().st_uid == os.getuid():
                    child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
