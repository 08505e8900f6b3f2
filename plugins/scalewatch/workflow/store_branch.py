"""What is ours on a store's branch: whether rows may go there, and which commits may go."""

import re

from scalewatch.history.branches import WorkingCopy
from scalewatch.history.mirror import Mirror
from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.probe.ownership import Ours
from scalewatch.study.repository import Branch
from scalewatch.study.study import Source

FOLDER = "store"
MESSAGE = (
    "Store scalewatch results [skip ci]\n\n"
    "A later commit may replace this one, and will keep its rows."
)

_FORMAT = f"{FOLDER}/FORMAT"
_FILES = Ours(rf"{_FORMAT}|{FOLDER}/\w+/[^/]+/\d{{8,}}-\d{{8,}}(\.[0-9a-f]+)?\.parquet")
_NO_CODE = re.compile(r"\..*|(README|LICEN[CS]E|COPYING)[^/]*", re.IGNORECASE)
_OWN_BRANCH = Branch.model_fields["branch"].default


class ForeignBranchError(InputError):
    """`store.git` names a branch that is used for something else."""

    def __init__(self, branch: Branch, reason: str) -> None:
        super().__init__(
            f"store.git names {branch.label}, {reason}. It was left as it is; set "
            f"store.git.branch to one that does not exist yet (default: {_OWN_BRANCH})"
        )


def check_is_for_results(copy: WorkingCopy, home: Home, source: Source | None) -> None:
    """Refuses a fetched branch that holds the code, or a `store/` of somebody else's."""
    names = copy.names()
    inside = {name for name in names if name.partition("/")[0] == FOLDER}
    ours = set(filter(_FILES.has_name, inside))
    if inside and not (_FORMAT in ours and (len(ours) > 1 or ours == inside)):
        raise ForeignBranchError(copy.branch, f"whose {FOLDER}/ was not written by scalewatch")
    if (others := set(names) - inside) and _holds_code(copy, home, source, others, bool(inside)):
        raise ForeignBranchError(copy.branch, "which holds the project's code")


def _holds_code(
    copy: WorkingCopy, home: Home, source: Source | None, others: set[str], has_store: bool
) -> bool:
    """Goes by the history, since one repository has many addresses, checkouts and forks."""
    has_only_notes = all(map(_NO_CODE.fullmatch, others))
    if copy.branch.branch == _OWN_BRANCH or (has_store and has_only_notes):
        return False
    if source is None:
        return not (has_store or has_only_notes) and copy.is_default()
    mirror = Mirror(home, source)
    try:
        mirror.head()
    except InputError:  # The study may follow a branch that is newer than the mirror.
        mirror.update()
    root = copy.git("rev-list", "--first-parent", "--max-parents=0", str(copy.tip))
    # A branch that was cut from the code, and has held results ever since, is for them.
    return mirror.on_branch(root) and (
        not has_store or copy.branch.branch == mirror.branch or copy.is_default()
    )


def last_commit_of_others(copy: WorkingCopy) -> list[str]:
    """Returns the parents for a commit that replaces those of ours at the branch's end."""
    commits = copy.git("rev-list", "--first-parent", str(copy.tip)).split()
    theirs = (commit for commit in commits if not copy.is_ours(commit, MESSAGE, _FILES))
    return [first] if (first := next(theirs, None)) else []
