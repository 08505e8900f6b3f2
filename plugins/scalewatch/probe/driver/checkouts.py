"""Unpacking a commit's files, and removing them again."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from scalewatch.probe.description import Code
from scalewatch.probe.errors import FaultError, UnfitClusterError


def unpack(job_folder: Path, code: Code, checkout: Path) -> None:
    import tarfile
    import zlib

    if not code.archive:
        raise UnfitClusterError(f"the job has no archive of commit {code.commit[:12]}")
    remove_tree(checkout)
    checkout.mkdir(parents=True)
    try:
        with tarfile.open(job_folder / code.archive) as archive:
            # Repositories hold links that point outside them, which the `data` filter refuses.
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)
            archive.extractall(checkout)
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise FaultError(f"cannot unpack {code.archive}: {error}") from None


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir():
        # Go's module cache, for one, makes its folders read-only.
        for parent, children, _ in os.walk(folder):
            for child in (Path(parent, name) for name in children):
                if not child.is_symlink() and child.stat().st_uid == os.getuid():
                    child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
