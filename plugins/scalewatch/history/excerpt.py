"""The part of a repository that a build needs to ask git for its commit and version."""

import shutil
from collections.abc import Collection
from pathlib import Path

from scalewatch.history.clone import Clone
from scalewatch.history.git import git


def write_excerpt(clone: Clone, commits: Collection[str], folder: Path) -> None:
    """Writes `objects/` for all the commits, and the rest of a `.git` under each one's hash.

    The objects are every commit and tag that leads to them, but only their own and their
    parents' files: the whole history of a large repository would not fit in a job.
    """
    with_parents = [name for commit in commits for name in (commit, f"{commit}^@")]
    wanted = clone.git("rev-list", *commits)
    wanted += clone.git("rev-list", "--objects", "--no-walk", *with_parents)
    for commit in commits:
        tags = clone.git(
            "for-each-ref", f"--merged={commit}", "--format=%(objectname) %(refname)", "refs/tags"
        )
        wanted += "".join(f"{line.split()[0]}\n" for line in tags.splitlines())
        _write_references(clone, commit, tags, folder / commit)
    packs = folder / "objects" / "pack"
    packs.mkdir(parents=True)
    git(clone.path, "pack-objects", "--quiet", str(packs.absolute() / "pack"), given=wanted)


def _write_references(clone: Clone, commit: str, tags: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "HEAD").write_text(f"{commit}\n")
    (folder / "packed-refs").write_text(tags, errors="surrogateescape")
    sha256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
    (folder / "config").write_text(sha256 if len(commit) == 64 else "")
    if (clone.path / "shallow").exists():
        shutil.copy(clone.path / "shallow", folder)
