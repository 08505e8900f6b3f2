"""Unpacking a commit's files."""

from __future__ import annotations

from pathlib import Path

from scalewatch.probe.description import Code
from scalewatch.probe.driver.lfs import unlink_pointers
from scalewatch.probe.errors import FaultError, UnfitClusterError
from scalewatch.probe.ownership import remove_tree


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
            unlink_pointers(checkout, archive.getmembers())
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise FaultError(f"cannot unpack {code.archive}: {error}") from None
