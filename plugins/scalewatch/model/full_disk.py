"""Words a full disk, with the place and the cure, whichever library or program met it."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scalewatch.model.home import Home

CURE = (
    "free some space there and try again: `scalewatch prune --runs 1` removes old job folders, "
    "on clusters too, and keeps all results"
)
# The last ones are git's and SQLite's own words.
_SIGNS = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT)),
    "Out of diskspace",
    "database or disk is full",
)
_NEARLY_NOTHING = 2**20


def is_told_in(text: str) -> bool:
    return any(sign in text for sign in _SIGNS)


def with_cure(text: str) -> str:
    """Adds the cure to a message that names its place, if it tells of a full disk."""
    if CURE in text or not is_told_in(text):
        return text
    return f"{text.rstrip('. ')}. The disk or its quota is full; {CURE}"


def message_for(error: BaseException) -> str | None:
    """Returns the place and the cure if a full disk is behind a library's error, or else None."""
    for cause in _causes(error):
        if sign := next((sign for sign in _SIGNS if sign in str(cause)), None):
            return with_cure(f"cannot write to {_place(cause)}: {sign}")
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _place(error: BaseException) -> str:
    """Names the folder. A failed `write`, unlike a failed `open`, does not say which it was."""
    if isinstance(error, shutil.Error):
        return _folder_of(error.args[0][0][1])
    if isinstance(error, OSError) and isinstance(file := error.filename2 or error.filename, str):
        return _folder_of(file)
    home = Home.find().path
    for folder in (home, Path(tempfile.gettempdir()), Path.cwd()):
        with suppress(OSError):
            if shutil.disk_usage(folder).free < _NEARLY_NOTHING:
                return f"the disk that holds {folder}"
    return f"{home} or the command's output"


def _folder_of(file: str) -> str:
    """Names one that can be looked at: a draft's folder is gone by the time of the message."""
    return str(next(folder for folder in Path(file).absolute().parents if folder.exists()))
