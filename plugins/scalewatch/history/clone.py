"""A bare copy of one repository, which several processes share."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scalewatch.history.git import GitError, git, without_credentials
from scalewatch.model.errors import InputError, UnreachableError
from scalewatch.model.names import digest, file_name
from scalewatch.probe.locks import locked

log = logging.getLogger(__name__)

_REFSPECS = [f"+refs/{kind}/*:refs/{kind}/*" for kind in ("heads", "tags", "remotes")]
_SETTINGS = """\
[gc]
    # A run may be measuring a commit that a force-push has just orphaned.
    pruneExpire = never
    autoDetach = false
[maintenance]
    autoDetach = false
[core]
    autocrlf = false
[tar]
    umask = 022
"""
_PASSING_FAULT = re.compile(
    r"could not resolve|failed to connect|couldn't connect|connection (refused|reset|closed)"
    r"|timed out|too slow|unreachable|no route|early eof|hung up|empty reply|error: (5\d\d|429)",
    re.IGNORECASE,
)
_DENIED = re.compile(
    r"could not read (username|password)|authentication failed|permission denied|error: 40[13]",
    re.IGNORECASE,
)


def is_local(url: str) -> bool:
    return url.startswith("file:") or not re.match(r"[^/]+:", url)


class Clone:
    def __init__(self, folder: Path, url: str) -> None:
        self.url = url
        self.name = without_credentials(url)
        stem = re.split(r"[/:]", self.name.rstrip("/").removesuffix(".git"))[-1]
        self.path = folder / f"{file_name(stem)}-{digest(url)}.git"

    def git(self, *arguments: str) -> str:
        return git(self.path, *arguments)

    def exists(self) -> bool:
        """Tells whether an update has ever finished."""
        return (self.path / "updated").exists()

    def is_shallow(self) -> bool:
        return (self.path / "shallow").exists()

    def commit(self, revision: str) -> str | None:
        """Returns the full hash, or None where the copy holds no such commit."""
        try:
            found = self.git("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}").strip()
        except GitError:
            return None
        return found if found.isalnum() else None

    def update(self) -> None:
        """Follow the repository's branches, tags and HEAD, wherever they have moved."""
        with self._writing():
            if not (self.path / "HEAD").exists():
                self._create()
            listing = self._ask("ls-remote", "--symref", "--", self.url, "HEAD")
            branch = re.search(r"^ref: (refs/heads/\S+)\tHEAD$", listing, re.MULTILINE)
            head = re.search(r"^([0-9a-f]+)\tHEAD$", listing, re.MULTILINE)
            if head and len(head[1]) == 64 and not self.exists():
                self._create("--object-format=sha256")
            if head and not branch:  # Detached, as in a CI job.
                self._fetch(*_REFSPECS, "+HEAD:refs/detached")
                self.git("update-ref", "--no-deref", "HEAD", "refs/detached")
            else:
                self._fetch(*_REFSPECS)
                self.git("symbolic-ref", "HEAD", branch[1] if branch else "refs/heads/main")
            (self.path / "updated").touch()

    def fetch(self, *refspecs: str) -> None:
        with self._writing():
            self._fetch(*refspecs)

    def _fetch(self, *refspecs: str) -> None:
        options = ["--quiet", "--prune", "--no-tags", "--update-shallow", "--no-write-fetch-head"]
        while True:
            try:
                self._ask("fetch", *options, "--", self.url, *refspecs)
                break
            except InputError as error:
                broken = [ref for ref in self._broken_refs(str(error)) if f"^{ref}" not in refspecs]
                if not broken:
                    raise
            for ref in broken:
                log.warning("%s is broken in %s, and is passed over", ref, self.name)
                self.git("update-ref", "-d", ref)  # Or its old commit would pass for its tip.
            refspecs += tuple(f"^{ref}" for ref in broken)
        if self.is_shallow():
            # A shallow repository may have been deepened since, which moves none of its refs.
            self._ask("fetch", "--unshallow", *options, "--", self.url, *refspecs)

    def _broken_refs(self, complaint: str) -> list[str]:
        """Names the refs that point at the object which the repository could not send."""
        if not (missing := re.search(r"not our ref (\w+)", complaint)):
            return []
        listing = self._ask("ls-remote", "--refs", "--", self.url)
        return re.findall(rf"^{missing[1]}\t(refs/\S+)$", listing, re.MULTILINE)

    def _create(self, *options: str) -> None:
        draft = self.path.with_suffix(".draft")
        for folder in (draft, self.path):
            shutil.rmtree(folder, ignore_errors=True)
        git(draft, "init", "--quiet", "--bare", "--template=", *options)
        with (draft / "config").open("a") as config:
            config.write(_SETTINGS)
        (draft / "info").mkdir(exist_ok=True)
        # Projects keep tests and benchmarks out of their releases, but builds need them.
        (draft / "info" / "attributes").write_text("* -export-ignore\n")
        draft.rename(self.path)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.path.with_suffix(".lock")):
            # Left by a git that was killed: no other writer can be at work now.
            for stale in [*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")]:
                stale.unlink()
            yield

    def _ask(self, *arguments: str) -> str:
        try:
            return self.git(*arguments)
        except GitError as error:
            problem = f"cannot fetch {self.name}: {error}"
            if _DENIED.search(str(error)):
                raise InputError(
                    f"{problem}. git needs a credential helper or an SSH key that works "
                    f"without a prompt; try `git ls-remote {self.name}` as this user"
                ) from None
            if _PASSING_FAULT.search(str(error)):
                raise UnreachableError(problem) from None
            raise InputError(problem) from None
