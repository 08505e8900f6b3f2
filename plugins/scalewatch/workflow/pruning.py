"""Removes the folders of old runs, once the store has their results, and what only they needed."""

import logging
import math
import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from scalewatch.clusters.jobs import poll, remove
from scalewatch.clusters.submission import Job
from scalewatch.history.archives import forget_archives
from scalewatch.model.errors import InputError, ScalewatchError, UnreachableError
from scalewatch.model.folders import RunFolder
from scalewatch.model.home import Home
from scalewatch.model.names import file_name
from scalewatch.probe.ownership import mark, remove_marked
from scalewatch.workflow.pull_request_homes import abandoned_homes
from scalewatch.workflow.runs.run import Run

log = logging.getLogger(__name__)

DAYS, RUNS = 30, 20
_HOUR, _DAY = 3600, 86400


@dataclass(frozen=True)
class Keep:
    """A run's folder goes once it is older than `days`, or its study has `runs` later ones."""

    days: float
    runs: float = math.inf

    @classmethod
    def given(cls, days: float | None = None, runs: float | None = None) -> "Keep":
        """Takes what is not given from the environment, or else the default."""
        return cls(
            _from_environment("SCALEWATCH_KEEP_DAYS", DAYS) if days is None else days,
            _from_environment("SCALEWATCH_KEEP_RUNS", RUNS) if runs is None else runs,
        )

    @property
    def since(self) -> float:
        return time.time() - self.days * _DAY

    @property
    def since_for_open_files(self) -> float:
        """Spares what a process may still be writing, however few days are kept."""
        return min(self.since, time.time() - _HOUR)


@dataclass
class Pruned:
    removed: list[RunFolder] = field(default_factory=list)
    spared: dict[RunFolder, str] = field(default_factory=dict)
    """The old runs that stay, each with the reason."""
    homes: list[Home] = field(default_factory=list)
    """Those that the killed jobs of pull requests had left."""


def prune(home: Home, keep: Keep, *, study: str | None = None, dry_run: bool = False) -> Pruned:
    """Removes old runs, on their clusters too. One that is unfinished or unstored always stays."""
    pruned, touched = Pruned(), _last_touched(home, study)
    unreachable = set()  # Each further run of such a study would wait for its cluster again.
    for folder in _old(touched, keep):
        if folder.path.parent in unreachable:
            continue
        try:
            if reason := _why_needed(folder):
                pruned.spared[folder] = reason
                continue
            if not dry_run:
                _remove_run(folder)
            pruned.removed.append(folder)
        except FileNotFoundError:
            continue  # Another process is removing it.
        except (ScalewatchError, OSError, ValueError) as error:
            if isinstance(error, UnreachableError):
                unreachable.add(folder.path.parent)
            log.warning("%s is left for next time: %s", folder.path, error)
    pruned.homes = abandoned_homes(home) if dry_run else remove_abandoned_homes(home)
    if not dry_run:
        forget_archives(home.mirrors, max([keep.since, *map(touched.__getitem__, pruned.removed)]))
    return pruned


def remove_abandoned_homes(usual: Home) -> list[Home]:
    """Removes the homes of pull requests that nobody measures any more, and cancels their jobs."""
    removed = []
    for home in abandoned_homes(usual):
        try:
            for folder in RunFolder.all_in(home):
                if folder.is_removable:
                    _count_if_cut_short(folder)
                    _remove_run(folder)  # This reaches the jobs' folders on the cluster.
        except (ScalewatchError, OSError, ValueError) as error:
            log.warning("%s is left for next time: %s", home.path, error)
        else:
            remove_marked(home.path)
            removed.append(home)
    return removed


def _count_if_cut_short(folder: RunFolder) -> None:
    """Has the budget count a pull request that a later push, say, has interrupted."""
    if folder.run.exists() and not folder.finished.exists():
        from scalewatch.workflow.measure.collect import wind_up

        run = Run.load(folder.path)
        if run.study.budget.per_week:
            wind_up(run)


def _remove_run(folder: RunFolder) -> None:
    """Removes a run's folder whatever its state, and cancels its jobs."""
    for job in _jobs(folder):
        remove(job)
    with suppress(OSError):  # A full disk has no room for it.
        mark(folder.path)
    # Without its description, what a kill leaves here is not taken for an unfinished run.
    folder.run.unlink(missing_ok=True)
    remove_marked(folder.path)


def give_up(home: Home) -> list[RunFolder]:
    """Stores and finishes the runs that nobody has gone on with for a day, and returns them."""
    from scalewatch.workflow.measure.collect import wind_up

    found = []
    for folder, touched in _last_touched(home).items():
        is_idle = touched < time.time() - _DAY and folder.run.exists() and _why_needed(folder)
        if is_idle and all(status.ended for status in poll(_jobs(folder)).values()):
            run = Run.load(folder.path)
            wind_up(run)
            run.mark_finished()
            folder.telling.unlink(missing_ok=True)
            found.append(folder)
    return found


def size_of(folder: Path) -> int:
    """Returns the bytes that a folder takes on disk. A file with several names counts once."""
    blocks = {}
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with suppress(FileNotFoundError):
                status = Path(parent, name).lstat()
                blocks[status.st_ino] = status.st_blocks
    return 512 * sum(blocks.values())


def _last_touched(home: Home, study: str | None = None) -> dict[RunFolder, float]:
    touched = {}
    for folder in RunFolder.all_in(home):
        if (study is None or folder.path.parent.name == file_name(study)) and folder.is_removable:
            with suppress(FileNotFoundError):
                paths = (folder.path, *folder.path.iterdir())
                touched[folder] = max(path.lstat().st_mtime for path in paths)
    return touched


def _old(touched: dict[RunFolder, float], keep: Keep) -> list[RunFolder]:
    later: Counter[Path] = Counter()
    old = []
    for folder in sorted(touched, key=touched.__getitem__, reverse=True):
        if folder.run.exists():
            if touched[folder] < keep.since or later[folder.path.parent] >= keep.runs:
                old.append(folder)
            later[folder.path.parent] += 1
        # A public operator's jobs, whose output no store has; or a run that is being opened.
        elif touched[folder] < (keep.since if folder.jobs() else keep.since_for_open_files):
            old.append(folder)
    return old


def _why_needed(folder: RunFolder) -> str | None:
    if not all(job.ending.exists() for job in folder.jobs()):
        return "a job of it has not ended"
    if not folder.run.exists():
        return None
    if not folder.finished.exists() or folder.telling.exists():
        return "it is unfinished"
    from scalewatch.workflow.jobs.recording import is_recorded  # Imports pyarrow.

    return None if is_recorded(Run.load(folder.path)) else "the store lacks its results"


def _jobs(folder: RunFolder) -> list[Job]:
    return [Job.load(each.path) for each in folder.jobs()]


def _from_environment(name: str, default: float) -> float:
    text = os.environ.get(name, "").strip()
    if text and not text.isdecimal():
        raise InputError(f'{name} is "{text}"; set it to a whole number, such as {default}')
    return int(text) if text else default
