"""Real git repositories for tests."""

import os
import subprocess
from pathlib import Path

from scalewatch.study.study import Source

_IDENTITY = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.org",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.org",
}


class Repository:
    """A working tree, on the branch `main` unless told otherwise."""

    def __init__(self, path, branch="main"):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--template=", f"--initial-branch={branch}")

    def git(self, *arguments, date=None):
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date} if date else {}
        done = subprocess.run(
            ["git", "-c", "protocol.file.allow=always", "-c", "maintenance.auto=false", *arguments],
            cwd=self.path,
            env=os.environ | _IDENTITY | dates,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, subject="Change", files=None, *, date=None):
        """Write {path: text}, commit everything and return the hash. Dates are ISO 8601."""
        for name, text in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", subject, date=date)
        return self.git("rev-parse", "HEAD")

    def switch(self, branch, start=None):
        """Go to a branch; with `start`, make it there first."""
        self.git("switch", "--quiet", *(["-C", branch, start] if start else [branch]))

    def merge(self, branch):
        self.git("merge", "--quiet", "--no-ff", "-m", f"Merge {branch}", branch)
        return self.git("rev-parse", "HEAD")

    def rewind(self, commit):
        """As a force-push followed by garbage collection: later commits are gone for good."""
        self.git("reset", "--quiet", "--hard", commit)
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "--quiet", "--prune=now")

    def open_pull_request(self, number, commit, kind="pull"):
        """Publish a head as GitHub does, or as GitLab does with kind="merge-requests"."""
        self.git("update-ref", f"refs/{kind}/{number}/head", commit)

    def source(self, **settings):
        return Source(repository=str(self.path), **settings)
