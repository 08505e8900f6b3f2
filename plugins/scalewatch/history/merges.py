"""Merges a pull request onto its base in the mirror, as the forge would."""

from collections.abc import Callable

from scalewatch.history.clone import Clone
from scalewatch.history.git import GitError, git
from scalewatch.model.errors import InputError
from scalewatch.model.wording import short

_SHOWN = 10


class MergeConflictError(InputError):
    def __init__(self, head: str, base: str, files: list[str]) -> None:
        more = f" and {len(files) - _SHOWN:,} more" if len(files) > _SHOWN else ""
        self.head, self.base, self.files = head, base, ", ".join(files[:_SHOWN]) + more
        super().__init__(self.explanation())

    def explanation(self, quoted: Callable[[str], str] = str) -> str:
        return (
            f"{short(self.head)} conflicts with its base {short(self.base)} "
            f"in {quoted(self.files)}. Nothing was measured; resolve the conflict and ask again"
        )


def merge(clone: Clone, head: str, base: str) -> str:
    """Returns a commit with both parents. It is the same each time, so its build is reused."""
    options = ["--write-tree", "--name-only", "--no-messages", "-z"]
    try:
        tree = clone.git("merge-tree", *options, base, head).rstrip("\0")
    except GitError as error:
        if files := [name for name in error.output.split("\0")[1:] if name]:
            raise MergeConflictError(head, base, files) from None
        raise InputError(f"cannot merge, which needs git 2.38 or newer: {error}") from None
    return write_commit(clone, tree, [base, head], f"Merge {head[:10]} onto {base[:10]}")


def write_commit(clone: Clone, tree: str, parents: list[str], subject: str) -> str:
    """Makes a commit that is dated like its newest parent, so that it is the same each time."""
    seconds = max(map(int, clone.git("show", "-s", "--format=%ct", *parents).split()))
    person = f"scalewatch <scalewatch@localhost> {seconds} +0000"
    ancestry = "".join(f"parent {each}\n" for each in parents)
    text = f"tree {tree}\n{ancestry}author {person}\ncommitter {person}\n\n{subject}\n"
    return git(clone.path, "hash-object", "-t", "commit", "-w", "--stdin", given=text).strip()
