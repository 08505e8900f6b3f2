"""Making an unpacked commit a git checkout, for builds that ask git for their version."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

from scalewatch.probe.description import GIT_FOLDER


def add_git_folder(job_folder: Path, commit: str, checkout: Path) -> None:
    """Adds `.git`, if the job brings the history and the node has a git that can read it."""
    given, own = job_folder / GIT_FOLDER, checkout / ".git"
    if not (given / commit).is_dir() or not shutil.which("git"):
        return

    def git(*arguments: str, names: bytes = b"", check: bool = True) -> bytes:
        command = ["git", f"--git-dir={own}", "--work-tree=.", *arguments]
        return subprocess.run(
            command, cwd=checkout, input=names, capture_output=True, check=check
        ).stdout

    shutil.copytree(given / commit, own)
    for folder in ("refs", "objects/info", "objects/pack"):
        (own / folder).mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(given / "objects") + b"\n")
    try:
        git("read-tree", "HEAD")
        git("update-index", "-q", "--refresh")
        # export-subst and Git LFS have changed these, which must not make the version "dirty".
        changed = git("diff-files", "--name-only", "--ignore-submodules", "-z")
        git("update-index", "--assume-unchanged", "-z", "--stdin", names=changed)
        # The submodules' files are there already, and `git submodule update` would fail on them.
        keys = git("config", "-f", ".gitmodules", "--name-only", "--list", check=False)
        for key in os.fsdecode(keys).splitlines():
            if key.endswith(".path"):
                git("config", f"{key[: -len('.path')]}.update", "none")
    except subprocess.CalledProcessError:
        shutil.rmtree(own)
