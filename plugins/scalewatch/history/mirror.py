"""The code under test: its branch, commits and tags, answered from a local copy."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from scalewatch.history.archives import archive
from scalewatch.history.checkouts import Checkout
from scalewatch.history.clone import Clone, is_local
from scalewatch.history.commits import LOG_FORMAT, GitCommit, arrival_dates, parse_log
from scalewatch.history.edits import edits_between
from scalewatch.history.excerpt import write_excerpt
from scalewatch.history.git import GitError, git
from scalewatch.history.insides import Insides
from scalewatch.history.merges import merge
from scalewatch.history.working_tree import WorkingTree
from scalewatch.model.edits import Edits
from scalewatch.model.errors import InputError
from scalewatch.model.home import Home
from scalewatch.model.records import HeadRecord
from scalewatch.model.releases import Release
from scalewatch.model.revision import WORKING_TREE, Revision, hash_of
from scalewatch.study.study import Source

ONLY_FOR_TRIES = (
    '"." is the working tree, which never enters the history. Give it to `compare`, `explain` '
    "or `run --trial`, or commit the files"
)


class Mirror:
    """Answers questions about the code under test from a local copy.

    After the first use, only `update`, `fetch_pull_request` and submodules need the network.
    """

    def __init__(
        self, home: Home, source: Source, last_seen: Callable[[], HeadRecord | None] = lambda: None
    ) -> None:
        """`last_seen` gives the branch as the study's runs have followed it so far."""
        self.source, self._home = source, home
        self._last_seen = cache(last_seen)
        self._copy = Clone(home.mirrors, source.repository)

    @property
    def _clone(self) -> Clone:
        if not self.is_here:
            self.update()
        return self._copy

    @property
    def is_here(self) -> bool:
        """Tells whether it can answer without fetching first."""
        return self._copy.exists() and not self._copy.is_shallow()

    @property
    def branch(self) -> str:
        """Returns the study's branch, or else the default one: `HEAD` if that is detached.

        A working tree's default is whatever is checked out, so there a study keeps its branch.
        """
        if self.source.branch:
            return self.source.branch.removeprefix("refs/heads/")
        default = self.default_branch
        # A CI job detaches its clone at the commit to measure, and may leave stale branches.
        if not self.has_working_tree or (default == "HEAD" and self.checkout):
            return default
        return self._kept_branch(default) or default

    @property
    def default_branch(self) -> str:
        try:
            default = self._clone.git("symbolic-ref", "HEAD").strip().removeprefix("refs/heads/")
        except GitError:
            return "HEAD"
        # A bare repository's HEAD often names a branch that nobody ever pushed.
        branches = self._branches()
        only = branches if len(branches) == 1 else []
        return next((name for name in (default, "master", *only) if name in branches), default)

    def update(self) -> None:
        if self.source.repository.startswith("/"):
            _check_path(Path(self.source.repository))
        checkout, obstacle = self.checkout, ""
        try:
            if checkout:
                checkout.deepen()
        except GitError as error:
            obstacle = f" and cannot be deepened ({error})"
        self._copy.update()
        if self._copy.is_shallow():
            raise InputError(
                f"{self._copy.name} is a shallow clone{obstacle}, so earlier commits cannot be "
                "placed. Run `git fetch --unshallow` there, or check it out with `fetch-depth: 0` "
                "(GitHub, Gitea) or `GIT_DEPTH: 0` (GitLab)"
            )

    @property
    def checkout(self) -> Checkout | None:
        """Returns the source if it is a clone on this machine, which can lag behind its remote."""
        return Checkout.at(self.source.repository)

    def head(self, as_of: datetime | None = None) -> str:
        """Returns the branch's newest commit, now or at a past time."""
        tip = self._tip()
        if as_of is None:
            return tip
        as_of = as_of if as_of.tzinfo else as_of.replace(tzinfo=UTC)
        commits = self.first_parents(tip)
        present = sum(date <= as_of for date in arrival_dates(commits))
        if not present:
            raise InputError(
                f"branch {self.branch} had no commits on {as_of:%Y-%m-%d %H:%M}; "
                f"its first is from {commits[0].committed_at:%Y-%m-%d %H:%M}"
            )
        return commits[present - 1].commit

    def resolve(self, ref: str) -> str:
        """Returns the full hash of a branch, tag, short hash or expression such as HEAD~3."""
        revision = hash_of(ref.strip())
        if revision == WORKING_TREE:
            raise InputError(ONLY_FOR_TRIES)
        if not revision or revision.startswith(("-", "^")) or re.search(r"[\0\n]|\.\.", revision):
            raise InputError(f'"{ref}" cannot name a commit; give a hash, a branch or a tag')
        # In a working tree on this machine, HEAD is what the user has checked out there.
        if not self.has_working_tree:
            revision = re.sub(r"^(HEAD|@)(?=$|[~^])", lambda _: self._tip(), revision)
        for spelling in (revision, revision.removeprefix("origin/"), f"origin/{revision}"):
            if not spelling.startswith("-") and (commit := self._clone.commit(spelling)):
                return commit
        raise InputError(f'{self._copy.name} has no commit "{ref}"{self._advice(revision)}')

    def working_tree(self, *, is_built: bool, even_if_clean: bool) -> str:
        """Returns the name of a revision with the source's files as they are now.

        Where they are those of its HEAD, that is HEAD's hash, unless `even_if_clean`.
        """
        if not self.has_working_tree:
            raise InputError(
                f'"." is the working tree of source.repository, and {self._copy.name} has none on '
                "this machine. Set source.repository to your checkout, or push and name the branch"
            )
        tree = WorkingTree(self._path, self._home.path, is_built)
        commit = tree.snapshot(self._clone, even_if_clean=even_if_clean)
        return Revision(commit, is_working_tree=commit != self._clone.commit("HEAD")).name

    def descends(self, sha: str, ancestor: str) -> bool:
        """Tells whether a commit is the other, or follows from it. False for an unknown one."""
        return self._is_ancestor(ancestor, hash_of(sha))

    def parent(self, sha: str) -> str | None:
        """Returns the first parent, or None for a root."""
        return self._clone.commit(f"{self.resolve(sha)}^1")

    def first_parents(self, tip: str, stop: str | None = None) -> list[GitCommit]:
        """Lists the commits after `stop`, up to and including `tip`, oldest first."""
        options = ["--first-parent", "--reverse", "--encoding=UTF-8", f"--format={LOG_FORMAT}"]
        limit = [f"^{self.resolve(stop)}"] if stop else []
        return parse_log(self._clone.git("rev-list", *options, self.resolve(tip), *limit, "--"))

    def has(self, sha: str) -> bool:
        """Tells whether the commit is here, without fetching it."""
        return self._clone.commit(sha) is not None

    def owns(self, commit: str) -> bool:
        """Tells whether one of the repository's branches or tags has it, and not only a fork."""
        own = ["refs/heads", "refs/tags", "refs/remotes/origin"]
        return bool(self._clone.git("for-each-ref", "--count=1", f"--contains={commit}", *own))

    def on_branch(self, sha: str) -> bool:
        """Tells whether the commit is reachable from the branch. False for an unknown one."""
        tip = self._tip()
        commit = self._clone.commit(sha) if re.fullmatch(r"[0-9a-fA-F]{4,64}", sha) else None
        return commit is not None and self._is_ancestor(commit, tip)

    def tags(self) -> dict[str, str]:
        """Returns each tag's commit."""
        if not self._names("refs/tags"):
            return {}
        listing = self._clone.git("show-ref", "--tags", "--dereference")
        listing = listing.encode(errors="surrogateescape").decode(errors="replace")
        # An annotated tag is listed twice, the second time with the commit that it points to.
        return {
            name.removeprefix("refs/tags/").removesuffix("^{}"): sha
            for sha, name in re.findall(r"^(\w+) (.+)$", listing, re.MULTILINE)
        }

    def releases(self) -> list[Release]:
        """Lists the tagged commits that are not among the branch's first parents."""
        tip = self._tip()
        branch = self._clone.git("rev-list", "--first-parent", tip, "--").split()
        releases = []
        for commit in filter(self.has, set(self.tags().values()).difference(branch)):
            lacking = self._clone.git("rev-list", "--first-parent", "--count", tip, f"^{commit}")
            # One that lacks the whole branch belongs to another history.
            if int(lacking) < len(branch):
                seconds = self._clone.git(
                    "log", "-1", "--no-show-signature", "--format=%ct", commit, "--"
                )
                date = datetime.fromtimestamp(int(seconds), UTC)
                releases.append(Release(date, commit, branch[int(lacking)]))
        return releases

    def fetch_pull_request(self, number: int) -> str:
        """Fetches the present head of a GitHub pull request or a GitLab merge request."""
        refs = [f"refs/{kind}/{number:d}/head" for kind in ("pull", "merge-requests")]
        # Unlike a plain name, a pattern may match nothing.
        self._clone.fetch(*(f"+{ref}*:{ref}*" for ref in refs))
        for ref in refs:
            if commit := self._clone.commit(ref):
                return commit
        raise InputError(f"{self._copy.name} has no pull request {number}")

    def fetch_from_origin(self, ref: str) -> str | None:
        """Has a checkout fetch one of its remote's refs. Returns the commit, if that worked."""
        if not (checkout := self.checkout):
            return None
        try:
            name = checkout.fetch_ref(ref)
        except GitError:
            return None
        self.update()
        return self._clone.commit(name)

    def merged(self, head: str, base: str) -> str:
        """Returns the head's merge onto the base, or the head itself if it has all of the base."""
        return head if self.merge_base(head, base) == base else merge(self._clone, head, base)

    def merge_base(self, a: str, b: str) -> str:
        base = self._merge_base(self.resolve(a), self.resolve(b))
        if base is None:
            raise InputError(f"{a} and {b} have no commit in common")
        return base

    def archive(self, sha: str, moved: Iterable[tuple[str, str]] = ()) -> Path:
        """Returns a .tar.gz of the commit's files and submodules, without a top folder.

        It lies in a bounded cache: copy or link it within minutes.
        """
        return archive(self._clone, self.resolve(sha), dict(moved))

    def text(self, sha: str, path: str) -> str | None:
        """Returns a commit's file, or None if it has none there. Links are followed."""
        asked = f"{sha}:{path}\n"
        answer = git(self._clone.path, "cat-file", "--batch", "--follow-symlinks", given=asked)
        header, _, content = answer.partition("\n")
        return content[:-1].removeprefix("\ufeff") if re.match(r"\w+ blob ", header) else None

    def commit(self, sha: str) -> GitCommit:
        return self.first_parents(sha, self.parent(sha))[-1]

    def write_excerpt(self, commits: Collection[str], folder: Path) -> None:
        """Writes what builds of these commits need to ask git about them."""
        write_excerpt(self._clone, commits, folder)

    @property
    def insides(self) -> Insides:
        return Insides(self._clone)

    def edits(self, old: str, new: str) -> Edits:
        return edits_between(self._clone, self.resolve(old), self.resolve(new))

    @property
    def has_working_tree(self) -> bool:
        return (self._path / ".git").exists()

    @property
    def _path(self) -> Path:
        return Path(self.source.repository.removeprefix("file://"))

    def _kept_branch(self, default: str) -> str | None:
        """Returns the branch that was followed last, while the repository has it."""
        if not (seen := self._last_seen()):
            return None
        if seen.branch:
            return seen.branch if seen.branch == default or self._tip_of(seen.branch) else None
        # Without a name, it is a usual main branch that holds the head as it was last seen.
        tips = {name: self._tip_of(name) for name in ("main", "master")}
        holding = (n for n, tip in tips.items() if tip and self._is_ancestor(seen.commit, tip))
        return next(holding, None)

    def _is_ancestor(self, commit: str, tip: str) -> bool:
        return self._merge_base(commit, tip) == commit

    def _tip_of(self, branch: str) -> str | None:
        # A CI checkout has the other branches only under refs/remotes.
        places = ["refs/heads/", "refs/remotes/origin/", "refs/remotes/"]
        refs = ["HEAD"] if branch == "HEAD" else [place + branch for place in places]
        return next(filter(None, map(self._clone.commit, refs)), None)

    def _merge_base(self, a: str, b: str) -> str | None:
        try:
            return self._clone.git("merge-base", a, b).strip()
        except GitError:
            return None

    def _tip(self) -> str:
        branch = self.branch
        if commit := self._tip_of(branch):
            return commit
        branches = self._branches()
        if not branches:
            raise InputError(f"{self._copy.name} has no commits")
        known = ", ".join(difflib.get_close_matches(branch, branches, n=8, cutoff=0))
        raise InputError(
            f'{self._copy.name} has no branch "{branch}"; set source.branch to one of: {known}'
        )

    def _branches(self) -> list[str]:
        return self._names("refs/heads")

    def _names(self, *folders: str) -> list[str]:
        return self._clone.git("for-each-ref", "--format=%(refname:strip=2)", *folders).split()

    def _advice(self, revision: str) -> str:
        start = re.split(r"[~^]", revision)[0]
        if start != revision and start and self._clone.commit(start):
            return "; the history does not go back that far"
        if re.fullmatch(r"[0-9a-f]{4,39}", revision):
            matches = self._clone.git("rev-parse", f"--disambiguate={revision}").split()
            if len(matches) > 1:
                return "; several hashes start like that, so give more digits"
        if close := difflib.get_close_matches(start, self._names("refs/heads", "refs/tags"), n=1):
            return f'; did you mean "{close[0]}"?'
        cure = f"give a hash, a tag or a branch such as {self.branch}"
        return f"; {cure}" if is_local(self._copy.url) else f"; push it, or {cure}"


def _check_path(path: Path) -> None:
    if not path.exists():
        raise InputError(f"source.repository: {path} does not exist")
    if path.is_dir() and not (path / ".git").exists() and not (path / "HEAD").exists():
        top = next((parent for parent in path.parents if (parent / ".git").exists()), None)
        advice = f"name the top of the repository, {top}" if top else "run `git init` there"
        raise InputError(f"source.repository: {path} is not a git repository; {advice}")
