"""Pushing a site to a git branch that others may be pushing to."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from scalewatch.history.git import GitError, git
from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.study.publish import GitTarget

_MESSAGE = "Publish the scalewatch report\n\nThe next report may replace this commit."
_ATTEMPTS = 12
_TIMEOUT = 600
_SETTINGS = {
    "core.autocrlf": "false",
    "core.symlinks": "false",  # A link in the branch must not lead writes out of the checkout.
    "gc.auto": "0",
    "user.name": "scalewatch",
    "user.email": "scalewatch@localhost",
}


def push_to_branch(target: GitTarget, write: Callable[[Path], None]) -> None:
    """Lets `write` update the site's folder in the branch's newest files, and pushes the result.

    The push succeeds only if the branch has not moved meanwhile; otherwise it all starts again.
    """
    for attempt in range(_ATTEMPTS):
        with TemporaryDirectory(prefix="scalewatch-publish-") as scratch:
            try:
                if _Checkout(Path(scratch), target).publish(write):
                    return
            except InputError as error:
                cause = str(error).replace(str(Path(scratch, "files")), target.branch)
                raise InputError(
                    f"cannot publish to branch {target.branch} of {target.repository}: {cause}"
                ) from None
        time.sleep(random.uniform(0, 0.2 * (attempt + 1)))
    raise UnreachableError(
        f"branch {target.branch} of {target.repository} kept moving; publish again later"
    )


class _Checkout:
    def __init__(self, scratch: Path, target: GitTarget) -> None:
        self.repository, self.files, self.target = scratch / "git", scratch / "files", target
        self.ref = f"refs/heads/{target.branch}"
        self.files.mkdir()
        git(self.repository, "init", "--quiet", "--bare", "--template=")

    def publish(self, write: Callable[[Path], None]) -> bool:
        """Writes, commits and pushes. Returns False if someone else pushed first."""
        tip = self._fetch() if self._remote_tip() else None
        write(self.files / self.target.folder)
        self._git("add", "--all", "--force", "--", f":(literal){self.target.folder}")
        tree = self._git("write-tree")
        if tip and tree == self._git("rev-parse", f"{tip}^{{tree}}"):
            return True
        try:
            if tip and not self.target.keep_history and self._is_ours(tip):
                # A protected branch refuses this, and gets an ordinary commit instead.
                with suppress(GitError):
                    self._push(tree, self._git("rev-parse", f"{tip}^@").split(), tip)
                    return True
            self._push(tree, [tip] if tip else [], tip)
        except GitError:
            if self._remote_tip() == tip:
                raise
            return False
        return True

    def _remote_tip(self) -> str | None:
        listed = self._git("ls-remote", "--", self.target.repository, self.ref).splitlines()
        return next((line.split()[0] for line in listed if line.split()[1] == self.ref), None)

    def _fetch(self) -> str:
        self._git("fetch", "--depth=2", "--no-tags", "--", self.target.repository, self.ref)
        tip = self._git("rev-parse", "FETCH_HEAD")
        self._git("read-tree", "-u", "--reset", tip)
        return tip

    def _is_ours(self, commit: str) -> bool:
        return self._git("show", "-s", "--format=%B", commit) == _MESSAGE

    def _push(self, tree: str, parents: list[str], tip: str | None) -> None:
        ancestry = [word for parent in parents for word in ("-p", parent)]
        commit = self._git("commit-tree", "-m", _MESSAGE, *ancestry, tree)
        lease = f"--force-with-lease={self.ref}:{tip or ''}"
        self._git("push", lease, "--", self.target.repository, f"{commit}:{self.ref}")

    def _git(self, *arguments: str) -> str:
        options = [word for name, value in _SETTINGS.items() for word in ("-c", f"{name}={value}")]
        where = ["-C", str(self.files), f"--work-tree={self.files}"]
        return git(self.repository, *where, *options, *arguments, timeout=_TIMEOUT).strip()
