"""Finding the repositories that hold a commit's submodules."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from scalewatch.history.clone import Clone, is_local
from scalewatch.history.git import GitError, git, without_credentials
from scalewatch.model.errors import InputError
from scalewatch.model.wording import short

_NETWORK_URL = re.compile(r"(https?|ssh|git|git\+ssh)://[^-]|[\w.][\w.@-]*:(?![:/]/?/)(?!:)")


def submodules(clone: Clone, commit: str) -> Iterator[tuple[str, Clone, str]]:
    """Yields the path, a copy that holds it, and the commit of each direct submodule."""
    urls = _declared_urls(clone, commit)
    if not urls:
        return
    for entry in clone.git("ls-tree", "-r", "-z", commit).split("\0"):
        details, _, path = entry.partition("\t")
        # As in a checkout, a link that .gitmodules does not declare stays an empty folder.
        if details.startswith("160000 ") and path in urls:
            pinned = details.split()[2]
            try:
                yield path, _copy_holding(pinned, clone, path, urls[path]), pinned
            except InputError as error:
                raise InputError(f"submodule {path} of {short(commit)}: {error}") from None


def absolute_url(url: str, superproject: str) -> str:
    """Resolve `../other.git` as git does: the superproject's URL counts as a folder."""
    if not url.startswith(("./", "../")):
        return url
    host = re.match(r"[a-z+]+://[^/]*/|[^/]+:/?|/", superproject)
    root = host[0] if host else ""
    parts = superproject.removeprefix(root).rstrip("/").split("/")
    for part in url.split("/"):
        if part == "..":
            parts = parts[:-1]
        elif part not in ("", "."):
            parts.append(part)
    return root + "/".join(parts)


def _declared_urls(clone: Clone, commit: str) -> dict[str, str]:
    if not clone.git("ls-tree", commit, ".gitmodules"):
        return {}
    listing = clone.git("config", "--blob", f"{commit}:.gitmodules", "--list", "-z")
    settings = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    names = [key.removesuffix(".path") for key in settings if key.endswith(".path")]
    return {
        settings[f"{name}.path"].rstrip("/"): settings[f"{name}.url"]
        for name in names
        if f"{name}.url" in settings and settings.get(f"{name}.update") != "none"
    }


def _copy_holding(pinned: str, superproject: Clone, path: str, url: str) -> Clone:
    location = absolute_url(url, superproject.url)
    # Otherwise a pull request could have any repository on this machine sent to the cluster.
    if not is_local(superproject.url) and (is_local(location) or not _NETWORK_URL.match(location)):
        raise InputError(f"{without_credentials(url)} is not an https, ssh or git URL")
    problem = None
    for candidate in dict.fromkeys(
        [*_near_working_tree(superproject.url.removeprefix("file://"), path, url), location]
    ):
        clone = Clone(superproject.path.parent, candidate)
        try:
            _fetch_commit(clone, pinned)
        except InputError as error:
            problem = error
        else:
            return clone
    raise InputError(str(problem))


def _near_working_tree(tree: str, path: str, url: str) -> Iterator[str]:
    """Yields where a user's own checkout may have a submodule.

    It may hold unpushed commits, and its URLs are relative to its origin.
    """
    if not (Path(tree) / ".git").exists():
        return
    if (Path(tree) / path / ".git").exists():
        yield str(Path(tree) / path)
    with contextlib.suppress(GitError):
        yield absolute_url(url, git(Path(tree) / ".git", "config", "remote.origin.url").strip())


def _fetch_commit(clone: Clone, commit: str) -> None:
    if clone.exists() and clone.commit(commit):
        return
    clone.update()
    if not clone.commit(commit):
        try:
            clone.fetch(f"{commit}:refs/pinned/{commit}")
        except InputError:
            raise InputError(f"{clone.name} has no commit {commit}; was it pushed?") from None
