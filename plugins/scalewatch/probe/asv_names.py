"""The names of asv's benchmarks, and how a user chooses among them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

LIBRARIES_FOLDER = "asv-libraries"
"""Holds asv-runner within the probe's archive, off the module path of other benchmarks."""
RANK_FOLDERS = "asv-work"
"""Holds, within a launch's directory, the folders that the ranks work in."""
OWN_FIGURE = "asv"
"""Stands for the metric of a `mem_` or `track_` benchmark, which follows from its unit."""

_NAME = re.compile(
    r"([^:]*\.)?((time|timeraw|mem|peakmem|track)_|(Time|Timeraw|Mem|PeakMem|Track)[A-Z_])[^.:]+"
)


def is_asv_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def is_among(name: str, patterns: Sequence[str]) -> bool:
    """Tells whether a name or glob fits whole parts of `module.Class.time_x`. None means all."""
    return not patterns or any(fnmatchcase(f".{name}.", f"*.{each}.*") for each in patterns)
