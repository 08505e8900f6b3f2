"""The files that a commit keeps in Git LFS."""

import re
import shutil
from pathlib import Path

from scalewatch.history.clone import Clone, is_local
from scalewatch.probe.driver.lfs import POINTER_START


def lfs_options() -> list[str]:
    """Has git fetch them wherever git-lfs is installed, even if this account has not set it up."""
    return ["-c", "filter.lfs.smudge=git-lfs smudge -- %f"] if shutil.which("git-lfs") else []


def stored_file(clone: Clone, content: bytes) -> Path | None:
    """Finds the file that this content points to, in a source on this machine."""
    pointer = re.search(rb"^oid sha256:([0-9a-f]{64})\nsize (\d+)$", content, re.MULTILINE)
    if not (pointer and content.startswith(POINTER_START) and is_local(clone.url)):
        return None
    source, name = Path(clone.url.removeprefix("file://")), pointer[1].decode()
    files = (source / git / "lfs/objects" / name[:2] / name[2:4] / name for git in (".git", ""))
    return next((f for f in files if f.is_file() and f.stat().st_size == int(pointer[2])), None)
