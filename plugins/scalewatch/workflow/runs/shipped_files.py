"""Finds the files that travel with each job. They belong to the study, not to the commit."""

import logging
import os
import shutil
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from scalewatch.model.home import Home
from scalewatch.study.asv_suite import suite_folder
from scalewatch.study.file import StudyFile
from scalewatch.workflow.runs.kept_once import latest_runs, write_once

MAX_FILES = 5000
MAX_BYTES = 100_000_000

log = logging.getLogger(__name__)

_NEVER_NEEDED = {"__pycache__", "node_modules"}
# A folder with one of these is an environment or another repository.
_FOREIGN_MARKS = ("pyvenv.cfg", "conda-meta", ".git")


def find_files(study_file: StudyFile, home: Home) -> list[Path]:
    found: set[Path] = set()
    size = 0
    for start in _starts(study_file):
        for file in _walk(start, home):
            size += 0 if file in found else file.stat().st_size
            found.add(file)
            if _is_too_much(len(found), size):
                raise study_file.problem(
                    ("files",),
                    f"{start} holds more than the {MAX_FILES:,} files or {MAX_BYTES // 10**6} MB "
                    "that go with a job; list what the benchmarks need, as in `files: ['*.py']`, "
                    "and keep data sets on the cluster",
                )
    return sorted(found)


def copies_of(study_file: StudyFile, home: Home) -> tuple[dict[Path, Path], Path]:
    """Returns the files by their names in a job, and where the study's folder is among them."""
    files = find_files(study_file, home)
    root = Path(os.path.commonpath([study_file.folder, *(file.parent for file in files)]))
    return {file.relative_to(root): file for file in files}, study_file.folder.relative_to(root)


def copy_files(study_file: StudyFile, home: Home, target: Path) -> str:
    """Copies the files into `target`, and says where the study's folder is within it."""
    files, directory = copies_of(study_file, home)
    earlier = [run.benchmarks for run in latest_runs(home)]
    shutil.rmtree(target, ignore_errors=True)  # What a killed attempt has left.
    for name, file in files.items():
        twins = (folder / name for folder in earlier)
        write_once(target / name, file.read_bytes(), file.stat().st_mode & 0o777, twins)
    (target / directory).mkdir(parents=True, exist_ok=True)
    return directory.as_posix()


def _starts(study_file: StudyFile) -> Iterator[Path]:
    study, folder = study_file.study, study_file.folder
    own = [_normal(folder / each.file) for each in study.benchmarks if each.file and not each.asv]
    for conf in (_normal(folder / each.asv) for each in study.benchmarks if each.asv):
        yield from (conf, suite_folder(conf))
    yield from own
    yield from (_normal(folder / name) for each in study.benchmarks for name in each.templates)
    if study.files is None:
        yield from {folder, *(path.parent for path in own if path.is_file())}
    for index, pattern in enumerate(study.files or ()):
        matches = [] if Path(pattern).is_absolute() else list(folder.glob(pattern))
        if not matches:
            raise study_file.problem(
                ("files", index), f'"{pattern}" matches nothing; paths start at the study file'
            )
        yield from map(_normal, matches)


def _normal(path: Path) -> Path:
    """Removes `..` from a path but not its links: a linked file must keep its name."""
    return Path(os.path.normpath(path))


def _is_too_much(files: int, size: int) -> bool:
    return files > MAX_FILES or size > MAX_BYTES


def _walk(start: Path, home: Home, around: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yields the files, through links too. `around` holds the real folders on the way here."""
    if start.is_file():
        yield start
    if not start.is_dir() or not os.access(start, os.R_OK):
        return
    around = (*around, start.resolve())
    for path in sorted(start.iterdir()):
        if path.name.startswith(".") or path.name in _NEVER_NEEDED:
            continue
        if path.is_symlink():
            yield from _linked(path, home, around)
        elif path.is_dir():
            yield from _walk(path, home, around) if _belongs(path, home) else ()
        elif path.is_file() and os.access(path, os.R_OK):
            yield path


def _linked(link: Path, home: Home, around: tuple[Path, ...]) -> list[Path]:
    """Returns the files behind a link, or warns why they stay behind."""
    real = Path(os.path.realpath(link))
    if not os.access(link, os.R_OK) or not (link.is_file() or link.is_dir()):
        reason = "leads to nothing that can be read"
    elif link.is_file():
        return [link]
    elif any(folder.is_relative_to(real) for folder in around):
        reason = "leads back to a folder that holds it"
    elif not _belongs(real, home):
        reason = "leads to a repository, an environment or scalewatch's home"
    else:
        files = list(islice(_walk(link, home, around), MAX_FILES + 1))
        if not _is_too_much(len(files), sum(file.stat().st_size for file in files)):
            return files
        reason = "leads to more than goes with a job; name a data set by its path on the cluster"
    _warn_once(link, reason)
    return []


@cache
def _warn_once(link: Path, reason: str) -> None:
    log.warning("the link %s is left out of the jobs' files: it %s", link, reason)


def _belongs(folder: Path, home: Home) -> bool:
    if folder == home.path or folder.parent == home.path or not os.access(folder, os.X_OK):
        return False
    return not any((folder / mark).exists() for mark in _FOREIGN_MARKS)
