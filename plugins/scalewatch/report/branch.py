"""Pushing a site to a git branch."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from scalewatch.history.branches import WorkingCopy, until_pushed
from scalewatch.model.errors import InputError
from scalewatch.probe.ownership import Ours
from scalewatch.report.folder import SITE_FILES
from scalewatch.study.publish import GitTarget

_MESSAGE = "Publish the scalewatch report\n\nThe next report may replace this commit."


def push_to_branch(target: GitTarget, write: Callable[[Path], None]) -> None:
    """Lets `write` update the site's folder in the branch's newest files, and pushes the result.

    The push succeeds only if the branch has not moved meanwhile; otherwise it all starts again.
    """

    def push() -> bool:
        with TemporaryDirectory(prefix="scalewatch-publish-") as scratch:
            copy = WorkingCopy(Path(scratch), target)
            try:
                copy.fetch("--depth=2")
                write(copy.files / target.folder)
                return copy.push(target.folder, _MESSAGE, _replacing_ours(copy, target))
            except InputError as error:
                cause = str(error).replace(str(copy.files), target.branch)
                raise type(error)(f"cannot publish to {target.label}: {cause}") from None

    until_pushed(target, push)


def _replacing_ours(copy: WorkingCopy, target: GitTarget) -> list[str] | None:
    """Returns the parents of the branch's last commit, if that is an earlier report."""
    if not copy.tip or target.keep_history:
        return None
    folder = "" if target.folder == "." else re.escape(f"{target.folder}/")
    is_ours = copy.is_ours(copy.tip, _MESSAGE, Ours(f"{folder}({SITE_FILES.names})"))
    return copy.git("rev-parse", f"{copy.tip}^@").split() if is_ours else None
