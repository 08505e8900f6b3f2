"""A commit's files as one .tar.gz, kept in a cache of bounded size."""

import gzip
import os
import shutil
import tarfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from scalewatch.history.clone import Clone
from scalewatch.history.lfs import lfs_options, stored_file
from scalewatch.history.submodules import submodules
from scalewatch.model.names import digest
from scalewatch.probe.driver.lfs import POINTER_SIZES
from scalewatch.probe.locks import locked
from scalewatch.probe.ownership import Ours

CACHE_BYTES = 2 * 1024**3
IN_USE_SECONDS = 600
"""An archive is not evicted this soon after it was asked for."""
_CACHE = "archives"
_ARCHIVES = Ours(rf"{_CACHE}/[0-9a-f]{{40,64}}\.tar\.gz")


def archive(clone: Clone, commit: str, moved: Mapping[str, str]) -> Path:
    """`moved` gives submodules, by their paths, other commits than those recorded for them."""
    # One that was made before git-lfs was installed lacks files.
    name = digest(commit, moved, lfs_options(), length=64) if moved or lfs_options() else commit
    write = partial(_write, clone, commit, moved)
    return kept_archive(clone.path.parent, name, clone.path.with_suffix(".archiving"), write)


def kept_archive(mirrors: Path, name: str, drafts: Path, write: Callable[[Path], Path]) -> Path:
    """Returns the archive with that hash for a name. `write` makes a missing one in `drafts`."""
    cache = mirrors / _CACHE
    cache.mkdir(parents=True, exist_ok=True)
    path = cache / f"{name}.tar.gz"
    with locked(cache / "cache.lock"):
        if path.exists():
            os.utime(path)
            return path
    with locked(drafts.with_name(f"{drafts.name}.lock")):
        if not path.exists():
            shutil.rmtree(drafts, ignore_errors=True)
            drafts.mkdir()
            try:
                write(drafts).replace(path)
            finally:
                shutil.rmtree(drafts)
    with locked(cache / "cache.lock"):
        _evict(cache)
    return path


def forget_archives(mirrors: Path, before: float) -> None:
    """Removes the archives that no job links to, and that were last asked for before that time."""
    cache = mirrors / _CACHE
    if _archives_in(cache):
        with locked(cache / "cache.lock"):
            for path in _archives_in(cache):
                if path.stat().st_nlink == 1 and path.stat().st_mtime <= before:
                    path.unlink()


def _write(clone: Clone, commit: str, moved: Mapping[str, str], drafts: Path) -> Path:
    draft = drafts / "all.tar.gz"
    with draft.open("wb") as file:
        with (
            gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w") as whole,
        ):
            _add_tree(whole, clone, commit, "", drafts / "part.tar", moved)
        file.flush()
        os.fsync(file.fileno())
    return draft


def _add_tree(
    whole: tarfile.TarFile,
    clone: Clone,
    commit: str,
    prefix: str,
    part: Path,
    moved: Mapping[str, str],
) -> None:
    # Python cannot read git's archive of a commit without files.
    if not clone.git("ls-tree", commit):
        return
    # Git LFS downloads from the remote named origin.
    origin = f"remote.origin.url={clone.url}"
    clone.git(
        "-c", origin, *lfs_options(), "archive", f"--prefix={prefix}", f"--output={part}", commit
    )
    with tarfile.open(part) as tree:
        for member in tree:
            content = tree.extractfile(member) if member.isfile() else None
            if content and member.size in POINTER_SIZES:
                if stored := stored_file(clone, content.read()):
                    member.size = stored.stat().st_size
                    with stored.open("rb") as file:
                        whole.addfile(member, file)
                    continue
                content.seek(0)
            whole.addfile(member, content)
    for path, submodule, pinned in submodules(clone, commit):
        _add_tree(
            whole, submodule, moved.get(prefix + path, pinned), f"{prefix}{path}/", part, moved
        )


def _archives_in(cache: Path) -> list[Path]:
    return [path for path in cache.glob("*.tar.gz") if _ARCHIVES.owns(cache.parent, path)]


def _evict(cache: Path) -> None:
    archives = {path: path.stat() for path in _archives_in(cache)}
    total = 0
    for path, stat in sorted(archives.items(), key=lambda item: -item[1].st_mtime):
        total += stat.st_size
        if total > CACHE_BYTES and time.time() - stat.st_mtime > IN_USE_SECONDS:
            path.unlink()
