"""A source that is a clone on this machine, as in a CI job. It may lack some of the history."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from scalewatch.history.clone import is_local
from scalewatch.history.git import GitError, git


@dataclass(frozen=True)
class Checkout:
    """Its own git does the fetching, since CI services keep their credentials in its settings."""

    git_folder: Path
    remote: str

    @classmethod
    def at(cls, repository: str) -> "Checkout | None":
        """Returns None unless the repository is on this machine and was cloned from another."""
        if not is_local(repository):
            return None
        is_url = repository.startswith("file:")
        path = Path(unquote(urlsplit(repository).path) if is_url else repository)
        folder = path / ".git" if (path / ".git").exists() else path
        with suppress(GitError):
            if remotes := git(folder, "remote").split():
                return cls(folder, "origin" if "origin" in remotes else remotes[0])
        return None

    def deepen(self) -> None:
        if git(self.git_folder, "rev-parse", "--is-shallow-repository").strip() == "true":
            self.fetch("--unshallow")

    def fetch(self, *arguments: str) -> None:
        git(self.git_folder, "fetch", "--quiet", "--no-recurse-submodules", self.remote, *arguments)

    def fetch_ref(self, ref: str) -> str:
        """Fetches one of the remote's refs, and returns the name that it has here."""
        here = re.sub(r"^refs/(heads/)?", f"refs/remotes/{self.remote}/", ref)
        self.fetch(f"+{ref}:{here}")
        return here
