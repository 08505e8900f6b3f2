"""A branch that holds our files, and that others may be pushing to."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tenacity import (
    RetryError,
    Retrying,
    retry_if_not_result,
    stop_after_attempt,
    wait_random_exponential,
)

from scalewatch.history.git import GitError, git
from scalewatch.model.errors import UnreachableError
from scalewatch.probe.ownership import Ours
from scalewatch.study.repository import Branch

_ATTEMPTS = 40
_TIMEOUT = 600
_SETTINGS = {
    "core.autocrlf": "false",
    "core.symlinks": "false",  # A link in the branch must not lead writes out of the checkout.
    "gc.auto": "0",
    "maintenance.auto": "false",
    "user.name": "scalewatch",
    "user.email": "scalewatch@localhost",
}


def until_pushed(branch: Branch, push: Callable[[], bool]) -> None:
    """Repeats a push that others keep overtaking, and raises after the last try."""
    pause, is_overtaken = wait_random_exponential(0.2, 2), retry_if_not_result(bool)
    try:
        Retrying(stop=stop_after_attempt(_ATTEMPTS), wait=pause, retry=is_overtaken)(push)
    except RetryError:
        raise UnreachableError(f"{branch.label} kept moving; try again later") from None


class WorkingCopy:
    """A branch's files in `files`, for one process at a time."""

    def __init__(self, folder: Path, branch: Branch) -> None:
        self.repository, self.files, self.branch = folder / "git", folder / "files", branch
        self.ref = f"refs/heads/{branch.branch}"
        self.tip: str | None = None
        self.files.mkdir(parents=True, exist_ok=True)
        git(self.repository, "init", "--quiet", "--bare", "--template=")

    def fetch(self, *options: str) -> None:
        """Makes the files those of the branch's tip. There are none before the first push."""
        self.tip = None
        if self._remote_tip():
            refspec = f"+{self.ref}:refs/fetched"
            self.git("fetch", *options, "--no-tags", "--", self.branch.repository, refspec)
            self.tip = self.git("rev-parse", "refs/fetched")
        self.git("read-tree", "-u", "--reset", self.tip or self.git("mktree"))
        self.git("clean", "-qdffx")

    def push(self, folder: str, message: str, onto: Sequence[str] | None = None) -> bool:
        """Commits a folder and pushes it. Returns False if someone else pushed first.

        With `onto`, the commit has those parents and replaces what followed them.
        """
        self.git("add", "--all", "--force", "--", f":(literal){folder}")
        tree = self.git("write-tree")
        if self.tip and tree == self.git("rev-parse", f"{self.tip}^{{tree}}"):
            return True
        on_top = [self.tip] if self.tip else []
        # A protected branch refuses the first, and gets an ordinary commit instead.
        for parents in [on_top] if onto is None else [onto, on_top]:
            try:
                self._push(tree, message, parents)
                return True
            except GitError as error:
                # The other push may hold the lock and not have moved the branch yet.
                if self._remote_tip() != self.tip or ".lock': File exists" in str(error):
                    return False
                refusal = error
        raise refusal

    def check_may_push(self) -> None:
        """Raises if git's credentials allow no push. It sends nothing, so no hook has a say."""
        empty = self.git("commit-tree", "--no-gpg-sign", "-m", "Nothing", self.git("mktree"))
        self.git("push", "--dry-run", "--", self.branch.repository, f"{empty}:{self.ref}-{empty}")

    def names(self) -> list[str]:
        """Lists the files of the branch's tip."""
        listed = self.git("ls-tree", "-rz", "--name-only", self.tip) if self.tip else ""
        return listed.split("\0")[:-1]

    def is_default(self) -> bool:
        """Tells whether a clone of the repository checks this branch out."""
        listed = self.git("ls-remote", "--symref", "--", self.branch.repository, "HEAD")
        return f"ref: {self.ref}\tHEAD" in listed.splitlines()

    def is_ours(self, commit: str, message: str, files: Ours) -> bool:
        """Tells whether a commit may be replaced: it is as we made it.

        Amending keeps a message, so ours names its tree. One that does not may change only `files`.
        """
        tree, parents, said = self.git("show", "-s", "--format=%T|%P|%B", commit).split("|", 2)
        if said == _signed(message, tree):
            return True
        if said != message or " " in parents:
            return False
        options = ["-r", "-z", "--root", "--no-commit-id", "--name-only"]
        changed = self.git("diff-tree", *options, commit).split("\0")[:-1]
        return bool(changed) and all(map(files.has_name, changed))

    def git(self, *arguments: str) -> str:
        options = [word for name, value in _SETTINGS.items() for word in ("-c", f"{name}={value}")]
        where = ["-C", str(self.files), f"--work-tree={self.files}"]
        return git(self.repository, *where, *options, *arguments, timeout=_TIMEOUT).strip()

    def _remote_tip(self) -> str | None:
        listed = self.git("ls-remote", "--", self.branch.repository, self.ref).splitlines()
        return next((line.split()[0] for line in listed if line.split()[1] == self.ref), None)

    def _push(self, tree: str, message: str, parents: Sequence[str]) -> None:
        ancestry = [word for parent in parents for word in ("-p", parent)]
        commit = self.git(
            "commit-tree", "--no-gpg-sign", "-m", _signed(message, tree), *ancestry, tree
        )
        lease = f"--force-with-lease={self.ref}:{self.tip or ''}"
        self.git("push", lease, "--", self.branch.repository, f"{commit}:{self.ref}")


def _signed(message: str, tree: str) -> str:
    return f"{message}\n\nTree: {tree}"
