"""Writing a file whole or not at all, and telling which files have changed."""

from __future__ import annotations

import os
import stat
from pathlib import Path

Listing = dict[str, tuple[int, int]]
"""Size and time of change, by relative path."""


def listing(folder: Path) -> Listing:
    """Lists all that is under a folder, except Python's caches."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (Path(parent, name) for name in folders + files):
            try:
                status = path.lstat()
            except FileNotFoundError:
                continue
            regular = stat.S_ISREG(status.st_mode)
            stamp = (status.st_size, status.st_mtime_ns) if regular else (0, 0)
            found[str(path.relative_to(folder))] = stamp
    return found


def write_atomically(
    path: Path, content: str | bytes, *, mode: int = 0o666, sync: bool = True
) -> None:
    """Writes a file whole or not at all: under a hidden name, then synced and renamed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # A failed write names no file.
        raise
    finally:
        draft.unlink(missing_ok=True)
