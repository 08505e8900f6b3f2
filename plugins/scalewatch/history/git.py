"""Running the `git` program so that it never prompts and never shows a credential."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from scalewatch.model import full_disk
from scalewatch.model.errors import InputError

TIMEOUT = 1800
"""The seconds that a command may take: enough for the first fetch of a large repository."""

# A git hook exports these, and they would point git at the hook's repository.
_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
)
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "120",
    "LC_ALL": "C",
}


class GitError(InputError):
    """git failed. The text is its complaint."""

    def __init__(self, complaint: str, output: str = "") -> None:
        super().__init__(complaint)
        self.output = output


def git(
    repository: Path,
    *arguments: str,
    given: str = "",
    timeout: float = TIMEOUT,
    index: Path | None = None,
) -> str:
    """Runs a command on the repository with this git folder, and returns its output."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in _REPOSITORY_VARIABLES and not name.startswith(("GIT_TRACE", "GIT_CURL"))
    }
    try:
        process = subprocess.Popen(
            ["git", f"--git-dir={repository}", *arguments],
            env=environment | _UNATTENDED | ({"GIT_INDEX_FILE": str(index)} if index else {}),
            stdin=subprocess.PIPE if given else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Without a terminal, ssh cannot ask for a passphrase.
        )
    except FileNotFoundError:
        raise InputError("git is not installed, and a study with `source` needs it") from None
    with process:
        try:
            output, complaint = process.communicate(os.fsencode(given) or None, timeout)
        except subprocess.TimeoutExpired:
            raise GitError(f"git timed out after {timeout:g} s") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        summary = _summary(complaint.decode(errors="replace"))
        if full_disk.is_told_in(summary) and "remote:" not in summary:
            summary = f"in {repository}: {summary}"  # git names no path, or a relative one.
        raise GitError(summary, output.decode(errors="replace"))
    return output.decode(errors="surrogateescape")


def without_credentials(text: str) -> str:
    """Hides tokens, which `url.*.insteadOf` or a submodule's URL can put in git's output."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _summary(complaint: str) -> str:
    lines = [
        re.sub(r"^(fatal|error): ", "", line).strip()
        for line in complaint.splitlines()
        if line.strip() and not line.startswith(("hint:", "Please make sure", "and the repo"))
    ]
    return without_credentials("; ".join(lines[-4:]))
