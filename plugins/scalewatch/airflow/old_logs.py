"""Removes Airflow's old log files, which Airflow itself never does."""

import os
from contextlib import suppress
from pathlib import Path


def remove_old_logs(folder: Path, before: float) -> int:
    """Removes the files last written before that time, and old empty folders. Counts the files."""
    count = 0
    # Listed first, since removing a file makes its folder look new.
    for path in [path for path in _bottom_up(folder) if _is_older(path, before)]:
        with suppress(OSError):  # A folder that still holds something.
            if path.is_dir():
                path.rmdir()
            else:
                path.unlink()
                count += 1
    return count


def _bottom_up(folder: Path) -> list[Path]:
    walk = os.walk(folder, topdown=False)
    return [Path(parent, name) for parent, folders, files in walk for name in files + folders]


def _is_older(path: Path, moment: float) -> bool:
    try:
        return path.lstat().st_mtime < moment
    except FileNotFoundError:
        return False
